/* A case's settings. A key that is misspelled or misused is an error, since it would otherwise
 * leave a comparison looser or stricter than its author meant. */
#include "compile/arguments.h"
#include "support/arithmetic.h"
#include "workbench/data/case.h"
#include "workbench/files/files.h"
#include "workbench/print/json.h"

#include <ctype.h>
#include <float.h>
#include <string.h>

static const struct {
  const char *key, *wanted;
  double most;
} tolerances[] = {{"rtol", "a number that is not negative", DBL_MAX},
                  {"atol", "a number that is not negative", DBL_MAX},
                  {"outliers", "a share from 0 to 1", 1}};

static const cJSON *parse_object(pt_context *ctx, const char *text) {
  const char *end = text;
  const cJSON *object = pt_json_owned(ctx, cJSON_ParseWithOpts(text, &end, true));
  if (cJSON_IsObject(object))
    return object;
  int line = 1;
  for (; !object && text < end; text++)
    if (*text == '\n')
      line++;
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
      bool is_same = tolower((unsigned char)word[i - 1]) == *key;
      int64_t changed = is_same ? diagonal : diagonal + 1;
      diagonal = row[i];
      row[i] = pt_min64(changed, pt_min64(row[i], row[i - 1]) + 1);
    }
  }
  return row[length];
}

static void check_key(pt_context *ctx, const char *key) {
  static const char *const keys[] = {"atol", "rtol", "outliers", "expect",   "format",
                                     "note", "top1", "state",    "signature"};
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
    if (pt_find_choice("format|note|top1|signature", item->string) >= 0 && !cJSON_IsString(item))
      pt_fail(ctx, "\"%s\" must be a string", item->string);
  }
}

static void read_states(pt_context *ctx, pt_case *test_case) {
  const cJSON *states = cJSON_GetObjectItem(test_case->settings, "state");
  bool is_valid = !states || cJSON_IsObject(states);
  for (const cJSON *item = states ? states->child : NULL; item; item = item->next) {
    is_valid &= cJSON_IsString(item);
    PT_PUSH(ctx, test_case->states,
            (pt_state_pair){.input = item->string, .output = item->valuestring});
  }
  if (!is_valid)
    pt_fail(ctx, "\"state\" must give an output for each input, as in {\"h\": \"h_out\"}");
}

void pt_read_case_json(pt_context *ctx, pt_case *test_case, const char *path) {
  const char *text = pt_read_text(ctx, path), *outer = ctx->file;
  ctx->file = path;
  const cJSON *settings = parse_object(ctx, text);
  test_case->settings = settings;
  check_keys(ctx, settings);
  check_tolerances(ctx, settings);
  read_states(ctx, test_case);
  test_case->signature = cJSON_GetStringValue(cJSON_GetObjectItem(settings, "signature"));
  const cJSON *expect = cJSON_GetObjectItem(settings, "expect");
  const char *expected = expect ? cJSON_GetStringValue(expect) : "match";
  if (!expected || (strcmp(expected, "match") != 0 && strcmp(expected, "error") != 0))
    pt_fail(ctx, "\"expect\" must be \"match\" or \"error\"");
  test_case->expects_error = strcmp(expected, "error") == 0;
  ctx->file = outer;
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
  return value ? value->valuedouble : PT_UNSET;
}

pt_tolerance pt_case_tolerance(const pt_case *test_case, int output) {
  return (pt_tolerance){.rtol = setting(test_case, "rtol", output),
                        .atol = setting(test_case, "atol", output),
                        .outliers = setting(test_case, "outliers", output)};
}
