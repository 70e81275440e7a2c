#include "workbench/print/json.h"

#include "compile/options.h"
#include "workbench/print/text.h"

#include <math.h>

static void delete_json(void *json) { cJSON_Delete(json); }

cJSON *pt_json_owned(pt_context *ctx, cJSON *json) {
  pt_defer(ctx, delete_json, json);
  return json;
}

static cJSON *add(cJSON *parent, const char *key, cJSON *value) {
  if (key)
    cJSON_AddItemToObject(parent, key, value);
  else
    cJSON_AddItemToArray(parent, value);
  return value;
}

/* Whole numbers are written in full, where cJSON would give them an exponent. */
void pt_json_number(cJSON *parent, const char *key, double number) {
  char text[32] = "null";
  if (isfinite(number))
    snprintf(text, sizeof text, number == floor(number) && fabs(number) < 2e19 ? "%.0f" : "%.17g",
             number);
  add(parent, key, cJSON_CreateRaw(text));
}

void pt_json_scalar(pt_context *ctx, cJSON *parent, const char *key, pt_type type,
                    pt_scalar value) {
  if (pt_type_is_float(type))
    pt_json_number(parent, key, value.f);
  else
    add(parent, key, cJSON_CreateRaw(pt_scalar_text(ctx, type, value, 0)));
}

void pt_json_text(pt_context *ctx, cJSON *parent, const char *key, const char *text) {
  add(parent, key, cJSON_CreateString(pt_well_formed(ctx, text)));
}

cJSON *pt_json_item(cJSON *array) { return add(array, NULL, cJSON_CreateObject()); }

void pt_json_tensor(pt_context *ctx, cJSON *object, const char *name, pt_type type,
                    pt_shape shape) {
  pt_json_text(ctx, object, "name", name);
  pt_json_text(ctx, object, "type", pt_type_spelling(type));
  cJSON *dims = cJSON_AddArrayToObject(object, "shape");
  for (int i = 0; i < shape.rank; i++)
    pt_json_number(dims, NULL, shape.dims[i]);
}
