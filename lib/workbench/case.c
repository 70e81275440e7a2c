#include "workbench/case.h"

#include "workbench/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
  const char *key, *wanted;
  double most;
} tolerances[] = {{"rtol", "a number that is not negative", INFINITY},
                  {"atol", "a number that is not negative", INFINITY},
                  {"outliers", "a share from 0 to 1", 1}};

pt_path_list pt_numbered_files(pt_context *ctx, const char *folder, const char *kind) {
  pt_path_list paths = pt_list_folder(ctx, folder, pt_format(ctx, "%s_[0-9]*.pb", kind));
  if (paths.count == 0)
    paths = pt_list_folder(ctx, folder, pt_format(ctx, "%s_[0-9]*.npy", kind));
  for (int i = 0; i < paths.count; i++)
    if (strtol(basename(paths.items[i]) + strlen(kind) + 1, NULL, 10) != i)
      pt_fail(ctx, "%s has no %s_%d", basename(folder), kind, i);
  return paths;
}

static pt_data_files read_tensors(pt_context *ctx, const char *folder, const char *kind) {
  pt_path_list paths = pt_numbered_files(ctx, folder, kind);
  pt_data_files files = {0};
  for (int i = 0; i < paths.count; i++)
    PT_PUSH(ctx, files, pt_read_data_file(ctx, paths.items[i]));
  return files;
}

static void delete_json(void *json) { cJSON_Delete(json); }

static const cJSON *parse_object(pt_context *ctx, const char *text) {
  const char *end = text;
  cJSON *object = cJSON_ParseWithOpts(text, &end, true);
  pt_defer(ctx, delete_json, object);
  if (cJSON_IsObject(object))
    return object;
  int line = 1;
  for (; !object && text < end; text++)
    line += *text == '\n';
  pt_fail(ctx, "this is not one JSON object in UTF-8; it goes wrong on line %d", line);
}

static bool is_within(const cJSON *item, double most) {
  return cJSON_IsNumber(item) && item->valuedouble >= 0 && item->valuedouble <= most;
}

static void check_tolerances(pt_context *ctx, const cJSON *settings) {
  for (int i = 0; i < PT_COUNT(tolerances); i++) {
    const cJSON *value = cJSON_GetObjectItem(settings, tolerances[i].key);
    bool is_valid = !value || is_within(value, tolerances[i].most) || cJSON_IsArray(value);
    for (const cJSON *item = value ? value->child : NULL; item; item = item->next)
      is_valid &= is_within(item, tolerances[i].most);
    if (!is_valid)
      pt_fail(ctx, "\"%s\" must be %s, or a list with one for each output", tolerances[i].key,
              tolerances[i].wanted);
  }
}

static void read_settings(pt_context *ctx, pt_case *test_case, const char *path) {
  const char *text = pt_read_text(ctx, path), *outer = ctx->file;
  ctx->file = path;
  const cJSON *settings = test_case->settings = parse_object(ctx, text);
  check_tolerances(ctx, settings);
  const cJSON *expect = cJSON_GetObjectItem(settings, "expect");
  const char *expected = expect ? cJSON_GetStringValue(expect) : "match";
  if (!expected || (strcmp(expected, "match") != 0 && strcmp(expected, "error") != 0))
    pt_fail(ctx, "\"expect\" must be \"match\" or \"error\"");
  test_case->expects_error = strcmp(expected, "error") == 0;
  ctx->file = outer;
}

static const char *existing(pt_context *ctx, const char *folder, const char *name) {
  const char *path = pt_path_in(ctx, folder, name);
  return access(path, F_OK) == 0 ? path : NULL;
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

void pt_check_case_outputs(pt_context *ctx, const pt_case *test_case, int output_count) {
  for (int i = 0; i < PT_COUNT(tolerances); i++) {
    const cJSON *value = cJSON_GetObjectItem(test_case->settings, tolerances[i].key);
    int count = cJSON_GetArraySize(value);
    if (cJSON_IsArray(value) && count != 1 && count != output_count)
      pt_fail(ctx, "case.json lists %d values of \"%s\" for %d outputs", count, tolerances[i].key,
              output_count);
  }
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
