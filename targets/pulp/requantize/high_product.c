#include "pulp/requantize/high_product.h"

#include <stdlib.h>

/* Raised by two bits, a sum must still fit its word, and the doubled offset beside the product. */
static bool has_room_to_round(const pt_expr *sum, const pt_high_product_terms *terms) {
  enum { LIMIT = 1 << 29 };
  return llabs(sum->first + terms->bias) < LIMIT && llabs(sum->last + terms->bias) < LIMIT &&
         llabs(terms->offset) < LIMIT / 2;
}

/* `mulh` drops 32 bits where a scaling drops 31, so the sum is raised by one. To round, it is
 * raised by two: the bit that is kept is added to a 1 at the foot of the offset, and goes with the
 * last shift. */
bool pt_high_product_of(const pt_node *node, const pt_scaling *scaling, pt_high_product *product) {
  int64_t count = node->output->shape.dims[PT_SLOT_CHANNEL];
  product->up = scaling->rounds ? 2 : 1;
  product->below_zero = scaling->is_split ? -product->up : 0;
  product->channels = PT_NEW_ARRAY(node->output->graph->ctx, pt_high_product_terms, count);
  for (int64_t c = 0; c < count; c++) {
    const int32_t *from = scaling->channels[c].at;
    pt_high_product_terms *terms = &product->channels[c];
    bool reads_sum = from[PT_TERM_MULTIPLIER] != 0 || scaling->is_split;
    *terms = (pt_high_product_terms){.bias = reads_sum ? from[PT_TERM_BIAS] : 0,
                                     .multiplier = from[PT_TERM_MULTIPLIER],
                                     .offset = from[PT_TERM_OFFSET],
                                     .shift = from[PT_TERM_SHIFT]};
    if (!scaling->rounds)
      continue;
    if (!has_room_to_round(node->conv.sum, terms))
      return false;
    terms->offset = 2 * terms->offset + 1;
    terms->shift++;
  }
  return true;
}

pt_reg pt_write_high_product(pt_asm *a, const pt_high_product_registers *terms, pt_reg biased) {
  pt_reg raised = biased;
  if (terms->up.reg)
    raised = pt_asm_op(a, PT_SLL, biased, terms->up.reg);
  else if (terms->up.bits)
    raised = pt_asm_with(a, PT_SLLI, biased, terms->up.bits);
  pt_reg value = pt_asm_op(a, PT_MULH, raised, terms->multiplier);
  if (terms->below_zero)
    pt_asm_into(a, value, PT_MAC, pt_asm_op(a, PT_SLT, raised, 0), terms->below_zero);
  if (terms->shift.reg)
    return pt_asm_into(a, value, PT_ADD_SHIFT_BY, terms->offset, terms->shift.reg);
  if (!terms->offset && !terms->shift.bits)
    return value;
  return pt_asm_put(a, (pt_instruction){.op = PT_ADD_SHIFT,
                                        .rs1 = value,
                                        .rs2 = terms->offset,
                                        .immediate = terms->shift.bits});
}
