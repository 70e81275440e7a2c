/* The rows of the left factor: staging them, and the terms that the zero points give them. */
#include "codegen/kernels/matmul/walk.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "codegen/memory.h"
#include "support/arithmetic.h"

enum { STAGED_TOGETHER = 4 /* scalars or words, in one round of the loop */ };

static int fewer_lanes(int lanes) { return lanes > PT_FEWEST_LANES ? lanes / 2 : 1; }

static LLVMValueRef row_term(const pt_matmul_call *call, LLVMValueRef row) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const pt_matrix_product *product = &block->layer->product;
  pt_type type = block->left.value->type;
  LLVMTypeRef sum_type = pt_llvm_type(b, product->sum->type, 1);
  int size = pt_type_bytes(type);
  pt_local total = pt_local_create(b, LLVMConstNull(sum_type));
  pt_loop run = pt_loop_begin(b, "run", pt_i32(b, 0), pt_i32(b, product->runs), 1);
  row = pt_build_step(b, row, run.index, pt_matmul_steps(block) * block->step * size);
  int lanes = block->layer->has_vectors ? b->machine->target.vector_bytes / size : 1;
  /* Where registers form groups, the sums would need a larger one than the elements. */
  if (lanes > 1 && b->machine->target.vector_register_bits > 0)
    lanes = b->machine->target.vector_bytes / PT_WORD_BYTES;
  if (call->frame->terms)
    lanes = (int)pt_gcd64(lanes, call->frame->term_step);
  for (int64_t done = 0; done < product->depth; lanes = fewer_lanes(lanes)) {
    int64_t end = product->depth - (product->depth - done) % lanes;
    pt_loop part =
        pt_loop_begin(b, "row_sum", pt_i32(b, done), pt_end_of_terms(call->frame, end), lanes);
    LLVMValueRef x = pt_build_load(b, pt_llvm_type(b, type, lanes),
                                   pt_build_step(b, row, part.index, size), size);
    x = pt_build_total(b, pt_build_widen(b, x, type, product->sum->type, lanes));
    pt_local_set(b, total, LLVMBuildAdd(b->ir, pt_local_get(b, total), x, ""));
    pt_loop_end(b, &part);
    done = end;
  }
  pt_loop_end(b, &run);
  return LLVMBuildMul(b->ir, pt_local_get(b, total),
                      LLVMConstInt(sum_type, (uint64_t)-block->right.zero, true), "");
}

LLVMValueRef pt_zeros_term(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  const pt_matrix_product *product = &block->layer->product;
  LLVMValueRef terms = LLVMBuildSExtOrBitCast(b->ir, pt_end_of_terms(call->frame, product->depth),
                                              pt_llvm_type(b, product->sum->type, 1), "");
  int64_t each = product->runs * block->left.zero * block->right.zero;
  return LLVMBuildMul(b->ir, terms, pt_build_like(terms, each), "");
}

void pt_store_row_terms(const pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  int size = pt_type_bytes(call->block->layer->product.sum->type);
  pt_loop row = pt_loop_begin(b, "row", pt_i32(b, 0), pt_i32(b, call->rows), 1);
  pt_build_store(b, row_term(call, pt_build_step(b, call->left, row.index, call->left_row_bytes)),
                 pt_build_step(b, call->scratch, row.index, size), PT_ALIGNMENT);
  pt_loop_end(b, &row);
}

/* These elements of the point's run, `count` times `lanes` in a round. */
static void stage_elements(const pt_matmul_call *call, pt_point point, LLVMValueRef target,
                           pt_interval elements, int lanes, int count) {
  pt_builder *b = call->frame->b;
  pt_expr *value = call->block->left.value;
  int size = pt_type_bytes(value->type);
  if (elements.begin == elements.end)
    return;
  pt_loop loop = pt_loop_begin(b, "stage", pt_i32(b, elements.begin),
                               pt_end_of_terms(call->frame, elements.end), (int64_t)lanes * count);
  point.lanes = lanes;
  point.lane_slot = PT_SLOT_DEPTH;
  for (int i = 0; i < count; i++) {
    LLVMValueRef index = pt_build_affine(b, loop.index, 1, (int64_t)i * lanes);
    point.variables[PT_SLOT_DEPTH] = index;
    pt_build_store(b, pt_emit_rule(call->frame, value, &point),
                   pt_build_step(b, target, index, size), size);
  }
  pt_loop_end(b, &loop);
}

