/* One row by a few columns, with the right factor read where it lies.
 *
 * Where its columns lie side by side, as a cache of values does, each element of the row multiplies
 * a few vectors of columns. Where its depth is dense, as in a cache of keys, each column is a dot
 * product with the row. A target without vectors may get those from columns too, by transposing a
 * few at a time. The row loses its zero point as it is staged or read, so only the right
 * factor's is left to make up for. */
#include "codegen/kernels/matmul/blocks.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "codegen/memory.h"
#include "support/arithmetic.h"
#include "target/cost.h"

/* Chosen by trial, and not measured further. */
enum {
  DOT_COLUMNS = 4,
  MOST_REGISTERS = 8,
  UNROLLED_PRODUCTS = 32, /* in one round of the loop */
  PANEL_CYCLES = 6,
  ROW_TERM_CYCLES = 12,
  LOOP_CYCLES = 3,
  TRANSPOSE_CYCLES = 3, /* for each word */
  TRANSPOSED_ROUNDS = 2,
};

typedef struct {
  pt_matmul_finisher finisher;
  const pt_dot_unit *dot; /* NULL for plain multiplications */
  int depth_lanes;        /* elements that one product takes along the depth, */
  int column_lanes;       /* or columns */
  int unroll;
  bool transposes;
} in_place_block;

typedef struct {
  const pt_matmul_call *call;
  const in_place_block *detail;
  pt_point point;
  LLVMValueRef row; /* the run at hand */
  /* The panel's first column, if it is a plain load along the depth. From one pointer LLVM reaches
   * them all by constant offsets. */
  LLVMValueRef right;
  int64_t column_bytes;
  int count; /* of registers */
  pt_local sums[MOST_REGISTERS];
} row_multiplier;

static int lanes_of_register(const row_multiplier *m, int index) {
  int lanes = m->detail->column_lanes;
  return (int)pt_min64(lanes, m->call->columns - index * lanes);
}

static LLVMValueRef right_elements(const row_multiplier *m, int index, LLVMValueRef at,
                                   int depth_lanes) {
  pt_builder *b = m->call->frame->b;
  int axis = m->call->block->layer->product.column_axis;
  const pt_expr *value = m->call->block->right.value;
  if (m->right && depth_lanes > 1) {
    int size = pt_type_bytes(value->type);
    LLVMValueRef column =
        pt_build_past(b, pt_build_step(b, m->right, at, size), index * m->column_bytes);
    return pt_build_load(b, pt_llvm_type(b, value->type, depth_lanes), column, size);
  }
  pt_point point = m->point;
  point.variables[axis] =
      pt_build_affine(b, point.variables[axis], 1, (int64_t)index * m->detail->column_lanes);
  point.variables[PT_SLOT_DEPTH] = at;
  point.lanes = depth_lanes * lanes_of_register(m, index);
  point.lane_slot = depth_lanes > 1 ? PT_SLOT_DEPTH : axis;
  return pt_emit_rule(m->call->frame, m->call->block->right.value, &point);
}

/* For each column, a vector along the depth. */
static void load_transposed(const row_multiplier *m, LLVMValueRef at, LLVMValueRef *columns) {
  pt_builder *b = m->call->frame->b;
  pt_point point = m->point;
  point.lanes = m->call->columns;
  point.lane_slot = m->call->block->layer->product.column_axis;
  for (int i = 0; i < DOT_COLUMNS; i++) {
    point.variables[PT_SLOT_DEPTH] = pt_build_affine(b, at, 1, i);
    LLVMValueRef row = pt_emit_rule(m->call->frame, m->call->block->right.value, &point);
    columns[i] = pt_build_lanes(b, row, DOT_COLUMNS);
  }
  m->detail->dot->transpose(b, columns);
}

/* A dot product of bytes takes the row's zero point off by a second one. */
static LLVMValueRef add_dot(const row_multiplier *m, LLVMValueRef sum, LLVMValueRef x,
                            LLVMValueRef y) {
  pt_builder *b = m->call->frame->b;
  const pt_factor *left = &m->call->block->left;
  if (m->detail->dot->widen)
    return m->detail->dot->add_products(b, sum, x, PT_I16, y);
  sum = m->detail->dot->add_products(b, sum, x, left->value->type, y);
  if (left->zero == 0)
    return sum;
  return m->detail->dot->add_products(b, sum, pt_build_like(x, -left->zero), PT_I8, y);
}

