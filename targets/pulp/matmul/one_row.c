/* One row of bytes by a matrix of bytes that is read where it lies, as one token meets a cache.
 *
 * Where the matrix is dense along the depth, as keys are, the row stays in registers and each
 * column is a few dot products. Where its columns lie side by side, as values do, four words are
 * transposed for each four terms. Such a layer is short and its code is cold, so nothing is
 * unrolled. */
#include "pulp/matmul/matmul.h"

#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/memory.h"
#include "pulp/requantize/requantizer.h"
#include "target/cost.h"

enum { HELD_WORDS = 16 };
enum { FINISHED_COLUMNS = 16 /* that the row in registers meets before a rule finishes them */ };
enum { CALL_CYCLES = 15 /* round the block; a rough count */ };

/* How a factor's words are read: with the top bit of each byte flipped, or not. */
typedef struct {
  pt_type type;
  int64_t zero;
  bool flips;
} word_factor;

typedef struct {
  word_factor left, right;
  bool along_depth;
  const pt_requantizer *requantizer; /* NULL if the rule finishes the sums, from scratch */
} one_row;

/* Values are NULL where only cycles are counted. */
typedef struct {
  LLVMValueRef left, right, output;
  LLVMValueRef count, steps; /* of the outer and the inner loop */
  LLVMValueRef term;         /* that every sum starts with */
  int64_t right_bytes;       /* along the axis that is not dense */
  int64_t output_bytes;
  int columns; /* of a panel */
} row_call;

typedef struct {
  pt_asm a;
  const one_row *detail;
  const row_call *call;
  pt_reg left, right, output, count, term;
  pt_channel_registers constants;
} row_writer;

static pt_reg next_word(pt_asm *a, const word_factor *factor, pt_reg pointer, int64_t step) {
  pt_reg word = pt_asm_load_next(a, PT_LW, pointer, step);
  return factor->flips ? pt_asm_into(a, word, PT_XOR, word, pt_asm_shared_bytes(a, INT8_MIN))
                       : word;
}

/* The row's zero point is taken off by a second dot product. */
static pt_reg add_products(row_writer *w, pt_reg sum, pt_reg left, pt_reg right) {
  const word_factor *factor = &w->detail->left;
  sum = pt_asm_dot(&w->a, sum, factor->type, left, right);
  if (factor->zero)
    pt_asm_dot(&w->a, sum, PT_I8, pt_asm_shared_bytes(&w->a, -factor->zero), right);
  return sum;
}

static pt_reg add_row_sum(row_writer *w, pt_reg sum, pt_reg left) {
  return pt_asm_dot(&w->a, sum, w->detail->left.type, left, pt_asm_shared_bytes(&w->a, 1));
}

static void add_row_term(row_writer *w, pt_reg term, pt_reg row_sum) {
  pt_asm_into(&w->a, term, PT_MAC, row_sum, pt_asm_constant(&w->a, -w->detail->right.zero));
}

static void store_sum(row_writer *w, pt_reg sum) {
  const pt_requantizer *requantizer = w->detail->requantizer;
  if (requantizer)
    sum = pt_requantize(&w->a, requantizer, &w->constants, sum);
  pt_asm_store_next(&w->a, pt_store_of(pt_stored_bytes(requantizer)), sum, w->output,
                    w->call->output_bytes);
}

static void write_along_depth(row_writer *w, int words) {
  pt_asm *a = &w->a;
  pt_reg row[HELD_WORDS], sum = 0;
  for (int i = 0; i < words; i++)
    row[i] = next_word(a, &w->detail->left, w->left, PT_WORD_BYTES);
  if (w->detail->right.zero) {
    for (int i = 0; i < words; i++)
      sum = add_row_sum(w, sum, row[i]);
    add_row_term(w, w->term, sum);
  }
  pt_asm_loop(a, w->count);
  sum = pt_asm_copy(a, 0, w->term);
  for (int i = 0; i < words; i++) {
    int64_t step =
        i + 1 < words ? PT_WORD_BYTES : w->call->right_bytes - (int64_t)i * PT_WORD_BYTES;
    add_products(w, sum, row[i], next_word(a, &w->detail->right, w->right, step));
  }
  store_sum(w, sum);
  pt_asm_end_loop(a);
}