/* The first `count` elements of the point's run, in rounds of `words`. */
static void copy_words(const pt_matmul_call *call, const pt_matmul_walk *walk, pt_point point,
                       LLVMValueRef target, int64_t count, int words) {
  pt_builder *b = call->frame->b;
  pt_expr *value = call->block->left.value, *load = pt_without_padding(value);
  int lanes = walk->staging_lanes, size = pt_type_bytes(value->type);
  point.variables[PT_SLOT_DEPTH] = pt_i32(b, 0);
  LLVMValueRef source = pt_load_address(call->frame, load, point);
  LLVMValueRef end = pt_end_of_terms(call->frame, count);
  pt_branch inside =
      pt_if(b, load == value ? LLVMConstAllOnes(b->i1)
                             : pt_emit_rule(call->frame, value->operands[0], &point));
  pt_loop copy = pt_loop_begin(b, "copy", pt_i32(b, 0), end, (int64_t)words * lanes);
  for (int i = 0; i < words; i++) {
    LLVMValueRef index = pt_build_affine(b, copy.index, 1, (int64_t)i * lanes);
    pt_build_store(b, pt_build_load(b, b->i32, pt_build_step(b, source, index, size), size),
                   pt_build_step(b, target, index, size), size);
  }
  pt_loop_end(b, &copy);
  if (load != value) {
    pt_else(b, &inside);
    LLVMValueRef padding =
        pt_splat(b, pt_emit_rule(call->frame, value->operands[2], &point), lanes);
    pt_loop fill = pt_loop_begin(b, "fill", pt_i32(b, 0), end, lanes);
    pt_build_store(b, LLVMBuildBitCast(b->ir, padding, b->i32, ""),
                   pt_build_step(b, target, fill.index, size), size);
    pt_loop_end(b, &fill);
  }
  pt_end_if(b, &inside);
}

static void stage_rows(const pt_matmul_walk *walk, pt_matmul_call *call) {
  pt_builder *b = call->frame->b;
  const pt_matmul_block *block = call->block;
  int64_t depth = block->layer->product.depth;
  int lanes = walk->staging_lanes;
  int count = lanes == 1 && b->machine->optimization == PT_OPTIMIZE_SPEED ? STAGED_TOGETHER : 1;
  if (walk->copies_words && b->machine->optimization == PT_OPTIMIZE_SPEED)
    count = (int)pt_gcd64(depth / lanes, STAGED_TOGETHER);
  int64_t whole = depth - depth % ((int64_t)lanes * count);
  call->left = pt_build_past(b, call->frame->scratch, walk->staged_offset);
  call->left_row_bytes = walk->staged_row_bytes;
  pt_loop row = pt_loop_begin(b, "row", pt_i32(b, 0), pt_i32(b, call->rows), 1);
  pt_loop run = pt_loop_begin(b, "run", pt_i32(b, 0), pt_i32(b, block->layer->product.runs), 1);
  pt_point point = pt_matmul_point(call, row.index, NULL);
  point.variables[PT_SLOT_RUN] = run.index;
  LLVMValueRef target =
      pt_build_step(b, pt_build_step(b, call->left, row.index, call->left_row_bytes), run.index,
                    pt_matmul_steps(block) * block->step * pt_type_bytes(block->left.value->type));
  if (walk->copies_words)
    copy_words(call, walk, point, target, whole, count);
  else
    stage_elements(call, point, target, (pt_interval){0, whole}, lanes, count);
  for (int64_t done = whole; done < depth; done = whole) {
    lanes = fewer_lanes(lanes);
    whole = depth - (depth - done) % lanes;
    stage_elements(call, point, target, (pt_interval){done, whole}, lanes, 1);
  }
  pt_loop_end(b, &run);
  pt_loop_end(b, &row);
}

static void find_rows(pt_matmul_call *call) {
  const pt_expr *load = call->block->left.value;
  call->left = pt_factor_address(call, load);
  if (call->block->rows > 1)
    pt_byte_step(pt_frame_buffer(call->frame, load->tensor), pt_load_index(load),
                 call->block->layer->product.row_axis, &call->left_row_bytes);
}

void pt_provide_left_rows(const pt_matmul_walk *walk, pt_matmul_call *call) {
  if (walk->stages_left)
    stage_rows(walk, call);
  else
    find_rows(call);
}
