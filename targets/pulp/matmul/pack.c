/* Packing a panel of bytes. Each step loads four words. Where the factor's depth is dense they are
 * the four columns' already; where its columns are, the words are transposed in registers. */
#include "pulp/matmul/matmul.h"

#include "codegen/memory.h"
#include "graph/match.h"
#include "pulp/asm/assembly.h"

enum { PANEL_CYCLES = 50, STEP_CYCLES = 13, TRANSPOSE_CYCLES = 10 }; /* rough counts */

typedef struct {
  pt_asm a;
  const pt_matmul_call *call;
  bool transposes, has_sums;
  int64_t shift; /* that is added to each byte */
  int64_t column_bytes, element_bytes;
  pt_reg source, target, sums[PT_WORD_BYTES];
} panel_writer;

/* The load of bytes that the factor is, but for a constant; or NULL. */
static const pt_expr *byte_load(const pt_matmul_block *block, pt_factor *stored) {
  *stored = pt_stored_factor(block->layer->product.right);
  const pt_expr *load = stored->value;
  bool is_bytes = load->op == PT_OP_LOAD && pt_type_bytes(load->type) == 1 &&
                  !load->tensor->packed_bits && block->right.value->type == PT_I8;
  return is_bytes ? load : NULL;
}

static bool transposes(const pt_matmul_block *block, const pt_expr *load) {
  return !pt_lies_in_lines(load, PT_SLOT_DEPTH, block->layer->product.column_axis);
}

bool pt_pulp_packs(const pt_matmul_block *block) {
  const pt_matrix_product *product = &block->layer->product;
  pt_factor stored;
  const pt_expr *load = byte_load(block, &stored);
  return load && product->runs == 1 && !block->layer->bias &&
         (!transposes(block, load) || pt_lies_in_lines(load, product->column_axis, PT_SLOT_DEPTH));
}

double pt_pulp_pack_cycles(const pt_matmul_block *block) {
  pt_factor stored;
  int step_cycles =
      STEP_CYCLES + (transposes(block, byte_load(block, &stored)) ? TRANSPOSE_CYCLES : 0);
  return PANEL_CYCLES + (double)(pt_matmul_steps(block) * step_cycles);
}

/* The step's first `elements`; the others become zeros. */
static void pack_step(panel_writer *w, int elements) {
  pt_asm *a = &w->a;
  int loads = w->transposes ? elements : w->call->columns;
  int64_t apart = w->transposes ? w->element_bytes : w->column_bytes;
  pt_reg words[PT_WORD_BYTES];
  for (int i = 0; i < PT_WORD_BYTES; i++) {
    bool goes_back = !w->transposes && i + 1 == loads;
    words[i] = i < loads ? pt_asm_load_next(a, PT_LW, w->source,
                                            goes_back ? PT_WORD_BYTES - i * apart : apart)
                         : pt_asm_copy(a, 0, 0);
    if (i < loads && w->shift)
      words[i] = pt_asm_op(a, PT_V_ADD, words[i], pt_asm_shared_bytes(a, w->shift));
    if (i < loads && !w->transposes && elements < PT_WORD_BYTES)
      words[i] = pt_asm_with(a, PT_EXTRACT_BITS, words[i], PT_BIT_FIELD(0, 8 * elements));
  }
  if (w->transposes)
    pt_asm_transpose(a, words, PT_WORD_BYTES);
  for (int c = 0; c < PT_WORD_BYTES; c++) {
    pt_asm_store_next(a, PT_SW, words[c], w->target, PT_WORD_BYTES);
    if (w->has_sums)
      pt_asm_dot(a, w->sums[c], PT_I8, words[c], pt_asm_shared_bytes(a, 1));
  }
}

static void store_terms(panel_writer *w, const pt_panel_layout *layout, pt_reg panel) {
  pt_asm *a = &w->a;
  pt_reg factor = w->has_sums ? pt_asm_constant(a, layout->sum_factor) : 0;
  const pt_matmul_block *block = w->call->block;
  int64_t of_zeros = block->layer->product.depth * block->left.zero * block->right.zero;
  pt_reg constant = pt_asm_constant(a, layout->constant + of_zeros);
  for (int c = 0; c < PT_WORD_BYTES; c++) {
    pt_reg term = constant;
    if (w->has_sums)
      term = pt_asm_into(a, pt_asm_copy(a, 0, constant), PT_MAC, w->sums[c], factor);
    pt_asm_store(a, PT_SW, term, panel, (int64_t)c * PT_WORD_BYTES);
  }
}

void pt_pulp_pack_panel(const pt_matmul_call *call, const pt_panel_layout *layout) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const pt_matrix_product *product = &block->layer->product;
  pt_factor stored;
  const pt_expr *load = byte_load(block, &stored);
  const pt_buffer *buffer = pt_frame_buffer(call->frame, load->tensor);
  panel_writer w = {.a.ctx = b->ctx,
                    .call = call,
                    .transposes = transposes(block, load),
                    .has_sums = layout->sum_factor != 0,
                    .shift = block->right.zero - stored.zero};
  pt_byte_step(buffer, pt_load_index(load), product->column_axis, &w.column_bytes);
  pt_byte_step(buffer, pt_load_index(load), PT_SLOT_DEPTH, &w.element_bytes);
  w.source = pt_asm_argument_of(&w.a, pt_factor_address(call, load));
  pt_reg panel = pt_asm_argument_of(&w.a, call->panel_data);
  w.target = pt_asm_with(&w.a, PT_ADDI, panel, (int32_t)pt_panel_term_bytes(block, layout));
  for (int c = 0; c < PT_WORD_BYTES && w.has_sums; c++)
    w.sums[c] = pt_asm_copy(&w.a, 0, 0);
  if (product->depth >= PT_WORD_BYTES) {
    pt_asm_repeat(&w.a, product->depth / PT_WORD_BYTES);
    pack_step(&w, PT_WORD_BYTES);
    pt_asm_end_loop(&w.a);
  }
  if (product->depth % PT_WORD_BYTES != 0)
    pack_step(&w, (int)(product->depth % PT_WORD_BYTES));
  if (layout->has_terms)
    store_terms(&w, layout, panel);
  pt_asm_emit(&w.a, b);
}
