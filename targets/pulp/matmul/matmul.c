/* Products of two run-time tensors on PULP. The block is the convolution's, with a panel in which
 * all four columns share one set of the requantizer's constants:
 *
 *   | terms   | step 0      | step 1      | ... | requantization | bases |
 *   | 0 1 2 3 | w0 w1 w2 w3 | w0 w1 w2 w3 |     |                |       |
 *
 * The columns' terms are its biases, and the rows' terms its window sums. Its scratch holds those,
 * and then the sums of a panel if the rule has yet to finish them. */
#include "pulp/matmul/matmul.h"

#include "codegen/kernels/indexing.h"
#include "codegen/kernels/matmul/blocks.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/memory.h"
#include "pulp/conv/convolution.h"
#include "support/arithmetic.h"
#include "target/cost.h"

enum { ROWS = PT_BLOCK_PIXELS, COLUMNS = PT_BLOCK_CHANNELS };

/* What the block's own count of cycles leaves out. Chosen by trial. */
enum { CALL_CYCLES = 20, FINISHING_CYCLES = 40, MISALIGNED_LOAD_CYCLES = 1 };

typedef struct {
  pt_conv_format format;
  pt_conv_layer layer; /* as the convolution's block sees it */
  pt_panel_layout layout;
  pt_expr *rule; /* that finishes the sums; NULL if the block stores outputs */
} pulp_matmul;

static pt_conv_call conv_call(const pt_matmul_call *call) {
  const pulp_matmul *detail = call->block->detail;
  return (pt_conv_call){.frame = call->frame,
                        .layer = &detail->layer,
                        .pixels = call->rows,
                        .input = call->left,
                        .pixel_bytes = call->left_row_bytes,
                        .panels = call->panels,
                        .panel_data = call->panel_data,
                        .channels = call->columns,
                        .scratch = call->scratch};
}

static void store_constants(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pulp_matmul *detail = call->block->detail;
  const pt_requantizer *requantizer = detail->format.requantizer;
  int32_t words[PT_MAX_REQUANTIZER_WORDS + 1];
  int count = pt_requantizer_words(requantizer, 0, detail->format.at_top, words);
  if (detail->format.at_top)
    words[count++] = (int32_t)pt_in_each_byte(pt_top_base(requantizer, 0));
  int64_t offset = pt_packed_panel_bytes(call->block, &detail->layout);
  for (int i = 0; i < count; i++)
    pt_build_store(b, pt_i32(b, words[i]),
                   pt_build_past(b, call->panel_data, offset + (int64_t)i * PT_WORD_BYTES),
                   PT_WORD_BYTES);
}

static void pack(const pt_matmul_call *call) {
  const pulp_matmul *detail = call->block->detail;
  if (pt_pulp_packs(call->block))
    pt_pulp_pack_panel(call, &detail->layout);
  else
    pt_pack_panel(call, &detail->layout);
  if (detail->format.requantizer)
    store_constants(call);
}

/* The convolution's window sums are of bytes, and take in whatever fills up a run. */
static bool sums_windows(const pt_matmul_block *block) {
  const pt_matrix_product *product = &block->layer->product;
  return pt_type_bytes(block->left.value->type) == 1 &&
         (product->runs == 1 || product->depth % PT_WORD_BYTES == 0);
}

static void prepare(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  if (sums_windows(call->block)) {
    pt_conv_call rows = conv_call(call);
    pt_asm a = pt_write_window_sums(&rows);
    pt_asm_emit(&a, b);
  } else {
    pt_store_row_terms(call);
  }
}

static void finish_panel(const pt_matmul_call *call, LLVMValueRef sums) {
  pt_builder *b = call->frame->b;
  const pulp_matmul *detail = call->block->detail;
  pt_loop row = pt_loop_begin(b, "row", pt_i32(b, 0), pt_i32(b, call->rows), 1);
  pt_loop column = pt_loop_begin(b, "finish", pt_i32(b, 0), pt_i32(b, call->columns), 1);
  LLVMValueRef address =
      pt_build_step(b, pt_build_step(b, sums, row.index, (int64_t)COLUMNS * PT_WORD_BYTES),
                    column.index, PT_WORD_BYTES);
  pt_store_matmul_sums(call, detail->rule, pt_matmul_point(call, row.index, column.index),
                       pt_build_load(b, b->i32, address, PT_WORD_BYTES), 1);
  pt_loop_end(b, &column);
  pt_loop_end(b, &row);
}

