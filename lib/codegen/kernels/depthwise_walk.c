/* The loops round a depthwise block: images, tiles and panels, and the staging of each tile. */
#include "codegen/kernels/depthwise_walk.h"

#include "codegen/kernels/finish.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "support/arithmetic.h"

static void emit_steps(const pt_depthwise_walk *walk, pt_depthwise_call call, LLVMValueRef column,
                       LLVMValueRef steps, int pixels) {
  pt_builder *b = call.frame->b;
  LLVMValueRef any = pt_build_less(b, pt_i32(b, 0), steps);
  if (LLVMIsNull(any))
    return;
  call.column = column;
  call.steps = steps;
  call.pixels = pixels;
  int axis = pt_pixel_axis(&walk->layer.block);
  call.position[axis] = pt_build_add(b, call.position[axis], column);
  call.output = pt_build_step(b, call.output, column, call.output_pixel_bytes);
  pt_branch branch = pt_if(b, any);
  walk->layer.block.emit(&call);
  pt_end_if(b, &branch);
}

static void emit_columns(const pt_depthwise_walk *walk, const pt_depthwise_call *call,
                         LLVMValueRef columns) {
  pt_builder *b = call->frame->b;
  int pixels = walk->layer.block.pixels;
  int rest = (int)(walk->layer.filters.node->output->shape.dims[pt_pixel_axis(&walk->layer.block)] %
                   pixels);
  LLVMValueRef steps = pt_build_quotient(b, columns, pixels);
  LLVMValueRef whole = pt_build_affine(b, steps, pixels, 0);
  emit_steps(walk, *call, pt_i32(b, 0), steps, pixels);
  if (rest != 0)
    emit_steps(walk, *call, whole,
               LLVMBuildZExt(b->ir, pt_build_less(b, whole, columns), b->i32, ""), rest);
}

static void multiply_then_finish(const pt_depthwise_walk *walk, const pt_depthwise_call *call,
                                 LLVMValueRef columns) {
  const pt_frame *frame = call->frame;
  pt_builder *b = frame->b;
  pt_depthwise_call bare = *call;
  bare.output = pt_build_past(b, frame->scratch, walk->sums_offset);
  bare.output_pixel_bytes = call->channels * PT_WORD_BYTES;
  bare.output_row_bytes = walk->layer.columns * bare.output_pixel_bytes;
  bare.output_alignment = PT_ALIGNMENT;
  emit_columns(walk, &bare, columns);

  LLVMValueRef count =
      pt_build_min(b, pt_build_sub(b, frame->end[3], call->position[3]), pt_i32(b, call->channels));
  pt_loop y = pt_loop_begin(b, "finish_row", pt_i32(b, 0), call->rows, 1);
  pt_loop x = pt_loop_begin(b, "finish_column", pt_i32(b, 0), columns, 1);
  LLVMValueRef position[] = {call->position[0], pt_build_add(b, call->position[1], y.index),
                             pt_build_add(b, call->position[2], x.index), call->position[3]};
  LLVMValueRef sums = pt_build_step(b, bare.output, y.index, bare.output_row_bytes);
  pt_finish_sums(frame, walk->layer.block.rule,
                 pt_build_step(b, sums, x.index, bare.output_pixel_bytes), count, position,
                 pt_buffer_address(b, &frame->operands[PT_OPERAND_OUTPUT], position),
                 walk->panel_step == 1);
  pt_loop_end(b, &x);
  pt_loop_end(b, &y);
}

/* The last panel is staged whole too: what lies behind its channels is never stored. */
static void provide_tile(const pt_depthwise_walk *walk, pt_depthwise_call *call,
                         LLVMValueRef columns) {
  const pt_depthwise_layer *layer = &walk->layer;
  const pt_depthwise_block *block = &layer->block;
  const pt_node *node = layer->filters.node;
  const pt_conv *conv = &node->conv;
  pt_builder *b = call->frame->b;
  int64_t pixel_bytes = pt_staged_channels(layer) * pt_type_bytes(block->element);
  pt_window_copy copy = {
      .position = {call->position[0],
                   pt_build_affine(b, call->position[1], conv->stride[0], -conv->pad[0]),
                   pt_build_affine(b, call->position[2], conv->stride[1], -conv->pad[1]),
                   pt_build_quotient(b, call->position[3], pt_group_filters(&layer->filters))},
      .rows = pt_build_affine(b, call->rows, conv->stride[0], pt_input_span(node, 0, 0)),
      .columns = pt_build_affine(b, columns, conv->stride[1], pt_input_span(node, 1, 0)),
      .channels = pt_staged_channels(layer),
      .channel_step = pt_staged_channels(layer),
      .spacing = {1, 1},
      .target = call->tile,
      .element = block->element,
      .row_bytes = layer->input_columns * pixel_bytes,
      .pixel_bytes = pixel_bytes,
      .alignment = PT_ALIGNMENT};
  if (block->is_direct) {
    const pt_buffer *input = &call->frame->operands[PT_OPERAND_INPUT];
    call->tile = pt_buffer_address(b, input, copy.position);
    call->tile_row_bytes = input->layout.strides[1];
    call->tile_pixel_bytes = input->layout.strides[2];
    return;
  }
  call->tile_row_bytes = copy.row_bytes;
  call->tile_pixel_bytes = copy.pixel_bytes;
  if (block->stage)
    block->stage(call->frame, layer, &copy);
  else
    pt_stage_window(call->frame, &copy);
}

