#include "workbench/data/case.h"

#include "support/arithmetic.h"
#include "support/os.h"
#include "workbench/files/protect.h"
#include "workbench/system.h"

#include <ctype.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const struct {
  const char *key, *wanted;
  double most;
} tolerances[] = {{"rtol", "a number that is not negative", DBL_MAX},
                  {"atol", "a number that is not negative", DBL_MAX},
                  {"outliers", "a share from 0 to 1", 1}};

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

static bool are_equal(pt_array a, pt_array b) {
  return a.type == b.type && pt_shape_equal(a.shape, b.shape) &&
         (pt_array_bytes(a) == 0 || memcmp(a.data, b.data, pt_array_bytes(a)) == 0);
}

static pt_data_files read_tensors(pt_context *ctx, const char *folder, const char *kind) {
  pt_path_list paths = pt_numbered_files(ctx, folder, kind);
  pt_data_files files = {0};
  for (int i = 0; i < paths.count; i++) {
    PT_PUSH(ctx, files, pt_read_data_file(ctx, paths.items[i]));
    const char *twin = numbered_file(ctx, folder, kind, i, "npy");
    if (twin && strcmp(twin, paths.items[i]) != 0 &&
        !are_equal(files.items[i].array, pt_read_data_file(ctx, twin).array))
      pt_fail(ctx, "%s holds both %s and %s, and they differ; remove one", pt_base_name(folder),
              pt_base_name(paths.items[i]), pt_base_name(twin));
  }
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

/* Letters to add, drop or change, whatever their case. Only the word's start counts. */
static int64_t edit_distance(const char *word, const char *key) {
  enum { MAX_LETTERS = 16 };
  int64_t row[MAX_LETTERS + 1];
  int length = (int)strnlen(word, MAX_LETTERS);
  for (int i = 0; i <= length; i++)
    row[i] = i;
  for (; *key; key++) {
    int64_t diagonal = row[0]++;
    for (int i = 1; i <= length; i++) {
      int64_t changed = diagonal + (tolower((unsigned char)word[i - 1]) != *key);
      diagonal = row[i];
      row[i] = pt_min64(changed, pt_min64(row[i], row[i - 1]) + 1);
    }
  }
  return row[length];
}

static void check_key(pt_context *ctx, const char *key) {
  static const char *const keys[] = {"atol",   "rtol", "outliers", "expect",
                                     "format", "note", "top1"};
  const char *nearest = keys[0], *all = "";
  for (int i = 0; i < PT_COUNT(keys); i++) {
    if (strcmp(key, keys[i]) == 0)
      return;
    if (edit_distance(key, keys[i]) < edit_distance(key, nearest))
      nearest = keys[i];
    all = pt_format(ctx, "%s%s%s", all, i ? ", " : "", keys[i]);
  }
  if (edit_distance(key, nearest) <= (int64_t)strlen(nearest) / 2)
    pt_fail(ctx, "unknown key \"%s\"; did you mean \"%s\"? The keys are %s", key, nearest, all);
  pt_fail(ctx, "unknown key \"%s\"; the keys are %s", key, all);
}

/* "format", "note" and "top1", a recorded accuracy, are for people. */
static void check_keys(pt_context *ctx, const cJSON *settings) {
  for (const cJSON *item = settings->child; item; item = item->next) {
    check_key(ctx, item->string);
    if (cJSON_GetObjectItemCaseSensitive(settings, item->string) != item)
      pt_fail(ctx, "\"%s\" is given twice", item->string);
    if (pt_find_choice("format|note|top1", item->string) >= 0 && !cJSON_IsString(item))
      pt_fail(ctx, "\"%s\" must be a string", item->string);
  }
}

static void read_settings(pt_context *ctx, pt_case *test_case, const char *path) {
  const char *text = pt_read_text(ctx, path), *outer = ctx->file;
  ctx->file = path;
  const cJSON *settings = test_case->settings = parse_object(ctx, text);
  check_keys(ctx, settings);
  check_tolerances(ctx, settings);
  const cJSON *expect = cJSON_GetObjectItem(settings, "expect");
  const char *expected = expect ? cJSON_GetStringValue(expect) : "match";
  if (!expected || (strcmp(expected, "match") != 0 && strcmp(expected, "error") != 0))
    pt_fail(ctx, "\"expect\" must be \"match\" or \"error\"");
  test_case->expects_error = strcmp(expected, "error") == 0;
  ctx->file = outer;
}

/* Settings or a data set under a name that is nearly right would be passed over. */
static void check_entry(pt_context *ctx, const char *path, bool has_settings) {
  const char *name = pt_base_name(path);
  if (!has_settings && strncasecmp(name, "case.json", strlen("case.json")) == 0)
    pt_fail(ctx, "'%s' would not be read; name it case.json", name);
  bool is_like_set = pt_contains_in_any_case(name, "set") || pt_contains_in_any_case(name, "test");
  if (is_like_set && strncmp(name, "test_data_set_", strlen("test_data_set_")) != 0 &&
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
    read_settings(ctx, &test_case, settings_path);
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