static void emit(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pulp_matmul *detail = call->block->detail;
  if (!detail->rule) {
    const pt_buffer *output = &call->frame->operands[PT_OPERAND_OUTPUT];
    pt_conv_call direct = conv_call(call);
    direct.output = pt_buffer_address(b, output, call->point.variables);
    direct.output_pixel_bytes = output->layout.strides[call->block->layer->product.row_axis];
    pt_emit_in_halves(&direct, pt_emit_panels);
    return;
  }
  pt_loop panel = pt_loop_begin(b, "panel", pt_i32(b, 0), call->panels, 1);
  pt_matmul_call one = pt_matmul_panel(call, panel.index);
  pt_conv_call bare = conv_call(&one);
  bare.output = pt_build_past(b, call->scratch, (int64_t)ROWS * PT_WORD_BYTES);
  bare.output_pixel_bytes = (int64_t)COLUMNS * PT_WORD_BYTES;
  pt_emit_in_halves(&bare, pt_emit_panels);
  finish_panel(&one, bare.output);
  pt_loop_end(b, &panel);
}

static void choose_format(const pt_matmul_block *block, pulp_matmul *detail) {
  const pt_matmul_layer *layer = block->layer;
  const pt_requantizer *requantizer = pt_find_requantizer(layer->twin);
  bool is_dense = layer->product.column_axis == layer->node->output->shape.rank - 1;
  bool is_complete = is_dense && layer->rule == layer->twin->value;
  int bits = pt_type_bits(block->right.value->type);
  detail->layout = pt_panel_layout_of(block, 0);
  if (requantizer && pt_has_bias(requantizer)) {
    detail->layout.has_terms = true;
    detail->layout.constant += requantizer->channels[0].bias;
  }
  detail->format = (pt_conv_format){
      .requantizer = requantizer,
      .lane_bits = bits,
      .weight_bits = bits,
      .fields = 1,
      .round_steps = 1,
      .output_bits = 8 * (is_complete ? pt_stored_bytes(requantizer) : PT_WORD_BYTES),
      .weight_offset = -block->right.zero,
      .has_bias = detail->layout.has_terms,
      .shares_constants = true};
  detail->format.at_top =
      requantizer && detail->format.output_bits == 8 && pt_can_leave_at_top(requantizer);
  bool stores_bare_sums = is_dense && layer->rule == layer->twin->conv.sum;
  if (detail->format.output_bits == 32 && !stores_bare_sums)
    detail->rule = pt_rule_left(&(pt_node){.value = layer->rule}, requantizer);
}

static void estimate(pt_matmul_block *block, const pulp_matmul *detail) {
  const pt_matmul_layer *layer = block->layer;
  pt_conv_call call = {.layer = &detail->layer, .pixels = block->rows, .channels = COLUMNS};
  pt_asm a = pt_write_panels(&call);
  double steps = (double)pt_block_steps(&detail->layer);
  block->panel_cycles = (double)pt_asm_try(&a, (int64_t[]){1});
  if (block->panel_cycles == 0)
    block->panel_cycles = 2 * ROWS * COLUMNS * (steps + PT_WORD_BYTES);
  if (layer->product.depth % block->step != 0)
    block->panel_cycles += block->rows * steps * MISALIGNED_LOAD_CYCLES;
  if (detail->rule)
    block->panel_cycles +=
        FINISHING_CYCLES +
        block->rows * COLUMNS * pt_rule_cycles(&layer->machine->target, detail->rule);
  block->prepare_cycles = CALL_CYCLES;
  if (block->prepare)
    block->prepare_cycles += CALL_CYCLES + block->rows * steps * (sums_windows(block) ? 2 : 12);
  block->pack_cycles = pt_pulp_packs(block) ? pt_pulp_pack_cycles(block)
                                            : 2 * pt_pack_cycles(block, &detail->layout);
}

