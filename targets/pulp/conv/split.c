/* One pixel of halfwords, such as a recurrent layer's hidden state, uses each weight once, so
 * widening the weights would cost more than the products. The pixel is narrowed instead:
 *
 *   x . w  =  low bytes of x . w  +  256 * (high bytes of x . w)
 *
 * That is 14 instructions for 16 products, where halfwords take 22 or 26. */
#include "pulp/conv/convolution.h"

pt_asm pt_write_split(const pt_conv_call *call) {
  const pt_conv_layer *layer = call->layer;
  pt_asm a = {.ctx = layer->filters.node->output->graph->ctx};
  pt_reg input = pt_asm_argument_of(&a, call->input), low = pt_asm_argument_of(&a, call->scratch);
  pt_reg high = pt_asm_copy(&a, 0, low);
  pt_asm_advance(&a, high, pt_block_steps(layer) * PT_WORD_BYTES);
  if (layer->runs > 1)
    pt_asm_repeat(&a, layer->runs);
  pt_asm_repeat(&a, layer->run_length / PT_WORD_BYTES);
  pt_reg first = pt_asm_load_next(&a, PT_LW, input, PT_WORD_BYTES);
  pt_reg second = pt_asm_load_next(&a, PT_LW, input, PT_WORD_BYTES);
  pt_reg bytes[2];
  pt_asm_unzip_bytes(&a, first, second, bytes);
  pt_asm_store_next(&a, PT_SW, bytes[0], low, PT_WORD_BYTES);
  pt_asm_store_next(&a, PT_SW, bytes[1], high, PT_WORD_BYTES);
  pt_asm_end_loop(&a);
  if (layer->runs > 1) {
    pt_asm_advance(&a, input, call->run_bytes - layer->run_length * (int64_t)sizeof(int16_t));
    pt_asm_end_loop(&a);
  }
  return a;
}
