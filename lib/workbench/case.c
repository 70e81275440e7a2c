#include "workbench/case.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

pt_path_list pt_list_folder(pt_context *ctx, const char *folder, const char *pattern) {
  struct dirent **entries;
  int count = scandir(folder, &entries, NULL, versionsort);
  if (count < 0)
    pt_fail(ctx, "cannot read the folder '%s': %s", folder, strerror(errno));
  pt_path_list paths = {0};
  for (int i = 0; i < count; i++) {
    if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
      PT_PUSH(ctx, paths, pt_format(ctx, "%s/%s", folder, entries[i]->d_name));
    free(entries[i]);
  }
  free(entries);
  return paths;
}

static pt_data_files read_tensors(pt_context *ctx, const char *folder, const char *kind) {
  pt_path_list paths = pt_list_folder(ctx, folder, pt_format(ctx, "%s_[0-9]*.pb", kind));
  if (paths.count == 0)
    paths = pt_list_folder(ctx, folder, pt_format(ctx, "%s_[0-9]*.npy", kind));
  pt_data_files files = {0};
  for (int i = 0; i < paths.count; i++) {
    if (strtol(basename(paths.items[i]) + strlen(kind) + 1, NULL, 10) != i)
      pt_fail(ctx, "%s has no %s_%d", basename(folder), kind, i);
    PT_PUSH(ctx, files, pt_read_data_file(ctx, paths.items[i]));
  }
  return files;
}

static void delete_json(void *json) { cJSON_Delete(json); }

static bool is_tolerance(const cJSON *item) {
  return cJSON_IsNumber(item) && item->valuedouble >= 0;
}

static void check_tolerances(pt_context *ctx, const cJSON *settings, const char *key) {
  const cJSON *value = cJSON_GetObjectItem(settings, key);
  if (!value)
    return;
  bool is_valid = is_tolerance(value) || cJSON_IsArray(value);
  for (const cJSON *item = cJSON_IsArray(value) ? value->child : NULL; item; item = item->next)
    is_valid &= is_tolerance(item);
  if (!is_valid)
    pt_fail(ctx, "\"%s\" must be a number that is not negative, or a list with one for each output",
            key);
}

static void read_settings(pt_context *ctx, pt_case *test_case, const char *path) {
  pt_bytes text = pt_read_file(ctx, path);
  const char *outer = ctx->file;
  ctx->file = path;
  cJSON *settings = cJSON_ParseWithLength((const char *)text.data, text.size);
  pt_defer(ctx, delete_json, settings);
  if (!cJSON_IsObject(settings))
    pt_fail(ctx, "this is not a JSON object");
  check_tolerances(ctx, settings, "rtol");
  check_tolerances(ctx, settings, "atol");
  check_tolerances(ctx, settings, "outliers");

  const cJSON *expect = cJSON_GetObjectItem(settings, "expect");
  const char *expected = expect ? cJSON_GetStringValue(expect) : "match";
  if (!expected || (strcmp(expected, "match") != 0 && strcmp(expected, "error") != 0))
    pt_fail(ctx, "\"expect\" must be \"match\" or \"error\"");
  test_case->expects_error = strcmp(expected, "error") == 0;
  test_case->settings = settings;
  ctx->file = outer;
}

static const char *existing(pt_context *ctx, const char *folder, const char *name) {
  const char *path = pt_format(ctx, "%s/%s", folder, name);
  return access(path, F_OK) == 0 ? path : NULL;
}

pt_case pt_read_case(pt_context *ctx, const char *folder) {
  pt_path_list sets = pt_list_folder(ctx, folder, "test_data_set_*");
  ctx->file = folder;
  pt_case test_case = {.model_path = existing(ctx, folder, "model.onnx")};
  if (!test_case.model_path)
    test_case.model_path = existing(ctx, folder, "model.tflite");
  if (!test_case.model_path)
    pt_fail(ctx, "the folder has neither model.onnx nor model.tflite");
  const char *settings_path = existing(ctx, folder, "case.json");
  if (settings_path)
    read_settings(ctx, &test_case, settings_path);
  if (sets.count == 0 && !test_case.expects_error)
    pt_fail(ctx, "the folder has no test_data_set_N");
  for (int i = 0; i < sets.count; i++)
    PT_PUSH(ctx, test_case.sets,
            (pt_data_set){basename(sets.items[i]), read_tensors(ctx, sets.items[i], "input"),
                          read_tensors(ctx, sets.items[i], "output")});
  return test_case;
}

static double setting(const pt_case *test_case, const char *key, int output) {
  const cJSON *value = cJSON_GetObjectItem(test_case->settings, key);
  if (cJSON_IsArray(value))
    value = cJSON_GetArrayItem(value, cJSON_GetArraySize(value) == 1 ? 0 : output);
  return value ? value->valuedouble : -1;
}

pt_tolerance pt_case_tolerance(const pt_case *test_case, int output) {
  return (pt_tolerance){setting(test_case, "rtol", output), setting(test_case, "atol", output),
                        setting(test_case, "outliers", output)};
}
