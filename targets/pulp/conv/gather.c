/* First layers: windows of one to three channels become aligned runs without gaps. The whole words
 * of all rows come first, and then what each row has left. For 3x3 pixels of three channels:
 *
 *   input   a0 .. a8       gathered   | a0..a3 | a4..a7 | b0..b3 | b4..b7 | c0..c3 | c4..c7 |
 *           b0 .. b8                  | a8 b8 c8 - |
 *           c0 .. c8
 *
 * That is 7 steps of the block, where reading each row in place would take 9. */
#include "pulp/conv/convolution.h"

#include "support/arithmetic.h"

/* Three bytes left over are cheaper to load as a word. */
static int64_t row_words(const pt_filters *filters) {
  return (filters->width * filters->depth + 1) / PT_WORD_BYTES;
}

static int64_t row_rest(const pt_filters *filters) {
  return pt_max64(filters->width * filters->depth - row_words(filters) * PT_WORD_BYTES, 0);
}

int64_t pt_gathered_words(const pt_filters *filters) {
  return filters->height * row_words(filters) +
         pt_ceil_div64(filters->height * row_rest(filters), PT_WORD_BYTES);
}

int64_t pt_gathered_element(const pt_filters *filters, int64_t byte) {
  int64_t length = filters->width * filters->depth, whole = row_words(filters) * PT_WORD_BYTES;
  if (whole > 0 && byte < filters->height * whole)
    return byte % whole < length ? byte / whole * length + byte % whole : -1;
  byte -= filters->height * whole;
  int64_t rest = row_rest(filters);
  return rest > 0 && byte < filters->height * rest ? byte / rest * length + whole + byte % rest
                                                   : -1;
}

typedef struct {
  pt_asm a;
  const pt_conv_call *call;
  pt_reg patch, sum;
} gatherer;

static void put_word(gatherer *g, int64_t index, pt_reg word) {
  const pt_conv_layer *layer = g->call->layer;
  const pt_conv_format *format = layer->block.detail;
  pt_asm_store(&g->a, PT_SW, word, g->patch, index * PT_WORD_BYTES);
  if (!format->weight_offset)
    return;
  uint32_t ones = 0;
  for (int lane = 0; lane < PT_WORD_BYTES; lane++)
    if (pt_gathered_element(&layer->filters, index * PT_WORD_BYTES + lane) >= 0)
      ones |= UINT32_C(1) << 8 * lane;
  if (ones)
    g->sum =
        pt_asm_dot(&g->a, g->sum, layer->block.element, word, pt_asm_shared_constant(&g->a, ones));
}

static void gather_pixel(gatherer *g, pt_reg input) {
  const pt_conv_call *call = g->call;
  const pt_filters *filters = &call->layer->filters;
  pt_asm *a = &g->a;
  pt_reg bytes[PT_WORD_BYTES] = {0};
  int64_t words = row_words(filters), rest = row_rest(filters), gathered = 0, moved = 0;
  for (int64_t row = 0; row < filters->height; row++) {
    if (!pt_fits_immediate(row * call->run_bytes - moved + (words + 1) * PT_WORD_BYTES)) {
      pt_asm_advance(a, input, row * call->run_bytes - moved);
      moved = row * call->run_bytes;
    }
    int64_t start = row * call->run_bytes - moved;
    for (int64_t i = 0; i < words; i++)
      put_word(g, row * words + i, pt_asm_load(a, PT_LW, input, start + i * PT_WORD_BYTES));
    for (int64_t i = 0; i < rest; i++) {
      bytes[gathered++ % PT_WORD_BYTES] =
          pt_asm_load(a, PT_LBU, input, start + words * PT_WORD_BYTES + i);
      if (gathered % PT_WORD_BYTES != 0 && gathered < filters->height * rest)
        continue;
      put_word(g, filters->height * words + (gathered - 1) / PT_WORD_BYTES,
               bytes[1] ? pt_asm_pack_bytes(a, 0, bytes) : bytes[0]);
      bytes[1] = bytes[2] = bytes[3] = 0;
    }
  }
  pt_asm_advance(a, input, call->pixel_bytes - moved);
}

pt_asm pt_write_gather(const pt_conv_call *call) {
  const pt_conv_format *format = call->layer->block.detail;
  int64_t patch_bytes = pt_gathered_words(&call->layer->filters) * PT_WORD_BYTES;
  gatherer g = {.a.ctx = call->layer->filters.node->output->graph->ctx, .call = call};
  pt_asm *a = &g.a;
  pt_reg input = pt_asm_argument_of(a, call->input);
  g.patch = pt_asm_argument_of(a, call->scratch);
  pt_reg sums =
      format->weight_offset ? pt_asm_with(a, PT_ADDI, g.patch, call->pixels * patch_bytes) : 0;
  pt_asm_repeat(a, call->pixels);
  gather_pixel(&g, input);
  pt_asm_advance(a, g.patch, patch_bytes);
  if (sums)
    pt_asm_store_next(a, PT_SW,
                      pt_asm_op(a, PT_MUL, g.sum, pt_asm_shared_constant(a, format->weight_offset)),
                      sums, PT_WORD_BYTES);
  pt_asm_end_loop(a);
  return g.a;
}
