#include "workbench/files/protect.h"

#include "import/external_files.h"
#include "support/os.h"
#include "workbench/files/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *pt_folder_of(pt_context *ctx, const char *path) {
  return pt_format(ctx, "%.*s.", (int)(pt_base_name(path) - path), path);
}

/* The path without links or dots, or as it is if there is no such file. */
static const char *resolved(pt_context *ctx, const char *path) {
  char *real = realpath(path, NULL);
  if (!real)
    return path;
  pt_defer(ctx, free, real);
  return real;
}

/* Part by part, since "new/../old" leads somewhere once "new" has been made. */
const char *pt_destination_of(pt_context *ctx, const char *path) {
  const char *reached = resolved(ctx, *path == '/' ? "/" : ".");
  char *rest = pt_format(ctx, "%s", path);
  for (const char *part; (part = pt_take_field(&rest, "/"));) {
    if (strcmp(part, "..") == 0 && !pt_is_folder(reached))
      reached = pt_format(ctx, "%.*s", (int)(pt_base_name(reached) - reached - 1), reached);
    else if (*part && strcmp(part, ".") != 0)
      reached = resolved(ctx, pt_path_in(ctx, *reached ? reached : "/", part));
  }
  return reached;
}

static bool are_one_file(const char *a, const char *b) {
  struct stat first, second;
  return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool pt_is_same_file(pt_context *ctx, const char *a, const char *b) {
  a = pt_destination_of(ctx, a);
  b = pt_destination_of(ctx, b);
  return strcmp(a, b) == 0 || are_one_file(a, b);
}

static bool is_named(const char *path, const char *pattern) {
  return pt_matches_pattern(pattern, pt_base_name(path));
}

static bool holds_text(pt_bytes bytes, size_t within_bytes, const char *text) {
  size_t size_bytes = bytes.size < within_bytes ? bytes.size : within_bytes;
  return pt_bytes_contain(bytes.data, size_bytes, text);
}

static bool is_users_header(pt_context *ctx, const char *path) {
  static const char opening[] = "/* The model ";
  if (!is_named(path, "*.@(h|hh|hpp|hxx)") || access(path, F_OK) != 0)
    return false;
  pt_bytes text = pt_map_file(ctx, path);
  bool is_generated = holds_text(text, strlen(opening), opening) &&
                      holds_text(text, text.size, "#ifndef PANTILE_GENERATED_");
  return text.size > 0 && !is_generated;
}

/* pt_write_npy ends every size in a shape with a comma and a space, and NumPy does not. */
static bool is_written_by_run(pt_context *ctx, const char *path) {
  enum { HEADER_BYTES = 256 };
  pt_bytes bytes = pt_map_file(ctx, path);
  return holds_text(bytes, HEADER_BYTES, ", ), }") || holds_text(bytes, HEADER_BYTES, "(), }");
}

/* A folder of a test case, or one with another name that is laid out like it. */
static bool holds_expected_outputs(pt_context *ctx, const char *folder, bool is_named_data_set) {
  if (access(folder, R_OK) != 0 || !pt_is_folder(folder))
    return false;
  if (pt_list_folder(ctx, folder, "output_[0-9]*.pb").count > 0)
    return true;
  bool has_inputs = pt_list_folder(ctx, folder, "input_[0-9]*").count > 0;
  pt_path_list outputs = pt_list_folder(ctx, folder, "output_[0-9]*.npy");
  for (int i = 0; i < outputs.count; i++)
    if (is_named_data_set || (has_inputs && !is_written_by_run(ctx, outputs.items[i])))
      return true;
  return false;
}

static bool is_expected_output(pt_context *ctx, const char *path) {
  if (!is_named(path, "output_+([0-9]).@(npy|pb)"))
    return false;
  const char *folder = pt_destination_of(ctx, pt_folder_of(ctx, path));
  bool is_named_data_set = is_named(folder, "test_data_set_*") ||
                           pt_matches_pattern("?(*/)test_data_set_*([!/])+(/|/./)+([!/])", path);
  return holds_expected_outputs(ctx, folder, is_named_data_set);
}

void pt_protect_external_data(pt_context *ctx, const char *path, pt_bytes model) {
  pt_path_list locations = pt_external_files(ctx, model);
  for (int i = 0; i < locations.count; i++)
    pt_protect_file(ctx, pt_path_in(ctx, pt_folder_of(ctx, path), locations.items[i]));
}

static bool is_among(const char *path, pt_path_list paths) {
  for (int i = 0; i < paths.count; i++)
    if (are_one_file(path, paths.items[i]))
      return true;
  return false;
}

const char *pt_objection_to(pt_context *ctx, const char *path) {
  const char *destination = pt_destination_of(ctx, path);
  if (pt_is_special_file(path))
    return NULL;
  if (is_among(destination, pt_files_read(ctx)))
    return pt_format(ctx, "writing '%s' would destroy a file that the command reads", path);
  if (is_among(destination, pt_files_protected(ctx)))
    return pt_format(ctx, "writing '%s' would destroy a part of a model or of a test case", path);
  if (is_users_header(ctx, path) || is_users_header(ctx, destination))
    return pt_format(ctx,
                     "writing '%s' would destroy a header that Pantile did not write; "
                     "choose another name, or remove it",
                     path);
  if (is_expected_output(ctx, path) || is_expected_output(ctx, destination))
    return pt_format(ctx,
                     "'%s' would take the place of a data set's expected outputs; "
                     "choose another folder, or remove them",
                     path);
  return NULL;
}
