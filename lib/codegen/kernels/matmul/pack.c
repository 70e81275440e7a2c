#include "codegen/kernels/matmul/pack.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "codegen/memory.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "target/cost.h"

enum { PANEL_CYCLES = 20 /* chosen by trial */ };

enum { GATHERED_LANES = 8 };

/* Vectors move what lies side by side in the step, and also in the factor unless it is gathered. */
typedef enum { BY_ELEMENTS, ALONG_DEPTH, GATHERED_ALONG_DEPTH, ALONG_COLUMNS } packing_order;

typedef struct {
  const pt_matmul_call *call;
  const pt_panel_layout *layout;
  packing_order order;
  int size;  /* of an element */
  int lanes; /* along the columns */
  pt_point point;
  pt_local sums[PT_MAX_STEP_CELLS]; /* by the first column of each vector */
} panel_packer;

pt_panel_layout pt_panel_layout_of(const pt_matmul_block *block, int64_t left_offset) {
  int64_t left_zero = block->left.zero - left_offset;
  /* The rows' terms are of the left factor before that offset. */
  pt_panel_layout layout = {.has_terms =
                                left_zero != 0 || block->left.zero != 0 || block->layer->bias,
                            .sum_factor = -left_zero};
  assert(block->columns * block->step <= PT_MAX_STEP_CELLS);
  for (int i = 0; i < block->columns * block->step; i++)
    layout.cells[i] = (uint8_t)i;
  return layout;
}

int64_t pt_panel_term_bytes(const pt_matmul_block *block, const pt_panel_layout *layout) {
  return layout->has_terms ? block->columns * pt_type_bytes(block->layer->product.sum->type) : 0;
}

static int64_t step_bytes(const pt_matmul_block *block) {
  return (int64_t)block->columns * block->step * pt_type_bytes(block->right.value->type);
}

int64_t pt_packed_panel_bytes(const pt_matmul_block *block, const pt_panel_layout *layout) {
  int64_t steps = block->layer->product.runs * pt_matmul_steps(block);
  return pt_round_up64(pt_panel_term_bytes(block, layout) + steps * step_bytes(block),
                       PT_ALIGNMENT);
}

/* How far apart the cells of neighbouring elements lie, or of neighbouring columns; 0 if that
 * varies. */
static int cell_distance(const pt_matmul_block *block, const pt_panel_layout *layout,
                         bool of_columns) {
  int next = of_columns ? block->step : 1, distance = layout->cells[next] - layout->cells[0];
  for (int i = 0; i + next < block->columns * block->step; i++)
    if ((of_columns || (i + 1) % block->step != 0) &&
        layout->cells[i + next] - layout->cells[i] != distance)
      return 0;
  return distance;
}

/* The factor's load, if that is all that it reads, and a gather can step along its depth. */
static pt_expr *load_to_gather(const pt_matmul_block *block) {
  pt_expr *load = pt_stored_factor(block->layer->product.right).value;
  if (load->op != PT_OP_LOAD || load->tensor->packed_bits || load->type == PT_F32)
    return NULL;
  int64_t step;
  for (int dim = 0; dim < load->operand_count; dim++)
    if (!pt_linear_step(load->operands[dim], PT_SLOT_DEPTH, &step) || step < 0)
      return NULL;
  return load;
}

static packing_order order_of(const pt_matmul_block *block, const pt_panel_layout *layout) {
  const pt_matmul_layer *layer = block->layer;
  bool moves_vectors = layer->product.sum->type == PT_F32 ? layer->has_vectors
                                                          : layer->machine->target.vector_bytes > 0;
  if (!moves_vectors)
    return BY_ELEMENTS;
  bool steps_are_dense = block->step > 1 && cell_distance(block, layout, false) == 1;
  if (steps_are_dense && pt_is_dense_along(block->right.value, PT_SLOT_DEPTH))
    return ALONG_DEPTH;
  if (steps_are_dense && layout->gather && block->step % GATHERED_LANES == 0 &&
      load_to_gather(block))
    return GATHERED_ALONG_DEPTH;
  bool loads_with_strides = layer->machine->target.vector_register_bits > 0;
  bool is_dense =
      block->columns > 1 && cell_distance(block, layout, true) == 1 &&
      (loads_with_strides || pt_is_dense_along(block->right.value, layer->product.column_axis));
  return is_dense ? ALONG_COLUMNS : BY_ELEMENTS;
}

