/* Direct sums, for the rare tile that meets an infinity, a NaN or an overflow. The taps come back
 * from the transformed weights u: along each axis they are u0, u1 - u2 and u3. */
#include "codegen/kernels/winograd/layer.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"

enum { OUTPUTS = PT_TILE_SIDE * PT_TILE_SIDE, TAPS = 3, EXPONENT_BITS = 0x7F800000 };

/* By its bits, which needs no FPU. */
static LLVMValueRef is_nonfinite(pt_builder *b, LLVMValueRef value, int lanes) {
  LLVMValueRef bits = LLVMBuildBitCast(b->ir, value, pt_llvm_type(b, PT_I32, lanes), "");
  LLVMValueRef mask = pt_build_like(bits, EXPONENT_BITS);
  return LLVMBuildICmp(b->ir, LLVMIntEQ, LLVMBuildAnd(b->ir, bits, mask, ""), mask, "");
}

static LLVMValueRef in_any_lane(pt_builder *b, LLVMValueRef conditions, int lanes) {
  LLVMTypeRef type = LLVMTypeOf(conditions);
  if (lanes == 1)
    return conditions;
  return pt_build_intrinsic(b, "llvm.vector.reduce.or", &type, 1, &conditions, 1);
}

static LLVMValueRef less_if_middle(pt_builder *b, LLVMValueRef tap, LLVMValueRef x,
                                   LLVMValueRef y) {
  return LLVMBuildSelect(b->ir, LLVMBuildICmp(b->ir, LLVMIntEQ, tap, pt_i32(b, 1), ""),
                         LLVMBuildFSub(b->ir, x, y, ""), x, "");
}

static LLVMValueRef recover_tap(const pt_frame *frame, LLVMValueRef weights, LLVMValueRef y,
                                LLVMValueRef x) {
  pt_builder *b = frame->b;
  const pt_winograd_layer *layer = frame->kernel->detail;
  LLVMValueRef rows[] = {pt_build_add(b, y, pt_build_quotient(b, y, 2)), pt_i32(b, 2)};
  LLVMValueRef columns[] = {pt_build_add(b, x, pt_build_quotient(b, x, 2)), pt_i32(b, 2)};
  LLVMValueRef by_row[2];
  for (int i = 0; i < 2; i++) {
    LLVMValueRef row = pt_build_step(b, weights, rows[i], PT_WINDOW_SIDE * layer->position_bytes);
    LLVMValueRef u[2];
    for (int k = 0; k < 2; k++)
      u[k] = pt_build_load(b, pt_llvm_type(b, PT_F32, layer->output_lanes),
                           pt_build_step(b, row, columns[k], layer->position_bytes), PT_ALIGNMENT);
    by_row[i] = less_if_middle(b, x, u[0], u[1]);
  }
  return less_if_middle(b, y, by_row[0], by_row[1]);
}

/* Of the staged window, for output number `output` of the tile. */
static LLVMValueRef direct_sum(const pt_frame *frame, LLVMValueRef weights, LLVMValueRef output) {
  pt_builder *b = frame->b;
  const pt_winograd_layer *layer = frame->kernel->detail;
  int lanes = layer->output_lanes;
  LLVMValueRef top = output, left = pt_build_digit(b, &top, PT_TILE_SIDE);
  pt_local sum = pt_local_create(b, pt_build_empty_sum(b, PT_F32, lanes));
  pt_loop y = pt_loop_begin(b, "tap_row", pt_i32(b, 0), pt_i32(b, TAPS), 1);
  pt_loop x = pt_loop_begin(b, "tap", pt_i32(b, 0), pt_i32(b, TAPS), 1);
  pt_loop channel = pt_loop_begin(b, "term", pt_i32(b, 0), pt_i32(b, layer->filters.depth), 1);
  LLVMValueRef pixel =
      pt_build_add(b, pt_build_affine(b, pt_build_add(b, top, y.index), PT_WINDOW_SIDE, 0),
                   pt_build_add(b, left, x.index));
  LLVMValueRef input = pt_build_step(b, pt_build_past(b, frame->scratch, layer->staged_offset),
                                     pixel, layer->staged_pixel_bytes);
  input =
      pt_build_load(b, b->f32, pt_build_step(b, input, channel.index, sizeof(float)), PT_ALIGNMENT);
  int64_t step_bytes = layer->position_bytes / layer->elements;
  LLVMValueRef tap =
      recover_tap(frame, pt_build_step(b, weights, channel.index, step_bytes), y.index, x.index);
  pt_local_set(b, sum,
               pt_build_multiply_add(b, layer->block.traits, PT_F32, pt_local_get(b, sum), tap,
                                     pt_splat(b, input, lanes)));
  pt_loop_end(b, &channel);
  pt_loop_end(b, &x);
  pt_loop_end(b, &y);
  return pt_local_get(b, sum);
}

void pt_mend_nonfinite_sums(const pt_frame *frame, const LLVMValueRef *position,
                            LLVMValueRef weights, LLVMValueRef *sums) {
  pt_builder *b = frame->b;
  const pt_winograd_layer *layer = frame->kernel->detail;
  int lanes = layer->output_lanes;
  pt_local mended[OUTPUTS];
  LLVMValueRef total = sums[0];
  for (int i = 0; i < OUTPUTS; i++) {
    mended[i] = pt_local_create(b, sums[i]);
    /* Outside the box, a sum is of whatever the scratch held. */
    if (i > 0)
      total = LLVMBuildSelect(b->ir, pt_tile_has_output(frame, position, i),
                              LLVMBuildFAdd(b->ir, total, sums[i], ""), total, "");
  }
  pt_branch rare = pt_if(b, in_any_lane(b, is_nonfinite(b, total, lanes), lanes));
  pt_stage_tile(frame, position);
  /* The sums go round once, so that one copy of the loops serves all four. */
  pt_loop output = pt_loop_begin(b, "mend", pt_i32(b, 0), pt_i32(b, OUTPUTS), 1);
  LLVMValueRef direct = direct_sum(frame, weights, output.index), old = pt_local_get(b, mended[0]);
  for (int i = 1; i < OUTPUTS; i++)
    pt_local_set(b, mended[i - 1], pt_local_get(b, mended[i]));
  pt_local_set(b, mended[OUTPUTS - 1],
               LLVMBuildSelect(b->ir, is_nonfinite(b, old, lanes), direct, old, ""));
  pt_loop_end(b, &output);
  pt_end_if(b, &rare);
  for (int i = 0; i < OUTPUTS; i++)
    sums[i] = pt_local_get(b, mended[i]);
}
