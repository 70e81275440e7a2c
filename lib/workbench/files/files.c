#include "workbench/files/files.h"

#include "support/os.h"
#include "workbench/files/interrupt.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void pt_cannot_write(pt_context *ctx, const char *path, int reason) {
  ctx->file = NULL;
  pt_fail(ctx, "cannot write '%s': %s", path, strerror(reason));
}

bool pt_write_bytes(const char *path, const char *mode, pt_bytes content) {
  FILE *file = fopen(path, mode);
  if (!file)
    return false;
  bool is_written = fwrite(content.data, 1, content.size, file) == content.size;
  return fclose(file) == 0 && is_written;
}

void pt_write_file(pt_context *ctx, const char *path, pt_bytes content) {
  if (!pt_write_bytes(path, "wb", content))
    pt_cannot_write(ctx, path, errno);
}

const char *pt_read_text(pt_context *ctx, const char *path) {
  pt_bytes bytes = pt_map_file(ctx, path);
  return memcpy(pt_alloc(ctx, bytes.size + 1, 1), bytes.data, bytes.size);
}

const char *pt_path_in(pt_context *ctx, const char *folder, const char *name) {
  bool has_slash = *folder && folder[strlen(folder) - 1] == '/';
  return pt_format(ctx, "%s%s%s", folder, has_slash ? "" : "/", name);
}

const char *pt_absolute_path(pt_context *ctx, const char *path) {
  if (*path == '/')
    return path;
  char *folder = pt_working_folder();
  if (!folder)
    pt_fail(ctx, "cannot find the working directory: %s", strerror(errno));
  pt_defer(ctx, free, folder);
  return pt_path_in(ctx, folder, path);
}

bool pt_is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool pt_is_special_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

pt_path_list pt_list_folder(pt_context *ctx, const char *folder, const char *pattern) {
  struct dirent **entries;
  int count = pt_scan_folder(folder, &entries);
  if (count < 0)
    pt_fail(ctx, "cannot read the folder '%s': %s", folder, strerror(errno));
  pt_path_list paths = {0};
  for (int i = 0; i < count; i++) {
    if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
      PT_PUSH(ctx, paths, pt_path_in(ctx, folder, entries[i]->d_name));
    free(entries[i]);
  }
  free(entries);
  return paths;
}

typedef struct {
  pt_context *ctx;
  pt_folder_work *work;
  void *argument;
  const char *folder;
} scratch_visit;

static void enter_scratch(void *argument) {
  scratch_visit *visit = argument;
  const char *root = pt_temporary_folder();
  visit->folder = mkdtemp(pt_format(visit->ctx, "%s/pantile-XXXXXX", root));
  if (!visit->folder)
    pt_cannot_write(visit->ctx, root, errno);
  visit->work(visit->folder, visit->argument);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status;
  (void)kind;
  (void)place;
  return remove(path);
}

static void leave_scratch(void *argument) {
  enum { OPEN_FOLDERS = 8 };
  const scratch_visit *visit = argument;
  if (visit->folder)
    nftw(visit->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

void pt_in_scratch_folder(pt_context *ctx, pt_folder_work *work, void *argument) {
  pt_uninterrupted(ctx, enter_scratch, leave_scratch,
                   &(scratch_visit){.ctx = ctx, .work = work, .argument = argument});
}
