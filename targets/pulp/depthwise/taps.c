#include "pulp/depthwise/taps.h"

enum { NIBBLE = 4 };

int pt_taps_bytes(const pt_filters *filters, int lanes) {
  return lanes == PT_WORD_BYTES && filters->bits <= NIBBLE ? PT_WORD_BYTES / 2 : PT_WORD_BYTES;
}

/* Lanes 0 and 1 are the low nibbles of the two bytes, and lanes 2 and 3 the high ones. */
void pt_pack_tap(const pt_filters *filters, int lanes, uint8_t *taps, int lane, int64_t weight) {
  if (pt_taps_bytes(filters, lanes) == PT_WORD_BYTES)
    pt_pack_bits(taps, lane * 32 / lanes, 32 / lanes, weight);
  else
    pt_pack_bits(taps, lane % 2 * 8 + lane / 2 * NIBBLE, NIBBLE, weight);
}

pt_reg pt_load_taps(pt_asm *a, const pt_filters *filters, int lanes, pt_reg panel_data) {
  if (pt_taps_bytes(filters, lanes) == PT_WORD_BYTES)
    return pt_asm_load_next(a, PT_LW, panel_data, PT_WORD_BYTES);
  pt_reg half = pt_asm_load_next(a, PT_LHU, panel_data, PT_WORD_BYTES / 2);
  pt_reg on_top = pt_asm_op(a, PT_PACK_HALVES, half, pt_asm_with(a, PT_SLLI, half, NIBBLE));
  return pt_asm_with(a, PT_V_SRAI, on_top, NIBBLE);
}
