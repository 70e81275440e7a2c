/* Functions of one quantized value, as tables that are filled at compile time. */
#ifndef PT_IMPORT_TFLITE_QUANTIZED_LOOKUP_H
#define PT_IMPORT_TFLITE_QUANTIZED_LOOKUP_H

#include "graph/graph.h"

/* For 8-bit tensors, a table has all 256 results. pt_table_argument is every stored value, as a
 * rule over the table's axis; `entry` is the function of that, and fills the table. */
pt_expr *pt_table_argument(pt_graph *graph, pt_type type);
pt_expr *pt_look_up(pt_expr *entry, pt_type type, pt_expr *stored);

/* For 16-bit tensors, it has 513, as in the reference. The upper 9 bits of a value pick two
 * neighbours, and the lower 7 interpolate between them. */
typedef struct {
  pt_type real; /* in which the entries are worked out */
  double input_scale, output_scale;
  int32_t input_zero, output_zero;
  pt_expr *(*function)(pt_expr *x, const void *user);
  const void *user;
} pt_sampled_function;

/* `stored` is an i32 within the range of 16 bits. */
pt_expr *pt_interpolate(const pt_sampled_function *sampled, pt_expr *stored);

#endif