static void emit_tile(const pt_depthwise_walk *walk, pt_depthwise_call call, LLVMValueRef columns) {
  pt_builder *b = call.frame->b;
  int64_t count = walk->layer.filters.count;
  int tail = (int)(count % call.channels);
  provide_tile(walk, &call, columns);
  if (walk->layer.block.is_vertical) {
    columns = call.rows;
    call.rows = pt_i32(b, 1);
    call.output_pixel_bytes = call.output_row_bytes;
  }
  if (walk->layer.block.stores_sums) {
    multiply_then_finish(walk, &call, columns);
  } else if (tail == 0 || tail == count) {
    call.channels = (int)pt_min64(call.channels, count);
    emit_columns(walk, &call, columns);
  } else {
    pt_branch whole = pt_if(b, pt_build_less(b, call.position[3], pt_i32(b, count - tail)));
    emit_columns(walk, &call, columns);
    pt_else(b, &whole);
    call.channels = tail;
    emit_columns(walk, &call, columns);
    pt_end_if(b, &whole);
  }
}

/* How much of a loop's step is left before its end. */
static LLVMValueRef step_length(pt_builder *b, const pt_loop *loop, LLVMValueRef begin) {
  LLVMValueRef length = pt_build_sub(b, loop->end, begin), step = pt_i32(b, loop->step);
  if (LLVMIsConstant(length) && LLVMConstIntGetSExtValue(length) % loop->step == 0)
    return step;
  return pt_build_min(b, pt_build_sub(b, loop->end, loop->index), step);
}

static void share_columns(pt_builder *b, LLVMValueRef *begin, LLVMValueRef *end, int pixels,
                          LLVMValueRef core, int cores) {
  if (cores == 1)
    return;
  LLVMValueRef first = pt_build_quotient(b, *begin, pixels);
  LLVMValueRef after = pt_build_ceil_quotient(b, *end, pixels);
  pt_build_share(b, &first, &after, core, cores);
  *begin = pt_build_affine(b, first, pixels, 0);
  *end = pt_build_min(b, pt_build_affine(b, after, pixels, 0), *end);
}

void pt_emit_depthwise_walk(pt_frame *frame) {
  pt_builder *b = frame->b;
  const pt_depthwise_walk *walk = frame->kernel->detail;
  const pt_depthwise_layer *layer = &walk->layer;
  const pt_buffer *output = &frame->operands[PT_OPERAND_OUTPUT];
  int channels = layer->block.channels;
  int64_t step = channels * walk->panel_step;
  pt_boxes boxes = pt_all_boxes(layer->filters.node, frame->extents);
  pt_depthwise_sharing cores = pt_share_depthwise(walk, &boxes);
  LLVMValueRef core = frame->core, first_row = frame->begin[1], end_row = frame->end[1];
  LLVMValueRef first_column = frame->begin[2], end_column = frame->end[2];
  LLVMValueRef first = pt_build_quotient(b, frame->begin[3], step);
  LLVMValueRef end = pt_build_ceil_quotient(b, frame->end[3], step);
  pt_build_share(b, &first, &end, pt_build_digit(b, &core, cores.channels), cores.channels);
  share_columns(b, &first_column, &end_column, layer->block.pixels,
                pt_build_digit(b, &core, cores.columns), cores.columns);
  pt_build_share(b, &first_row, &end_row, core, cores.rows);
  end = pt_build_min(b, pt_build_affine(b, end, walk->panel_step, 0),
                     pt_i32(b, pt_ceil_div64(layer->filters.count, channels)));

  pt_loop image = pt_loop_begin(b, "image", frame->begin[0], frame->end[0], 1);
  pt_loop y = pt_loop_begin(b, "tile_row", first_row, end_row, layer->rows);
  pt_loop x = pt_loop_begin(b, "tile_column", first_column, end_column, layer->columns);
  pt_loop panel = pt_loop_begin(b, "panel", pt_build_affine(b, first, walk->panel_step, 0), end, 1);
  pt_depthwise_call call = {
      .frame = frame,
      .layer = layer,
      .rows = step_length(b, &y, first_row),
      .channels = channels,
      .tile = frame->scratch,
      .panel_data = pt_buffer_address(b, &frame->operands[PT_OPERAND_PANELS],
                                      (LLVMValueRef[]){panel.index, NULL}),
      .output_row_bytes = output->layout.strides[1],
      .output_pixel_bytes = output->layout.strides[2],
      .output_alignment = pt_pixel_alignment(output, channels),
      .position = {image.index, y.index, x.index, pt_build_affine(b, panel.index, channels, 0)}};
  call.output = pt_buffer_address(b, output, call.position);
  emit_tile(walk, call, step_length(b, &x, first_column));
  pt_loop_end(b, &panel);
  pt_loop_end(b, &x);
  pt_loop_end(b, &y);
  pt_loop_end(b, &image);
}
