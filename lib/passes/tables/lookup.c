#include "passes/tables/lookup.h"

#include "ops/quantized.h"

/* It wraps, as the rule's own arithmetic will. */
static int64_t rise_after(const int64_t *value) {
  return (int64_t)((uint64_t)value[1] - (uint64_t)value[0]);
}

pt_expr *pt_table_lookup(pt_expr *index, pt_range range, const int64_t *values) {
  pt_graph *graph = index->graph;
  int64_t base = (int64_t)range.low, count = (int64_t)range.high - base + 1;
  int64_t first = 0, last = count - 1;
  while (first < last && values[first + 1] == values[0])
    first++;
  while (last > first && values[last - 1] == values[count - 1])
    last--;
  bool is_line = true;
  int64_t slope = first < last ? rise_after(&values[first]) : 0;
  for (int64_t i = first; i < last; i++)
    is_line &= rise_after(&values[i]) == slope;
  /* A clamp at run time is worth it only if it saves a good part of the table. */
  if (!is_line && last - first > count / 4) {
    first = 0;
    last = count - 1;
  }
  pt_expr *at = pt_exact(PT_OP_MAX, index, pt_integer(graph, PT_I64, base + first));
  at = pt_exact(PT_OP_MIN, at, pt_integer(graph, PT_I64, base + last));
  at = pt_exact(PT_OP_SUB, at, pt_integer(graph, PT_I64, base + first));
  if (is_line)
    return pt_exact(PT_OP_ADD, pt_exact(PT_OP_MUL, at, pt_integer(graph, PT_I64, slope)),
                    pt_integer(graph, PT_I64, values[first]));
  pt_tensor *table = pt_constant(graph, PT_I64, PT_SHAPE(last - first + 1), values + first);
  return pt_load(pt_in_smallest_type(table), PT_AT(at));
}

pt_expr *pt_interpolated_lookup(pt_expr *position, int position_bits, const int64_t *values,
                                int bits) {
  pt_tensor *table =
      pt_in_smallest_type(pt_constant(position->graph, PT_I64, PT_SHAPE((1 << bits) + 1), values));
  int inner_bits = position_bits - bits;
  pt_expr *segment = pt_with(PT_OP_SHR, position, inner_bits);
  pt_expr *start = pt_load(table, PT_AT(segment));
  pt_expr *rise = pt_exact(PT_OP_SUB, pt_load(table, PT_AT(pt_affine(segment, 1, 1))), start);
  pt_expr *part = pt_exact(PT_OP_MUL, rise, pt_with(PT_OP_AND, position, (1 << inner_bits) - 1));
  return pt_exact(PT_OP_ADD, start, pt_with(PT_OP_SHR, part, inner_bits));
}
