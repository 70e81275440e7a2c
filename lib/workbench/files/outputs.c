#include "workbench/files/outputs.h"

#include "board/job.h"
#include "support/os.h"
#include "workbench/files/files.h"
#include "workbench/files/interrupt.h"
#include "workbench/files/protect.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void pt_add_output(pt_workbench *w, pt_output_files *files, const char *path, pt_bytes content) {
  if (strcmp(path, "-") == 0)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "only `compile -o` takes - for standard output; name a file");
  const char *objection = pt_objection_to(w->ctx, path);
  if (objection)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "%s", objection);
  for (int i = 0; i < files->count && !pt_is_special_file(path); i++)
    if (pt_is_same_file(w->ctx, path, files->items[i].path))
      PT_FAIL_WITH(w, PT_EXIT_USAGE, "two outputs would both be '%s'", path);
  PT_PUSH(w->ctx, *files, (pt_output_file){.path = path, .content = content});
}

void pt_check_planned_outputs(pt_workbench *w) {
  static const char *const kept_names[] = {"model.o", "program.elf", "image.bin",    "report.txt",
                                           "log.txt", PT_JOB_FILE,   PT_RESULTS_FILE};
  const pt_settings *settings = &w->settings;
  pt_path_list paths = {0};
  for (int i = 0; settings->keep_folder && i < PT_COUNT(kept_names); i++)
    PT_PUSH(w->ctx, paths, pt_path_in(w->ctx, settings->keep_folder, kept_names[i]));
  if (settings->output_folder)
    PT_PUSH(w->ctx, paths, pt_path_in(w->ctx, settings->output_folder, "output_0.npy"));
  if (settings->report)
    PT_PUSH(w->ctx, paths, settings->report);
  pt_output_files files = {0};
  for (int i = 0; i < paths.count; i++)
    pt_add_output(w, &files, paths.items[i], (pt_bytes){0});
}

/* A file's content, under a name of its own beside the destination. */
typedef struct {
  const char *path, *destination, *shown;
  bool is_new;
} staged_file;

typedef struct {
  pt_context *ctx;
  const char *folder;
  pt_output_files files;
  PT_LIST(staged_file) staged;
  pt_path_list made; /* what a failure has to take back */
} file_replacement;

static void make_folder(file_replacement *set) {
  for (const char *end = set->folder; end && *end;) {
    end += 1 + strcspn(end + 1, "/");
    const char *part = pt_format(set->ctx, "%.*s", (int)(end - set->folder), set->folder);
    if (mkdir(part, 0777) == 0)
      PT_PUSH(set->ctx, set->made, part);
    else if (errno != EEXIST)
      pt_cannot_write(set->ctx, set->folder, errno);
  }
}

/* Not by mkstemp, whose files ignore the umask; nor by process number, which containers share. */
static void stage_file(file_replacement *set, const pt_output_file *file) {
  uint32_t tag;
  if (!pt_random_bytes(&tag, sizeof tag))
    pt_cannot_write(set->ctx, file->path, errno);
  const char *destination = pt_destination_of(set->ctx, file->path);
  const char *path =
      pt_format(set->ctx, "%s/.pantile-%08" PRIx32, pt_folder_of(set->ctx, destination), tag);
  PT_PUSH(set->ctx, set->made, path);
  if (!pt_write_bytes(path, "wbx", file->content))
    pt_cannot_write(set->ctx, file->path, errno);
  PT_PUSH(set->ctx, set->staged,
          (staged_file){.path = path,
                        .destination = destination,
                        .shown = file->path,
                        .is_new = access(destination, F_OK) != 0});
}

static void rename_staged(file_replacement *set, bool new_ones) {
  for (int i = 0; i < set->staged.count; i++) {
    const staged_file *file = &set->staged.items[i];
    if (file->is_new != new_ones)
      continue;
    if (rename(file->path, file->destination) != 0)
      pt_cannot_write(set->ctx, file->shown, errno);
    if (file->is_new)
      PT_PUSH(set->ctx, set->made, file->destination);
  }
}

static void replace(void *argument) {
  file_replacement *set = argument;
  make_folder(set);
  for (int i = 0; i < set->files.count; i++)
    if (!pt_is_special_file(set->files.items[i].path))
      stage_file(set, &set->files.items[i]);
  if (pt_is_interrupted())
    pt_abandon(set->ctx);
  /* Only a new name needs room in its folder, and only a new file can be taken back. */
  rename_staged(set, true);
  rename_staged(set, false);
  set->made.count = 0;
}

static void take_back(void *argument) {
  const file_replacement *set = argument;
  for (int i = set->made.count - 1; i >= 0; i--)
    remove(set->made.items[i]);
}

void pt_write_outputs(pt_context *ctx, const char *folder, pt_output_files files) {
  for (int i = 0; i < files.count; i++) {
    const char *objection = pt_objection_to(ctx, files.items[i].path);
    if (objection)
      pt_fail(ctx, "%s", objection);
  }
  /* These go first: a pipe may block, and a folder in a file's place must stop the rest. */
  for (int i = 0; i < files.count; i++)
    if (pt_is_special_file(files.items[i].path))
      pt_write_file(ctx, files.items[i].path, files.items[i].content);
  pt_uninterrupted(ctx, replace, take_back,
                   &(file_replacement){.ctx = ctx, .folder = folder, .files = files});
}

void pt_write_only_output(pt_workbench *w, const char *path, pt_bytes content) {
  pt_output_files files = {0};
  pt_add_output(w, &files, path, content);
  pt_write_outputs(w->ctx, NULL, files);
}