static void write_across_columns(row_writer *w, pt_reg steps) {
  pt_asm *a = &w->a;
  pt_asm_loop(a, w->count);
  pt_reg left = pt_asm_copy(a, 0, w->left), right = pt_asm_copy(a, 0, w->right);
  pt_reg sums[PT_WORD_BYTES], words[PT_WORD_BYTES],
      row_sum = w->detail->right.zero ? pt_asm_constant(a, 0) : 0;
  for (int i = 0; i < w->call->columns; i++)
    sums[i] = pt_asm_copy(a, 0, w->term);

  pt_asm_loop(a, steps);
  pt_reg x = next_word(a, &w->detail->left, left, PT_WORD_BYTES);
  for (int i = 0; i < PT_WORD_BYTES; i++)
    words[i] = next_word(a, &w->detail->right, right, w->call->right_bytes);
  pt_asm_transpose(a, words, PT_WORD_BYTES);
  for (int i = 0; i < w->call->columns; i++)
    add_products(w, sums[i], x, words[i]);
  if (row_sum)
    add_row_sum(w, row_sum, x);
  pt_asm_end_loop(a);

  for (int i = 0; i < w->call->columns; i++) {
    if (row_sum)
      add_row_term(w, sums[i], row_sum);
    store_sum(w, sums[i]);
  }
  pt_asm_advance(a, w->right, PT_WORD_BYTES);
  pt_asm_end_loop(a);
}

static pt_asm write_block(const pt_matmul_block *block, const row_call *call) {
  row_writer w = {.a.ctx = block->layer->rule->graph->ctx, .detail = block->detail, .call = call};
  pt_asm *a = &w.a;
  w.left = pt_asm_argument_of(a, call->left);
  w.right = pt_asm_argument_of(a, call->right);
  w.output = pt_asm_argument_of(a, call->output);
  w.count = pt_asm_argument_of(a, call->count);
  w.term = pt_asm_argument_of(a, call->term);
  pt_reg steps = w.detail->along_depth ? 0 : pt_asm_argument_of(a, call->steps);
  if (w.detail->requantizer)
    w.constants = pt_make_channel(a, w.detail->requantizer, 0);
  if (w.detail->along_depth)
    write_along_depth(&w, (int)pt_matmul_steps(block));
  else
    write_across_columns(&w, steps);
  return w.a;
}

static void multiply(const pt_matmul_call *call, LLVMValueRef output, int64_t output_bytes) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const pt_matrix_product *product = &block->layer->product;
  const one_row *detail = block->detail;
  LLVMValueRef terms = pt_end_of_terms(call->frame, product->depth);
  const pt_requantizer *requantizer = detail->requantizer;
  int32_t bias = requantizer && pt_has_bias(requantizer) ? requantizer->channels[0].bias : 0;
  LLVMValueRef zeros =
      LLVMBuildMul(b->ir, terms, pt_i32(b, detail->left.zero * detail->right.zero), "");
  row_call row = {.left = call->left,
                  .right = pt_factor_address(call, block->right.value),
                  .output = output,
                  .count =
                      pt_build_affine(b, call->panels, detail->along_depth ? call->columns : 1, 0),
                  .steps = LLVMBuildUDiv(b->ir, terms, pt_i32(b, PT_WORD_BYTES), ""),
                  .term = LLVMBuildAdd(b->ir, zeros, pt_i32(b, bias), ""),
                  .output_bytes = output_bytes,
                  .columns = call->columns};
  pt_byte_step(pt_frame_buffer(call->frame, block->right.value->tensor),
               pt_load_index(block->right.value),
               detail->along_depth ? product->column_axis : PT_SLOT_DEPTH, &row.right_bytes);
  pt_asm a = write_block(block, &row);
  pt_asm_emit(&a, b);
}

static void finish_by_rule(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pt_matmul_layer *layer = call->block->layer;
  pt_loop column = pt_loop_begin(b, "finish", pt_i32(b, 0), pt_i32(b, call->columns), 1);
  pt_point point = pt_matmul_point(call, NULL, column.index);
  LLVMValueRef sum = pt_build_load(
      b, b->i32, pt_build_step(b, call->scratch, column.index, PT_WORD_BYTES), PT_WORD_BYTES);
  if (layer->bias)
    sum = LLVMBuildAdd(b->ir, sum, pt_emit_rule(call->frame, layer->bias, &point), "");
  pt_store_matmul_sums(call, layer->rule, point, sum, 1);
  pt_loop_end(b, &column);
}