static void multiply_elements(const row_multiplier *m, LLVMValueRef at, int depth_lanes) {
  pt_builder *b = m->call->frame->b;
  const pt_matmul_block *block = m->call->block;
  pt_type type = block->layer->product.sum->type, left_type = block->left.value->type;
  int size = pt_type_bytes(left_type);
  LLVMValueRef x = pt_build_load(b, pt_llvm_type(b, left_type, depth_lanes),
                                 pt_build_step(b, m->row, at, size), size);
  bool dots = m->detail->dot && depth_lanes > 1;
  if (dots && m->detail->dot->widen)
    x = m->detail->dot->widen(b, x, left_type, block->left.zero);
  if (!dots)
    x = pt_build_widen(b, x, left_type, type, depth_lanes);
  if (!dots && block->left.zero)
    x = LLVMBuildSub(b->ir, x, pt_build_like(x, block->left.zero), "");
  LLVMValueRef columns[MOST_REGISTERS] = {0};
  if (dots && m->detail->transposes)
    load_transposed(m, at, columns);
  for (int i = 0; i < m->count; i++) {
    LLVMValueRef sum = pt_local_get(b, m->sums[i]);
    LLVMValueRef y = columns[i] ? columns[i] : right_elements(m, i, at, depth_lanes);
    int lanes = depth_lanes * lanes_of_register(m, i);
    if (dots)
      sum = add_dot(m, sum, x, y);
    else
      sum = pt_build_multiply_add(b, m->detail->finisher.traits, type, sum,
                                  pt_build_widen(b, y, block->right.value->type, type, lanes),
                                  pt_splat(b, x, lanes));
    pt_local_set(b, m->sums[i], sum);
  }
}

static void multiply_between(const row_multiplier *m, int64_t begin, int64_t end, int depth_lanes) {
  const pt_frame *frame = m->call->frame;
  pt_builder *b = frame->b;
  int64_t round = (int64_t)m->detail->unroll * depth_lanes, whole = end - (end - begin) % round;
  if (whole - begin == round && !frame->terms)
    whole = begin;
  if (whole > begin) {
    pt_loop loop = pt_loop_begin(b, "term", pt_i32(b, begin), pt_end_of_terms(frame, whole), round);
    for (int64_t i = 0; i < round; i += depth_lanes)
      multiply_elements(m, pt_build_affine(b, loop.index, 1, i), depth_lanes);
    pt_loop_end(b, &loop);
  }
  pt_branch goes_on = pt_if(b, pt_build_less(b, pt_i32(b, whole), pt_end_of_terms(frame, end)));
  for (int64_t at = whole; at < end; at += depth_lanes)
    multiply_elements(m, pt_i32(b, at), depth_lanes);
  pt_end_if(b, &goes_on);
}

static void multiply_runs(row_multiplier *m, int64_t begin, int64_t end, int depth_lanes) {
  pt_builder *b = m->call->frame->b;
  const pt_matmul_block *block = m->call->block;
  const pt_matrix_product *product = &block->layer->product;
  pt_loop run = pt_loop_begin(b, "run", pt_i32(b, 0), pt_i32(b, product->runs), 1);
  m->point.variables[PT_SLOT_RUN] = run.index;
  m->row = pt_build_step(b, m->call->left, run.index,
                         product->depth * pt_type_bytes(block->left.value->type));
  multiply_between(m, begin, end, depth_lanes);
  pt_loop_end(b, &run);
}

static void multiply_panel(row_multiplier *m) {
  pt_builder *b = m->call->frame->b;
  const pt_matrix_product *product = &m->call->block->layer->product;
  int depth_lanes = m->detail->depth_lanes, sum_lanes = m->detail->dot ? 1 : depth_lanes;
  int64_t whole = product->depth - product->depth % depth_lanes;
  for (int i = 0; i < m->count; i++)
    m->sums[i] = pt_local_create(
        b, pt_build_empty_sum(b, product->sum->type, sum_lanes * lanes_of_register(m, i)));
  multiply_runs(m, 0, whole, depth_lanes);
  for (int i = 0; i < m->count && sum_lanes > 1; i++)
    m->sums[i] = pt_local_create(b, pt_build_total(b, pt_local_get(b, m->sums[i])));
  if (whole < product->depth)
    multiply_runs(m, whole, product->depth, 1);
}

