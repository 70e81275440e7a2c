/* The values of --json. One without a key goes at the end of an array. */
#ifndef PT_WORKBENCH_PRINT_JSON_H
#define PT_WORKBENCH_PRINT_JSON_H

#include "graph/type.h"

#include <cjson/cJSON.h>

/* Has it deleted with the context. It may be NULL. */
cJSON *pt_json_owned(pt_context *ctx, cJSON *json);

/* A number that JSON cannot hold becomes null. */
void pt_json_number(cJSON *parent, const char *key, double number);
/* The same, with every digit of a 64-bit integer. */
void pt_json_scalar(pt_context *ctx, cJSON *parent, const char *key, pt_type type, pt_scalar value);
/* A byte that is not UTF-8 becomes "?". */
void pt_json_text(pt_context *ctx, cJSON *parent, const char *key, const char *text);
/* A new object at the end of an array. */
cJSON *pt_json_item(cJSON *array);
void pt_json_tensor(pt_context *ctx, cJSON *object, const char *name, pt_type type, pt_shape shape);

#endif
