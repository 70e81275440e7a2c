#include "workbench/system.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static _Noreturn void cannot_write(pt_context *ctx, const char *path, int reason) {
  ctx->file = NULL;
  pt_fail(ctx, "cannot write '%s': %s", path, strerror(reason));
}

/* False with errno set. */
static bool write_bytes(const char *path, const char *mode, pt_bytes content) {
  FILE *file = fopen(path, mode);
  if (!file)
    return false;
  bool is_written = fwrite(content.data, 1, content.size, file) == content.size;
  return fclose(file) == 0 && is_written;
}

void pt_write_file(pt_context *ctx, const char *path, pt_bytes content) {
  if (!write_bytes(path, "wb", content))
    cannot_write(ctx, path, errno);
}

const char *pt_read_text(pt_context *ctx, const char *path) {
  pt_bytes bytes = pt_read_file(ctx, path);
  return memcpy(pt_alloc(ctx, bytes.size + 1, 1), bytes.data, bytes.size);
}

const char *pt_absolute_path(pt_context *ctx, const char *path) {
  if (*path == '/')
    return path;
  char *folder = get_current_dir_name();
  if (!folder)
    pt_fail(ctx, "cannot find the working directory: %s", strerror(errno));
  pt_defer(ctx, free, folder);
  return pt_format(ctx, "%s/%s", folder, path);
}

bool pt_is_special_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static bool is_same_file(const char *a, const char *b) {
  struct stat first, second;
  return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                               first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

void pt_add_output(pt_workbench *w, const pt_compilation *c, pt_output_files *files,
                   const char *path, pt_bytes content) {
  bool is_input = is_same_file(path, w->operands.items[0]);
  for (int i = 0; i < c->dependencies.count; i++)
    is_input |= is_same_file(path, c->dependencies.items[i]);
  if (is_input)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "writing '%s' would destroy the model", path);
  for (int i = 0; i < files->count; i++)
    if (is_same_file(path, files->items[i].path))
      PT_FAIL_WITH(w, PT_EXIT_USAGE, "two outputs would both be '%s'", path);
  PT_PUSH(w->ctx, *files, (pt_output_file){path, content});
}

typedef struct {
  pt_context *ctx;
  pt_output_files files;
  const char **drafts, **destinations;
} replacement;

/* A link is followed, so that the file changes and the link stays. */
static void write_draft(replacement *r, int index) {
  const pt_output_file *file = &r->files.items[index];
  char *real_path = realpath(file->path, NULL);
  if (real_path)
    pt_defer(r->ctx, free, real_path);
  const char *path = r->destinations[index] = real_path ? real_path : file->path;
  r->drafts[index] = pt_format(r->ctx, "%.*s.pantile-%d-%d", (int)(basename(path) - path), path,
                               (int)getpid(), index);
  if (!write_bytes(r->drafts[index], "wbx", file->content))
    cannot_write(r->ctx, file->path, errno);
}

static void replace(void *argument) {
  replacement *r = argument;
  for (int i = 0; i < r->files.count; i++)
    if (!pt_is_special_file(r->files.items[i].path))
      write_draft(r, i);
  for (int i = 0; i < r->files.count; i++)
    if (r->drafts[i] && rename(r->drafts[i], r->destinations[i]) != 0)
      cannot_write(r->ctx, r->files.items[i].path, errno);
}

static void remove_drafts(void *argument) {
  replacement *r = argument;
  for (int i = 0; i < r->files.count; i++)
    if (r->drafts[i])
      unlink(r->drafts[i]);
}

void pt_write_outputs(pt_context *ctx, pt_output_files files) {
  /* These go first: a pipe may block, and a folder in a file's place must stop the rest. */
  for (int i = 0; i < files.count; i++)
    if (pt_is_special_file(files.items[i].path))
      pt_write_file(ctx, files.items[i].path, files.items[i].content);
  replacement r = {ctx, files, PT_NEW_ARRAY(ctx, const char *, files.count),
                   PT_NEW_ARRAY(ctx, const char *, files.count)};
  pt_uninterrupted(ctx, replace, remove_drafts, &r);
}

void pt_make_folder(pt_context *ctx, const char *path) {
  for (const char *end = path; *end;) {
    end = strchrnul(end + 1, '/');
    if (mkdir(pt_format(ctx, "%.*s", (int)(end - path), path), 0777) != 0 && errno != EEXIST)
      cannot_write(ctx, path, errno);
  }
}

typedef struct {
  pt_workbench *w;
  pt_folder_work *work;
  void *argument;
  const char *temporary;
} scratch;

static void enter_scratch(void *argument) {
  scratch *s = argument;
  pt_context *ctx = s->w->ctx;
  const char *folder = s->w->settings.keep_folder, *root = getenv("TMPDIR");
  if (folder) {
    pt_make_folder(ctx, folder);
  } else {
    root = root && *root ? root : P_tmpdir;
    folder = s->temporary = mkdtemp(pt_format(ctx, "%s/pantile-XXXXXX", root));
    if (!folder)
      cannot_write(ctx, root, errno);
  }
  s->work(folder, s->argument);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static void leave_scratch(void *argument) {
  enum { OPEN_FOLDERS = 8 };
  scratch *s = argument;
  if (s->temporary)
    nftw(s->temporary, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

void pt_in_scratch_folder(pt_workbench *w, pt_folder_work *work, void *argument) {
  scratch s = {w, work, argument, NULL};
  pt_uninterrupted(w->ctx, enter_scratch, leave_scratch, &s);
}