/* The sums of `count` columns from `first` on. */
static LLVMValueRef sums_from(const row_multiplier *m, int first, int count) {
  pt_builder *b = m->call->frame->b;
  if (m->detail->column_lanes > 1 || count == 1)
    return pt_local_get(b, m->sums[first / m->detail->column_lanes]);
  LLVMValueRef sums[MOST_REGISTERS];
  for (int i = 0; i < count; i++)
    sums[i] = pt_local_get(b, m->sums[first + i]);
  return pt_build_vector(b, sums, count);
}

static void finish_panel(const row_multiplier *m, LLVMValueRef row_term) {
  const pt_matmul_call *call = m->call;
  pt_builder *b = call->frame->b;
  const pt_matmul_layer *layer = call->block->layer;
  int lanes = m->detail->finisher.lanes;
  for (int first = 0; first < call->columns; first += lanes) {
    int count = (int)pt_min64(lanes, call->columns - first);
    pt_point point = pt_matmul_point(call, NULL, pt_i32(b, first));
    point.lanes = count;
    point.lane_slot = layer->product.column_axis;
    LLVMValueRef sums = sums_from(m, first, count);
    if (row_term)
      sums = LLVMBuildAdd(b->ir, sums, pt_splat(b, row_term, count), "");
    if (layer->bias)
      sums = LLVMBuildAdd(b->ir, sums, pt_emit_rule(call->frame, layer->bias, &point), "");
    pt_finish_matmul(call, &m->detail->finisher, point, sums, count);
  }
}

static void emit(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const in_place_block *detail = block->detail;
  LLVMValueRef row_term = NULL;
  if (block->right.zero) {
    const pt_matrix_product *product = &block->layer->product;
    row_term =
        pt_build_load(b, pt_llvm_type(b, product->sum->type, 1), call->scratch, PT_ALIGNMENT);
    row_term = LLVMBuildAdd(b->ir, row_term, pt_zeros_term(call), "");
  }
  pt_loop panel = pt_loop_begin(b, "panel", pt_i32(b, 0), call->panels, 1);
  pt_matmul_call one = pt_matmul_panel(call, panel.index);
  row_multiplier m = {.call = &one,
                      .detail = detail,
                      .point = one.point,
                      .count = (int)pt_ceil_div64(call->columns, detail->column_lanes)};
  const pt_expr *right = block->right.value;
  int axis = block->layer->product.column_axis;
  if (block->layer->product.runs == 1 && pt_lies_in_lines(right, PT_SLOT_DEPTH, axis) &&
      pt_byte_step(pt_frame_buffer(call->frame, right->tensor), pt_load_index(right), axis,
                   &m.column_bytes))
    m.right = pt_factor_address(&one, right);
  multiply_panel(&m);
  finish_panel(&m, row_term);
  pt_loop_end(b, &panel);
}

/* Only signed bytes and half words go into a dot product. */
static bool suits_dot(const pt_matmul_layer *layer, const pt_dot_unit *dot, pt_type right) {
  pt_type sum = layer->product.sum->type;
  if (!dot || sum == PT_F32 || layer->product.depth < dot->depth)
    return false;
  if (dot->takes_bytes &&
      (sum != PT_I32 || !pt_spans_byte(layer->product.left) || pt_type_bytes(right) > 1))
    return false;
  return pt_range_fits(layer->product.left->range, PT_I16);
}

static pt_factor left_factor(const pt_matmul_layer *layer, const pt_dot_unit *dot) {
  pt_expr *left = layer->product.left;
  if (!dot || dot->widen)
    return pt_stored_factor(left);
  if (!dot->takes_bytes)
    return pt_factor_in(left, PT_I16);
  pt_factor in_bytes =
      pt_factor_in(left, !dot->is_signed && pt_range_fits(left->range, PT_U8) ? PT_U8 : PT_I8);
  return in_bytes.zero > INT8_MIN && in_bytes.zero <= -INT8_MIN ? in_bytes : (pt_factor){0};
}

