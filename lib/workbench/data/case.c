#include "workbench/data/case.h"

#include "compile/arguments.h"
#include "support/os.h"
#include "support/words.h"
#include "workbench/files/files.h"
#include "workbench/files/protect.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *existing(pt_context *ctx, const char *folder, const char *name) {
  const char *path = pt_path_in(ctx, folder, name);
  return access(path, F_OK) == 0 ? path : NULL;
}

static const char *numbered_file(pt_context *ctx, const char *folder, const char *kind, int number,
                                 const char *extension) {
  return existing(ctx, folder, pt_format(ctx, "%s_%d.%s", kind, number, extension));
}

/* A tensor file that starts like one of the `count` numbered ones must be one of them. */
static void check_is_numbered(pt_context *ctx, const char *path, const char *kind, int count,
                              const char *folder) {
  const char *name = pt_base_name(path), *extension = strrchr(name, '.');
  if (strncasecmp(name, kind, strlen(kind)) != 0 || !extension ||
      pt_find_choice(".pb|.npy", extension) < 0)
    return;
  const char *digits = name + strcspn(name, "0123456789");
  long number = strtol(digits, NULL, 10);
  if (strcmp(name, pt_format(ctx, "%s_%ld.pb", kind, number)) != 0 &&
      strcmp(name, pt_format(ctx, "%s_%ld.npy", kind, number)) != 0)
    pt_fail(ctx, "%s holds '%s', which would not be read; name it %s_K.pb or %s_K.npy, or move it",
            pt_base_name(folder), name, kind, kind);
  if (number >= count)
    pt_fail(ctx, "%s has no %s_%d, though it has %s", pt_base_name(folder), kind, count, name);
}

pt_path_list pt_numbered_files(pt_context *ctx, const char *folder, const char *kind) {
  pt_path_list paths = {0}, all = pt_list_folder(ctx, folder, "*");
  for (;;) {
    const char *path = numbered_file(ctx, folder, kind, paths.count, "pb");
    if (!path)
      path = numbered_file(ctx, folder, kind, paths.count, "npy");
    if (!path)
      break;
    PT_PUSH(ctx, paths, path);
  }
  for (int i = 0; i < all.count; i++)
    check_is_numbered(ctx, all.items[i], kind, paths.count, folder);
  return paths;
}

static pt_data_files read_tensors(pt_context *ctx, const char *folder, const char *kind) {
  pt_path_list paths = pt_numbered_files(ctx, folder, kind);
  pt_data_files files = {0};
  for (int i = 0; i < paths.count; i++) {
    PT_PUSH(ctx, files, pt_read_data_file(ctx, paths.items[i]));
    const char *twin = numbered_file(ctx, folder, kind, i, "npy");
    if (twin && strcmp(twin, paths.items[i]) != 0 &&
        !pt_arrays_equal(files.items[i].array, pt_read_data_file(ctx, twin).array))
      pt_fail(ctx, "%s holds both %s and %s, and they differ; remove one", pt_base_name(folder),
              pt_base_name(paths.items[i]), pt_base_name(twin));
  }
  return files;
}

/* Settings or a data set under a name that is nearly right would be passed over. */
static void check_entry(pt_context *ctx, const char *path, bool has_settings) {
  const char *name = pt_base_name(path);
  if (!has_settings && strncasecmp(name, "case.json", strlen("case.json")) == 0)
    pt_fail(ctx, "'%s' would not be read; name it case.json", name);
  bool is_like_set = pt_contains_in_any_case(name, "set") || pt_contains_in_any_case(name, "test");
  if (is_like_set && !pt_starts_with(name, "test_data_set_") &&
      (numbered_file(ctx, path, "output", 0, "pb") ||
       numbered_file(ctx, path, "output", 0, "npy")) &&
      (numbered_file(ctx, path, "input", 0, "pb") || numbered_file(ctx, path, "input", 0, "npy")))
    pt_fail(ctx, "the data in '%s' would not be read; name it test_data_set_N, or move it", name);
}

static pt_data_set read_set(pt_context *ctx, const char *folder, bool needs_outputs) {
  pt_data_set set = {.name = pt_base_name(folder), .inputs = read_tensors(ctx, folder, "input")};
  set.outputs = read_tensors(ctx, folder, "output");
  if (needs_outputs && set.outputs.count == 0)
    pt_fail(ctx, "%s has no output_0.pb or output_0.npy to compare with", set.name);
  return set;
}

pt_case pt_read_case(pt_context *ctx, const char *folder) {
  if (access(folder, F_OK) == 0 && !pt_is_folder(folder))
    pt_fail(ctx, "'%s' is a file; a case is the folder of a model and its test_data_set_N", folder);
  pt_path_list sets = pt_list_folder(ctx, folder, "test_data_set_*");
  ctx->file = folder;
  pt_case test_case = {.model_path = existing(ctx, folder, "model.onnx")};
  if (!test_case.model_path)
    test_case.model_path = existing(ctx, folder, "model.tflite");
  if (!test_case.model_path)
    pt_fail(ctx, "the folder has neither model.onnx nor model.tflite");
  const char *settings_path = existing(ctx, folder, "case.json");
  pt_path_list entries = pt_list_folder(ctx, folder, "*");
  for (int i = 0; i < entries.count; i++)
    check_entry(ctx, entries.items[i], settings_path != NULL);
  if (settings_path)
    pt_read_case_json(ctx, &test_case, settings_path);
  if (sets.count == 0 && !test_case.expects_error)
    pt_fail(ctx, "the folder has no test_data_set_N");
  for (int i = 0; i < sets.count; i++)
    PT_PUSH(ctx, test_case.sets, read_set(ctx, sets.items[i], !test_case.expects_error));
  return test_case;
}

static pt_path_list list_if_readable(pt_context *ctx, const char *folder, const char *pattern) {
  bool is_readable = pt_is_folder(folder) && access(folder, R_OK) == 0;
  return is_readable ? pt_list_folder(ctx, folder, pattern) : (pt_path_list){0};
}

void pt_protect_case(pt_context *ctx, const char *folder) {
  static const char *const names[] = {"model.onnx", "model.tflite", "case.json"};
  for (int i = 0; i < PT_COUNT(names); i++)
    pt_protect_file(ctx, pt_path_in(ctx, folder, names[i]));
  const char *model = pt_path_in(ctx, folder, "model.onnx");
  if (access(model, R_OK) == 0 && !pt_is_special_file(model))
    pt_protect_external_data(ctx, model, pt_map_file(ctx, model));
  pt_path_list sets = list_if_readable(ctx, folder, "test_data_set_*");
  for (int i = 0; i < sets.count; i++) {
    pt_path_list tensors = list_if_readable(ctx, sets.items[i], "*put_*");
    for (int k = 0; k < tensors.count; k++)
      pt_protect_file(ctx, tensors.items[k]);
  }
}
