/* First layers: windows of one to three channels become aligned runs without gaps. */
#include "pulp/convolution.h"

#include "support/arithmetic.h"

enum { WORD = 4 };

/* Three bytes left over are cheaper to load as a word. */
static int64_t row_words(const pt_filters *filters) {
  return (filters->width * filters->depth + 1) / WORD;
}

static int64_t row_rest(const pt_filters *filters) {
  return pt_max64(filters->width * filters->depth - row_words(filters) * WORD, 0);
}

int64_t pt_gathered_words(const pt_filters *filters) {
  return filters->height * row_words(filters) +
         pt_ceil_div64(filters->height * row_rest(filters), WORD);
}

int64_t pt_gathered_element(const pt_filters *filters, int64_t byte) {
  int64_t length = filters->width * filters->depth, whole = row_words(filters) * WORD;
  if (whole > 0 && byte < filters->height * whole)
    return byte % whole < length ? byte / whole * length + byte % whole : -1;
  byte -= filters->height * whole;
  int64_t rest = row_rest(filters);
  return rest > 0 && byte < filters->height * rest ? byte / rest * length + whole + byte % rest
                                                   : -1;
}

pt_asm pt_write_gather(const pt_conv_call *call) {
  const pt_filters *filters = &call->layer->filters;
  pt_asm a = {.ctx = filters->node->output->graph->ctx};
  pt_reg input = pt_asm_argument_of(&a, call->input);
  pt_reg patch = pt_asm_argument_of(&a, call->scratch), bytes[WORD] = {0};
  int64_t words = row_words(filters), rest = row_rest(filters), gathered = 0, moved = 0;
  pt_asm_repeat(&a, call->pixels);
  for (int64_t row = 0; row < filters->height; row++) {
    if (!pt_fits_immediate(row * call->run_bytes - moved + (words + 1) * WORD)) {
      pt_asm_advance(&a, input, row * call->run_bytes - moved);
      moved = row * call->run_bytes;
    }
    int64_t start = row * call->run_bytes - moved;
    for (int64_t i = 0; i < words; i++)
      pt_asm_store(&a, PT_SW, pt_asm_load(&a, PT_LW, input, start + i * WORD), patch,
                   (row * words + i) * WORD);
    for (int64_t i = 0; i < rest; i++) {
      bytes[gathered++ % WORD] = pt_asm_load(&a, PT_LBU, input, start + words * WORD + i);
      if (gathered % WORD != 0 && gathered < filters->height * rest)
        continue;
      pt_asm_store(&a, PT_SW, bytes[1] ? pt_asm_pack_bytes(&a, 0, bytes) : bytes[0], patch,
                   (filters->height * words + (gathered - 1) / WORD) * WORD);
      bytes[1] = bytes[2] = bytes[3] = 0;
    }
  }
  pt_asm_advance(&a, input, call->pixel_bytes - moved);
  pt_asm_advance(&a, patch, pt_gathered_words(filters) * WORD);
  pt_asm_end_loop(&a);
  return a;
}