static void choose_form(pt_matmul_block *block, in_place_block *detail, const pt_dot_unit *dot) {
  const pt_matmul_layer *layer = block->layer;
  int lanes = detail->finisher.lanes;
  block->right = pt_stored_factor(layer->product.right);
  bool along_depth = pt_is_dense_along(block->right.value, PT_SLOT_DEPTH);
  bool can_transpose =
      dot && dot->transpose && pt_is_dense_along(block->right.value, layer->product.column_axis);
  if ((along_depth || can_transpose) && suits_dot(layer, dot, block->right.value->type) &&
      left_factor(layer, dot).value) {
    detail->dot = dot;
    detail->transposes = !along_depth;
    if (block->right.value->type == PT_U8 && dot->takes_bytes)
      block->right = pt_factor_in(layer->product.right, PT_I8);
    else if (block->right.value->type == PT_U8)
      block->right.value = pt_cast(PT_I16, block->right.value);
  }
  block->left = left_factor(layer, detail->dot);
  detail->depth_lanes = 1;
  detail->column_lanes = 1;
  if (detail->dot || (along_depth && lanes > 1 && layer->product.depth >= lanes)) {
    detail->depth_lanes = detail->dot ? detail->dot->depth : lanes;
    block->columns = (int)pt_clamp64(lanes, DOT_COLUMNS, MOST_REGISTERS);
    return;
  }
  pt_register_block registers = pt_register_block_of(detail->finisher.traits, layer->twin);
  int count = MOST_REGISTERS;
  while (count > 1 && (count > registers.pixels * registers.vectors ||
                       (int64_t)count / 2 * lanes >= layer->columns))
    count /= 2;
  detail->column_lanes = lanes;
  block->columns = count * lanes;
}

static void estimate(pt_matmul_block *block, const in_place_block *detail) {
  const pt_matmul_layer *layer = block->layer;
  int registers = block->columns / detail->column_lanes;
  double each = pt_rule_cycles(&layer->machine->target, block->right.value) - PT_LOOP_CYCLES;
  if (detail->dot)
    each += detail->dot->cycles - 2 + (block->left.zero && !detail->dot->widen ? 1 : 0) +
            (detail->transposes ? TRANSPOSE_CYCLES : 0);
  else if (detail->column_lanes > 1 &&
           !pt_is_dense_along(block->right.value, layer->product.column_axis))
    each *= detail->column_lanes;
  if (layer->product.sum->type == PT_I64)
    each++;
  double terms = (double)(layer->product.runs * layer->product.depth);
  double rounds = terms / detail->depth_lanes;
  block->panel_cycles =
      PANEL_CYCLES + rounds * (1 + registers * each + (double)LOOP_CYCLES / detail->unroll) +
      detail->finisher.cycles * (double)pt_ceil_div64(block->columns, detail->finisher.lanes);
  if (detail->depth_lanes > 1 && !detail->dot)
    block->panel_cycles += block->columns * detail->depth_lanes;
  if (block->prepare)
    block->prepare_cycles = ROW_TERM_CYCLES + terms * LOOP_CYCLES / detail->finisher.lanes;
}

pt_kernel *pt_matmul_in_place(const pt_matmul_layer *layer, const pt_dot_unit *dot,
                              const pt_matmul_finisher *finisher) {
  pt_context *ctx = layer->rule->graph->ctx;
  in_place_block *detail = PT_NEW(ctx, in_place_block);
  detail->finisher = *finisher;
  pt_matmul_block block = {.layer = layer, .rows = 1, .step = 1, .emit = emit, .detail = detail};
  choose_form(&block, detail, dot);
  block.name = pt_format(ctx, "matmul 1x%d in place", block.columns);
  int registers = block.columns / detail->column_lanes;
  detail->unroll = layer->machine->optimization == PT_OPTIMIZE_SIZE
                       ? 1
                       : (int)pt_min64(UNROLLED_PRODUCTS / registers, MOST_REGISTERS);
  if (detail->transposes)
    detail->unroll = (int)pt_min64(detail->unroll, TRANSPOSED_ROUNDS);
  block.term_step = detail->unroll * detail->depth_lanes;
  if (block.right.zero) {
    block.prepare = pt_store_row_terms;
    block.scratch_bytes = pt_type_bytes(layer->product.sum->type);
  }
  estimate(&block, detail);
  return pt_matmul_kernel(&block);
}
