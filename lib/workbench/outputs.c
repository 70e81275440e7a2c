#include "workbench/outputs.h"

#include "workbench/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *folder_of(pt_context *ctx, const char *path) {
  return pt_format(ctx, "%.*s.", (int)(basename(path) - path), path);
}

/* The file that writing to the path changes: a link is followed, and so stays. */
static const char *destination_of(pt_context *ctx, const char *path) {
  char *file = realpath(path, NULL), *real = file ? file : realpath(folder_of(ctx, path), NULL);
  if (!real)
    return path;
  pt_defer(ctx, free, real);
  return file ? real : pt_path_in(ctx, real, basename(path));
}

static bool is_same_file(pt_context *ctx, const char *a, const char *b) {
  struct stat first, second;
  if (stat(a, &first) == 0 && stat(b, &second) == 0)
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
  return strcmp(destination_of(ctx, a), destination_of(ctx, b)) == 0;
}

void pt_add_output(pt_workbench *w, pt_output_files *files, const char *path, pt_bytes content) {
  if (strcmp(path, "-") == 0)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "only `compile -o` takes - for standard output; name a file");
  pt_path_list inputs = pt_files_read(w->ctx);
  for (int i = 0; i < inputs.count; i++)
    if (is_same_file(w->ctx, path, inputs.items[i]))
      PT_FAIL_WITH(w, PT_EXIT_USAGE, "writing '%s' would destroy a file that the command reads",
                   path);
  for (int i = 0; i < files->count && !pt_is_special_file(path); i++)
    if (is_same_file(w->ctx, path, files->items[i].path))
      PT_FAIL_WITH(w, PT_EXIT_USAGE, "two outputs would both be '%s'", path);
  PT_PUSH(w->ctx, *files, (pt_output_file){path, content});
}

/* A file's content, under a name of its own beside the destination. */
typedef struct {
  const char *path, *destination, *shown;
  bool is_new;
} draft;

typedef struct {
  pt_context *ctx;
  const char *folder;
  pt_output_files files;
  PT_LIST(draft) drafts;
  pt_path_list made; /* what a failure has to take back */
} replacement;

static void make_folder(replacement *r) {
  for (const char *end = r->folder; end && *end;) {
    end = strchrnul(end + 1, '/');
    const char *part = pt_format(r->ctx, "%.*s", (int)(end - r->folder), r->folder);
    if (mkdir(part, 0777) == 0)
      PT_PUSH(r->ctx, r->made, part);
    else if (errno != EEXIST)
      pt_cannot_write(r->ctx, r->folder, errno);
  }
}

/* Not by mkstemp, whose files ignore the umask; nor by process number, which containers share. */
static void write_draft(replacement *r, const pt_output_file *file) {
  uint32_t tag;
  if (getentropy(&tag, sizeof tag) != 0)
    pt_cannot_write(r->ctx, file->path, errno);
  const char *destination = destination_of(r->ctx, file->path);
  const char *path =
      pt_format(r->ctx, "%s/.pantile-%08" PRIx32, folder_of(r->ctx, destination), tag);
  PT_PUSH(r->ctx, r->made, path);
  if (!pt_write_bytes(path, "wbx", file->content))
    pt_cannot_write(r->ctx, file->path, errno);
  PT_PUSH(r->ctx, r->drafts,
          (draft){path, destination, file->path, access(destination, F_OK) != 0});
}

static void rename_drafts(replacement *r, bool new_ones) {
  for (int i = 0; i < r->drafts.count; i++) {
    const draft *d = &r->drafts.items[i];
    if (d->is_new != new_ones)
      continue;
    if (rename(d->path, d->destination) != 0)
      pt_cannot_write(r->ctx, d->shown, errno);
    if (d->is_new)
      PT_PUSH(r->ctx, r->made, d->destination);
  }
}

static void replace(void *argument) {
  replacement *r = argument;
  make_folder(r);
  for (int i = 0; i < r->files.count; i++)
    if (!pt_is_special_file(r->files.items[i].path))
      write_draft(r, &r->files.items[i]);
  if (pt_is_interrupted())
    pt_abandon(r->ctx);
  /* Only a new name needs room in its folder, and only a new file can be taken back. */
  rename_drafts(r, true);
  rename_drafts(r, false);
  r->made.count = 0;
}

static void take_back(void *argument) {
  const replacement *r = argument;
  for (int i = r->made.count - 1; i >= 0; i--)
    remove(r->made.items[i]);
}

void pt_write_outputs(pt_context *ctx, const char *folder, pt_output_files files) {
  /* These go first: a pipe may block, and a folder in a file's place must stop the rest. */
  for (int i = 0; i < files.count; i++)
    if (pt_is_special_file(files.items[i].path))
      pt_write_file(ctx, files.items[i].path, files.items[i].content);
  pt_uninterrupted(ctx, replace, take_back,
                   &(replacement){.ctx = ctx, .folder = folder, .files = files});
}

void pt_write_only_output(pt_workbench *w, const char *path, pt_bytes content) {
  pt_output_files files = {0};
  pt_add_output(w, &files, path, content);
  pt_write_outputs(w->ctx, NULL, files);
}
