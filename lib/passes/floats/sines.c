/* A sine that is only quantized, as a rotary embedding's is, is computed in fixed point. */
#include "elementary/elementary.h"
#include "graph/match.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "passes/floats/by_bits.h"

#include <math.h>

/* i32(round(sin(x) / step)), if the step is far above the error of a sine in fixed point. */
static pt_expr *quantize_sine(pt_expr *e, void *user) {
  (void)user;
  if (e->op != PT_OP_CAST || e->type != PT_I32 || e->operands[0]->op != PT_OP_ROUND)
    return e;
  const pt_expr *quotient = e->operands[0]->operands[0];
  if (quotient->type != PT_F32 ||
      !(pt_has_constant(quotient, PT_OP_DIV) || pt_has_constant(quotient, PT_OP_MUL)))
    return e;
  const pt_expr *sine = quotient->operands[0];
  double factor = quotient->operands[1]->constant.f;
  double steps = quotient->op == PT_OP_DIV ? 1 / factor : factor;
  if ((sine->op != PT_OP_SIN && sine->op != PT_OP_COS) || !(steps >= 1 && steps <= 0x1p17))
    return e;
  /* cos(0) is exact, so a tie there must fall as it does in floats. */
  double peak = nearbyintf((float)steps), room = 0.5 - ldexp(steps, -24);
  steps = fmin(fmax(steps, peak - room), peak + room);
  int shift = 2 * PT_FIXED_SINE_BITS - 1 - ilogb(steps);
  pt_expr *fixed = pt_cast(PT_I64, pt_fixed_sine(sine->operands[0], sine->op == PT_OP_COS));
  fixed =
      pt_affine(fixed, llrint(ldexp(steps, shift - PT_FIXED_SINE_BITS)), INT64_C(1) << (shift - 1));
  fixed = pt_cast(PT_I32, pt_with(PT_OP_SHR, fixed, shift));
  return pt_clamp(fixed, pt_like(e, -peak), pt_like(e, peak));
}

static pt_tensor *quantize_sines(pt_node *node, void *user) {
  pt_tensor *output = node->output;
  if (node->kind != PT_NODE_COMPUTE || output->is_constant)
    return NULL;
  pt_expr *rule = pt_transform(node->value, quantize_sine, user);
  return rule == node->value ? NULL : pt_compute(output->type, output->shape, rule);
}

void pt_quantize_sines(pt_graph *graph) { pt_rewrite(graph, quantize_sines, NULL); }
