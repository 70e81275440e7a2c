#include "requantize/requantize.h"

#include "graph/traverse.h"
#include "interpret/interpret.h"

pt_scalar *pt_channel_values(pt_expr *e, const int64_t *sum, int64_t count) {
  pt_context *ctx = e->graph->ctx;
  uint32_t given = 1U << PT_SLOT_CHANNEL | (sum ? 1U << PT_SLOT_SUM : 0);
  if (e->variables & ~given || !pt_loads_only_constants(e))
    return NULL;
  pt_scalar *sums = PT_NEW_ARRAY(ctx, pt_scalar, 2 * count), *channels = sums + count;
  for (int64_t c = 0; c < count; c++) {
    sums[c].i = sum ? *sum : 0;
    channels[c].i = c;
  }
  pt_scalar *values = PT_NEW_ARRAY(ctx, pt_scalar, count);
  pt_evaluator *evaluator = pt_evaluator_create(e);
  pt_evaluate(
      evaluator,
      (const pt_scalar *[PT_SLOT_COUNT]){[PT_SLOT_SUM] = sums, [PT_SLOT_CHANNEL] = channels}, count,
      values);
  pt_evaluator_destroy(evaluator);
  pt_free(ctx, sums);
  return values;
}

pt_expr *pt_rule_after(pt_expr *rule, pt_expr *part) {
  pt_expr *known = pt_variable(rule->graph, PT_SLOT_SUM, PT_I32, (int64_t)part->range.low,
                               (int64_t)part->range.high);
  return pt_replace(rule, part, pt_cast(part->type, known));
}