static void emit(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const one_row *detail = call->block->detail;
  if (detail->requantizer) {
    const pt_buffer *output = &call->frame->operands[PT_OPERAND_OUTPUT];
    multiply(call, pt_buffer_address(b, output, call->point.variables),
             output->layout.strides[call->block->layer->product.column_axis]);
    return;
  }
  pt_loop panel = pt_loop_begin(b, "panel", pt_i32(b, 0), call->panels, 1);
  pt_matmul_call one = pt_matmul_panel(call, panel.index);
  multiply(&one, call->scratch, PT_WORD_BYTES);
  finish_by_rule(&one);
  pt_loop_end(b, &panel);
}

static word_factor as_stored(pt_factor factor) {
  return (word_factor){.type = factor.value->type, .zero = factor.zero};
}

static word_factor flipped(word_factor factor) {
  bool is_signed = factor.type == PT_I8;
  return (word_factor){.type = is_signed ? PT_U8 : PT_I8,
                       .zero = factor.zero + (is_signed ? -INT8_MIN : INT8_MIN),
                       .flips = true};
}

/* The matrix must be signed. The row takes the sign that leaves no zero point, or one whose
 * negative is a signed byte. */
static bool choose_signs(const pt_matmul_block *block, one_row *detail) {
  detail->right = as_stored(block->right);
  if (detail->right.type == PT_U8)
    detail->right = flipped(detail->right);
  detail->left = as_stored(block->left);
  if (detail->left.zero != 0 && (detail->left.type == PT_U8 || detail->left.zero == INT8_MIN))
    detail->left = flipped(detail->left);
  return detail->left.zero > INT8_MIN && detail->left.zero <= -INT8_MIN;
}

static bool estimate(pt_matmul_block *block) {
  const one_row *detail = block->detail;
  const pt_matmul_layer *layer = block->layer;
  /* Steps that take a register each, so that what fits here fits any layout. */
  row_call call = {.right_bytes = 1 << 20, .output_bytes = 1 << 19, .columns = PT_WORD_BYTES};
  int64_t rounds = detail->along_depth ? block->columns : 1, cycles[2];
  for (int panels = 1; panels <= 2; panels++) {
    pt_asm a = write_block(block, &call);
    cycles[panels - 1] = pt_asm_try(&a, (int64_t[]){panels * rounds, pt_matmul_steps(block)});
  }
  block->panel_cycles = (double)(cycles[1] - cycles[0]);
  block->prepare_cycles = CALL_CYCLES + (double)cycles[0] - block->panel_cycles;
  if (!detail->requantizer)
    block->panel_cycles += block->prepare_cycles +
                           block->columns * pt_rule_cycles(&layer->machine->target, layer->rule);
  return cycles[0] > 0;
}

pt_kernel *pt_pulp_one_row(const pt_matmul_layer *layer) {
  const pt_matrix_product *product = &layer->product;
  if (product->sum->type != PT_I32 || product->runs > 1 || product->depth % PT_WORD_BYTES != 0 ||
      !pt_spans_byte(product->left) || !pt_spans_byte(product->right))
    return NULL;
  one_row *detail = PT_NEW(layer->rule->graph->ctx, one_row);
  pt_matmul_block block = {.name = "matmul one row",
                           .layer = layer,
                           .rows = 1,
                           .columns = PT_WORD_BYTES,
                           .step = PT_WORD_BYTES,
                           .left = pt_stored_factor(product->left),
                           .right = pt_stored_factor(product->right),
                           .emit = emit,
                           .detail = detail};
  detail->along_depth = pt_lies_in_lines(block.right.value, PT_SLOT_DEPTH, product->column_axis);
  bool can_read = detail->along_depth
                      ? product->depth <= (int64_t)HELD_WORDS * PT_WORD_BYTES
                      : pt_lies_in_lines(block.right.value, product->column_axis, PT_SLOT_DEPTH);
  if (!can_read || !choose_signs(&block, detail))
    return NULL;
  if (!layer->bias && layer->rule == layer->twin->value)
    detail->requantizer = pt_find_requantizer(layer->twin);
  if (pt_stored_bytes(detail->requantizer) == PT_WORD_BYTES) {
    detail->requantizer = NULL;
    block.columns = detail->along_depth ? FINISHED_COLUMNS : PT_WORD_BYTES;
    block.scratch_bytes = (int64_t)block.columns * PT_WORD_BYTES;
  }
  block.term_step = detail->along_depth ? 0 : PT_WORD_BYTES;
  return estimate(&block) ? pt_matmul_kernel(&block) : NULL;
}
