#include "ops/resize.h"

#include "ops/integer.h"
#include "support/arithmetic.h"

#include <stdlib.h>

/* Filling it takes far longer than its bytes suggest, and the allowance must bound time too. */
int32_t *pt_position_table(pt_context *ctx, int64_t count) {
  enum { BYTES_FOR_THE_WORK = 24 }; /* a rough allowance, not measured further */
  pt_charge(ctx, (size_t)count * BYTES_FOR_THE_WORK);
  return PT_NEW_ARRAY(ctx, int32_t, count);
}

/* Looks for (rise * output + offset) / run. Each source bounds the offset from both sides. */
pt_expr *pt_resized_position(int64_t from, int64_t to, const int32_t *sources, pt_expr *output) {
  int64_t common = pt_gcd64(from, to), rise = from / common, run = to / common;
  assert(run > 0);
  int64_t lowest = INT64_MIN, highest = INT64_MAX;
  for (int64_t i = 0; i < to; i++) {
    lowest = pt_max64(lowest, sources[i] * run - i * rise);
    highest = pt_min64(highest, sources[i] * run - i * rise + run - 1);
  }
  if (lowest > highest || rise * to + run > INT32_MAX / 8 || llabs(lowest) > INT32_MAX / 8) {
    pt_tensor *table = pt_constant(output->graph, PT_I32, PT_SHAPE(to), sources);
    return pt_cast(PT_INDEX, pt_load(pt_in_smallest_type(table), PT_AT(output)));
  }
  int64_t whole = pt_floor_div64(lowest, run);
  return pt_affine(pt_with(PT_OP_DIV, pt_affine(output, rise, lowest - whole * run), run), 1,
                   whole);
}
