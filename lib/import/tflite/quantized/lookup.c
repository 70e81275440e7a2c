#include "import/tflite/quantized/lookup.h"

#include "import/tflite/quantized/scaled.h"
#include "interpret/interpret.h"

enum { SEGMENTS = 512 };

pt_expr *pt_table_argument(pt_graph *graph, pt_type type) {
  return pt_with(PT_OP_ADD, pt_cast(PT_I32, pt_axis(graph, 0, 256)),
                 (int64_t)pt_type_range(type).low);
}

pt_expr *pt_look_up(pt_expr *entry, pt_type type, pt_expr *stored) {
  pt_tensor *table = pt_compute(type, PT_SHAPE(256), entry);
  pt_data(table);
  int64_t first = (int64_t)pt_type_range(stored->type).low;
  return pt_load(table, PT_AT(pt_with(PT_OP_SUB, pt_cast(PT_I32, stored), first)));
}

static pt_expr *rounded(pt_expr *x) { return pt_cast(x->type, pt_nearest_integer(x)); }

/* Each entry is lowered by half of what interpolation would add at the middle of its step. */
static pt_tensor *tabulate(pt_graph *graph, const pt_sampled_function *sampled) {
  pt_expr *position = pt_axis(graph, 0, SEGMENTS + 1), *i = pt_cast(sampled->real, position);
  pt_expr *in = pt_like(i, sampled->input_scale), *out = pt_like(i, sampled->output_scale);
  pt_expr *first = pt_with(PT_OP_MUL, in, INT16_MIN - sampled->input_zero);
  pt_expr *last = pt_with(PT_OP_MUL, in, INT16_MAX - sampled->input_zero);
  pt_expr *step = pt_with(PT_OP_DIV, pt_sub(last, first), SEGMENTS);
  pt_expr *span = pt_sub(pt_with(PT_OP_MUL, out, INT16_MAX - sampled->output_zero),
                         pt_with(PT_OP_MUL, out, INT16_MIN - sampled->output_zero));
  pt_expr *here = pt_add(first, pt_mul(i, step));
  enum { HERE, MIDDLE, NEXT, LAST, POINTS };
  pt_expr *at[POINTS] = {here, pt_add(here, pt_with(PT_OP_DIV, step, 2)),
                         pt_add(first, pt_mul(pt_with(PT_OP_ADD, i, 1), step)), last};
  for (int k = 0; k < POINTS; k++)
    at[k] = pt_mul(sampled->function(at[k], sampled->user), pt_div(pt_like(i, 65536), span));
  pt_expr *sample = rounded(at[HERE]),
          *between = rounded(pt_with(PT_OP_DIV, pt_add(at[NEXT], sample), 2));
  pt_expr *excess = rounded(pt_with(PT_OP_DIV, pt_sub(between, rounded(at[MIDDLE])), 2));
  pt_expr *entry =
      pt_select(pt_with(PT_OP_EQ, position, SEGMENTS), rounded(at[LAST]), pt_sub(sample, excess));
  pt_tensor *table = pt_compute(PT_I16, PT_SHAPE(SEGMENTS + 1), entry);
  pt_data(table);
  return table;
}

pt_expr *pt_interpolate(const pt_sampled_function *sampled, pt_expr *stored) {
  pt_tensor *table = tabulate(stored->graph, sampled);
  pt_expr *index = pt_with(PT_OP_ADD, pt_with(PT_OP_SHR, stored, 7), SEGMENTS / 2);
  pt_expr *base = pt_cast(PT_I32, pt_load(table, PT_AT(index)));
  pt_expr *next = pt_cast(PT_I32, pt_load(table, PT_AT(pt_with(PT_OP_ADD, index, 1))));
  pt_expr *rise =
      pt_mul(pt_cast(PT_I32, pt_cast(PT_I16, pt_sub(next, base))), pt_with(PT_OP_AND, stored, 127));
  return pt_cast(PT_I16, pt_add(base, pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, rise, 64), 7)));
}