double pt_pack_cycles(const pt_matmul_block *block, const pt_panel_layout *layout) {
  const pt_matmul_layer *layer = block->layer;
  packing_order order = order_of(block, layout);
  double each = pt_rule_cycles(&layer->machine->target, block->right.value) - PT_LOOP_CYCLES;
  if (order != BY_ELEMENTS)
    each /= order == ALONG_DEPTH ? block->step : 4;
  return PANEL_CYCLES +
         each * (double)(block->columns * layer->product.runs * layer->product.depth);
}

/* The factor at the point, whose lanes are gathered if they lie near enough. */
static LLVMValueRef right_elements(const panel_packer *p, pt_point point) {
  const pt_frame *frame = p->call->frame;
  pt_expr *value = p->call->block->right.value;
  if (p->order != GATHERED_ALONG_DEPTH || point.lanes == 1)
    return pt_emit_rule(frame, value, &point);
  pt_expr *load = load_to_gather(p->call->block);
  int64_t step_bytes;
  pt_byte_step(pt_frame_buffer(frame, load->tensor), pt_load_index(load), PT_SLOT_DEPTH,
               &step_bytes);
  if (step_bytes * GATHERED_LANES <= UINT16_MAX) {
    pt_expr *gathered = pt_variable(load->graph, PT_SLOT_SUM, PT_I16, (int64_t)load->range.low,
                                    (int64_t)load->range.high);
    point.variables[PT_SLOT_SUM] =
        p->layout->gather(frame->b, load->type, pt_load_address(frame, load, point), step_bytes);
    value = pt_replace(value, load, pt_cast(load->type, gathered));
  }
  return pt_emit_rule(frame, value, &point);
}

/* Moves one element, or a vector of them, to `target`. */
static void move(panel_packer *p, int column, LLVMValueRef index, int lanes, LLVMValueRef target) {
  const pt_matmul_call *call = p->call;
  pt_builder *b = call->frame->b;
  const pt_matrix_product *product = &call->block->layer->product;
  pt_expr *value = call->block->right.value;
  pt_point point = p->point;
  point.variables[product->column_axis] =
      pt_build_affine(b, point.variables[product->column_axis], 1, column);
  point.variables[PT_SLOT_DEPTH] = index;
  point.lanes = lanes;
  point.lane_slot = p->order == ALONG_COLUMNS ? product->column_axis : PT_SLOT_DEPTH;
  LLVMValueRef x = right_elements(p, point);
  pt_build_store(b, x, target, p->size);
  if (p->layout->sum_factor == 0)
    return;
  x = pt_build_widen(b, x, value->type, product->sum->type, lanes);
  if (p->order != ALONG_COLUMNS)
    x = pt_build_total(b, x);
  pt_local_set(b, p->sums[column], LLVMBuildAdd(b->ir, pt_local_get(b, p->sums[column]), x, ""));
}

/* `lanes` elements from number `first` of a step on, for all columns. */
static void move_columns(panel_packer *p, LLVMValueRef step, int first, LLVMValueRef index,
                         int lanes) {
  pt_builder *b = p->call->frame->b;
  for (int column = 0; column < p->call->columns; column += p->lanes) {
    int cell = p->layout->cells[column * p->call->block->step + first];
    move(p, column, index, lanes * p->lanes, pt_build_past(b, step, (int64_t)cell * p->size));
  }
}

/* The first `count` elements of a step, which starts with element `first` of the run. */
static void pack_step(panel_packer *p, LLVMValueRef step, LLVMValueRef first, int count) {
  enum { UNROLLED_ELEMENTS = 4 };
  pt_builder *b = p->call->frame->b;
  const pt_matmul_block *block = p->call->block;
  if (p->order == ALONG_DEPTH && count == block->step) {
    move_columns(p, step, 0, first, count);
    return;
  }
  int done = 0;
  for (; p->order == GATHERED_ALONG_DEPTH && done + GATHERED_LANES <= count; done += GATHERED_LANES)
    move_columns(p, step, done, pt_build_affine(b, first, 1, done), GATHERED_LANES);
  int distance = count - done > UNROLLED_ELEMENTS ? cell_distance(block, p->layout, false) : 0;
  if (distance == 0) {
    for (int i = done; i < count; i++)
      move_columns(p, step, i, pt_build_affine(b, first, 1, i), 1);
    return;
  }
  pt_loop element = pt_loop_begin(b, "element", pt_i32(b, done), pt_i32(b, count), 1);
  move_columns(p, pt_build_step(b, step, element.index, (int64_t)distance * p->size), 0,
               pt_build_add(b, first, element.index), 1);
  pt_loop_end(b, &element);
}

