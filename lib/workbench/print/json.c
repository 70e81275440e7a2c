#include "workbench/print/json.h"

#include "compile/options.h"
#include "workbench/print/text.h"

#include <math.h>

static cJSON *add(cJSON *parent, const char *key, cJSON *value) {
  if (key)
    cJSON_AddItemToObject(parent, key, value);
  else
    cJSON_AddItemToArray(parent, value);
  return value;
}

/* cJSON's own numbers are doubles, which do not hold every 64-bit integer. */
void pt_json_number(cJSON *parent, const char *key, long double number) {
  char text[32] = "null";
  if (isfinite(number))
    snprintf(text, sizeof text,
             number == floorl(number) && fabsl(number) < 2e19L ? "%.0Lf" : "%.17Lg", number);
  add(parent, key, cJSON_CreateRaw(text));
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