static pt_kernel *packed_kernel(const pt_matmul_layer *layer) {
  pt_context *ctx = layer->rule->graph->ctx;
  const pt_matrix_product *product = &layer->product;
  bool has_bytes = pt_spans_byte(product->left) && pt_spans_byte(product->right);
  pulp_matmul *detail = PT_NEW(ctx, pulp_matmul);
  pt_matmul_block block = {.name = "matmul 4x4",
                           .layer = layer,
                           .rows = (int)pt_min64(ROWS, layer->rows),
                           .columns = COLUMNS,
                           .step = has_bytes ? PT_WORD_BYTES : PT_WORD_BYTES / 2,
                           .left = pt_stored_factor(product->left),
                           .right = pt_factor_in(product->right, has_bytes ? PT_I8 : PT_I16),
                           .pack = pack,
                           .emit = emit,
                           .detail = detail};
  if (!has_bytes && pt_spans_byte(product->left))
    block.left = pt_factor_in(product->left, PT_I16);
  if (block.right.zero)
    block.prepare = prepare;
  choose_format(&block, detail);
  detail->layer = (pt_conv_layer){
      .machine = layer->machine,
      .filters = pt_matmul_filters(layer, block.left.value->type, block.right.value->type),
      .block = {.element = block.left.value->type, .detail = &detail->format},
      .feed = PT_FEED_DIRECT,
      .runs = 1,
      .run_length = product->runs * pt_matmul_steps(&block) * block.step};
  int constant_words = pt_block_constant_words(&detail->format) + (detail->format.at_top ? 1 : 0);
  block.panel_bytes =
      pt_packed_panel_bytes(&block, &detail->layout) + (int64_t)constant_words * PT_WORD_BYTES;
  block.scratch_bytes = (int64_t)ROWS * PT_WORD_BYTES * (detail->rule ? 1 + COLUMNS : 1);
  estimate(&block, detail);
  return pt_matmul_kernel(&block);
}

static LLVMValueRef add_products(pt_builder *b, LLVMValueRef sum, LLVMValueRef left,
                                 pt_type left_type, LLVMValueRef right) {
  pt_instruction dot = {.op = left_type == PT_U8 ? PT_DOT_ADD_MIXED : PT_DOT_ADD};
  return pt_emit_instruction(b, dot, LLVMBuildBitCast(b->ir, left, b->i32, ""),
                             LLVMBuildBitCast(b->ir, right, b->i32, ""), sum);
}

/* Twice over, the even and the odd bytes of neighbouring words are put together. */
static void transpose(pt_builder *b, LLVMValueRef *vectors) {
  enum { EVEN_BYTES = 0x06040200, ODD_BYTES = 0x07050301 };
  LLVMTypeRef type = LLVMTypeOf(vectors[0]);
  for (int round = 0; round < 2; round++) {
    LLVMValueRef words[PT_WORD_BYTES];
    for (int i = 0; i < PT_WORD_BYTES; i++)
      words[i] = LLVMBuildBitCast(b->ir, vectors[i], b->i32, "");
    for (int i = 0; i < PT_WORD_BYTES; i++) {
      const LLVMValueRef *pair = &words[i % 2 * 2];
      LLVMValueRef word = pt_emit_instruction(b, (pt_instruction){.op = PT_V_SHUFFLE2}, pair[1],
                                              pt_i32(b, i < 2 ? EVEN_BYTES : ODD_BYTES), pair[0]);
      vectors[i] = LLVMBuildBitCast(b->ir, word, type, "");
    }
  }
}

pt_kernel *pt_pulp_matmul(const pt_machine *machine, const pt_node *node) {
  static const pt_block_traits traits = {.integers = {.lanes = 1, .pixels = 4, .vectors = 2}};
  static const pt_dot_unit dot = {.depth = PT_WORD_BYTES,
                                  .takes_bytes = true,
                                  .cycles = 2,
                                  .add_products = add_products,
                                  .transpose = transpose};
  const pt_matmul_layer *layer = pt_matmul_layer_of(machine, node);
  if (!layer || layer->product.sum->type == PT_F32)
    return NULL;
  pt_matmul_finisher finisher = pt_matmul_finisher_of(layer, &traits);
  bool can_pack = layer->rows > 1 && layer->product.sum->type == PT_I32;
  pt_kernel *in_place = pt_pulp_one_row(layer);
  if (!in_place)
    in_place = pt_matmul_in_place(layer, &dot, &finisher);
  return pt_faster_kernel(machine, in_place, can_pack ? packed_kernel(layer) : NULL);
}