static void pack_run(panel_packer *p, LLVMValueRef steps) {
  pt_builder *b = p->call->frame->b;
  const pt_matmul_block *block = p->call->block;
  int64_t whole = block->layer->product.depth / block->step, bytes = step_bytes(block);
  LLVMValueRef terms = pt_end_of_terms(p->call->frame, whole * block->step);
  pt_loop step =
      pt_loop_begin(b, "step", pt_i32(b, 0), pt_build_quotient(b, terms, block->step), 1);
  pack_step(p, pt_build_step(b, steps, step.index, bytes),
            pt_build_affine(b, step.index, block->step, 0), block->step);
  pt_loop_end(b, &step);
  int rest = (int)(block->layer->product.depth % block->step);
  if (rest == 0)
    return;
  LLVMValueRef all = pt_end_of_terms(p->call->frame, block->layer->product.depth);
  pt_branch goes_on = pt_if(b, pt_build_less(b, terms, all));
  LLVMValueRef last = pt_build_past(b, steps, whole * bytes);
  pt_build_store(b, LLVMConstNull(pt_llvm_type(b, PT_I32, (int)bytes / PT_WORD_BYTES)), last,
                 PT_ALIGNMENT);
  pack_step(p, last, pt_i32(b, whole * block->step), rest);
  pt_end_if(b, &goes_on);
}

static void store_terms(const panel_packer *p) {
  const pt_matmul_call *call = p->call;
  pt_builder *b = call->frame->b;
  const pt_matmul_layer *layer = call->block->layer;
  int size = pt_type_bytes(layer->product.sum->type);
  for (int column = 0; column < call->columns; column += p->lanes) {
    LLVMValueRef sum = pt_local_get(b, p->sums[column]);
    LLVMValueRef term = LLVMBuildMul(b->ir, sum, pt_build_like(sum, p->layout->sum_factor), "");
    term = LLVMBuildAdd(b->ir, term, pt_build_like(sum, p->layout->constant), "");
    term = LLVMBuildAdd(b->ir, term, pt_splat(b, pt_zeros_term(call), p->lanes), "");
    if (layer->bias) {
      pt_point point = pt_matmul_point(call, NULL, pt_i32(b, column));
      point.lanes = p->lanes;
      point.lane_slot = layer->product.column_axis;
      term = LLVMBuildAdd(b->ir, term, pt_emit_rule(call->frame, layer->bias, &point), "");
    }
    pt_build_store(b, term, pt_build_past(b, call->panel_data, (int64_t)column * size),
                   PT_ALIGNMENT);
  }
}

void pt_pack_panel(const pt_matmul_call *call, const pt_panel_layout *layout) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const pt_matrix_product *product = &block->layer->product;
  panel_packer p = {.call = call,
                    .layout = layout,
                    .order = order_of(block, layout),
                    .size = pt_type_bytes(block->right.value->type),
                    .lanes = 1,
                    .point = call->point};
  int words = b->machine->target.vector_bytes / PT_WORD_BYTES;
  bool is_one_vector = b->machine->target.vector_register_bits > 0 && call->columns <= words;
  if (p.order == ALONG_COLUMNS)
    p.lanes = is_one_vector ? call->columns : (int)pt_gcd64(call->columns, words);
  for (int column = 0; column < call->columns && layout->has_terms; column += p.lanes)
    p.sums[column] =
        pt_local_create(b, LLVMConstNull(pt_llvm_type(b, product->sum->type, p.lanes)));
  pt_loop run = pt_loop_begin(b, "run", pt_i32(b, 0), pt_i32(b, product->runs), 1);
  p.point.variables[PT_SLOT_RUN] = run.index;
  LLVMValueRef steps = pt_build_past(b, call->panel_data, pt_panel_term_bytes(block, layout));
  pack_run(&p, pt_build_step(b, steps, run.index, pt_matmul_steps(block) * step_bytes(block)));
  pt_loop_end(b, &run);
  if (layout->has_terms)
    store_terms(&p);
}
