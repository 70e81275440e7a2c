#include "codegen/kernels/conv/feed.h"

#include "codegen/kernels/finish.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/kernels/stage/stage.h"
#include "support/arithmetic.h"

static void output_position(const pt_conv_walker *w, LLVMValueRef pixel, LLVMValueRef *position) {
  position[0] = w->image;
  position[1] = w->row;
  position[2] = w->frame->begin[2];
  position[3] = w->first_channel;
  position[w->along] = pt_build_add(w->b, position[w->along], pixel);
}

/* The window of `pixels` outputs from `position` on, and its place in scratch. */
static pt_window_copy window_at(const pt_conv_walker *w, const LLVMValueRef *position, int pixels) {
  pt_builder *b = w->b;
  const pt_conv *conv = &w->node->conv;
  const pt_filters *filters = &w->layer->filters;
  pt_type element = w->layer->block.element;
  bool is_row = w->layer->feed == PT_FEED_WINDOW;
  return (pt_window_copy){
      .position = {w->image, pt_build_affine(b, position[1], conv->stride[0], -conv->pad[0]),
                   pt_build_affine(b, position[2], conv->stride[1], -conv->pad[1]), w->first_input},
      .rows = pt_i32(b, filters->height),
      .columns = pt_i32(b, (pixels - 1) * conv->stride[1] + filters->width),
      .channels = filters->depth,
      .channel_step = conv->groups > 1 ? filters->depth : 0,
      .spacing = {conv->dilation[0], is_row ? 1 : conv->dilation[1]},
      .target = pt_build_past(b, w->frame->scratch, w->walk->staged_offset),
      .element = element,
      .row_bytes = w->walk->staged_row_bytes,
      .pixel_bytes = filters->depth * pt_type_bytes(element),
      .alignment = PT_ALIGNMENT};
}

static void finish_pixels(const pt_conv_walker *w, const pt_conv_call *call, LLVMValueRef sums,
                          int64_t sums_bytes, LLVMValueRef first, LLVMValueRef count) {
  pt_builder *b = w->b;
  pt_loop pixel = pt_loop_begin(b, "pixel", pt_i32(b, 0), pt_i32(b, call->pixels), 1);
  LLVMValueRef position[] = {call->position[0], call->position[1], call->position[2],
                             pt_build_add(b, call->position[3], first)};
  position[w->along] = pt_build_add(b, position[w->along], pixel.index);
  pt_finish_sums(w->frame, w->layer->block.rule, pt_build_step(b, sums, pixel.index, sums_bytes),
                 count, position, pt_buffer_address(b, w->output, position),
                 w->node->conv.groups == 1 && w->walk->panel_step == 1);
  pt_loop_end(b, &pixel);
}

static void multiply_then_finish(const pt_conv_walker *w, const pt_conv_call *call) {
  pt_builder *b = w->b;
  int channels = w->layer->block.channels;
  int64_t most = w->walk->sums_panels;
  LLVMValueRef tail = LLVMBuildZExt(b->ir, w->has_tail, b->i32, "");
  LLVMValueRef panels = pt_build_add(b, w->panels, tail);
  LLVMValueRef count =
      pt_build_add(b, pt_build_affine(b, w->panels, channels, 0),
                   pt_build_affine(b, tail, w->walk->group_channels % channels, 0));
  pt_loop panel = pt_loop_begin(b, "panels", pt_i32(b, 0), panels, most);
  pt_conv_call bare = *call;
  if (w->walk->group_channels < channels)
    bare.channels = (int)w->walk->group_channels;
  bare.panels = pt_build_min(b, pt_build_sub(b, panels, panel.index), pt_i32(b, most));
  bare.panel_data = pt_build_step(b, w->panel_data, panel.index, w->layer->needs.panel_bytes);
  bare.output = pt_build_past(b, w->frame->scratch, w->walk->sums_offset);
  bare.output_pixel_bytes = most * channels * pt_type_bytes(w->node->conv.sum->type);
  bare.output_alignment = PT_ALIGNMENT;
  w->layer->block.emit(&bare);
  LLVMValueRef first = pt_build_affine(b, panel.index, channels, 0);
  finish_pixels(w, call, bare.output, bare.output_pixel_bytes, first,
                pt_build_min(b, pt_build_sub(b, count, first), pt_i32(b, most * channels)));
  pt_loop_end(b, &panel);
}

static void emit_if(const pt_conv_walker *w, LLVMValueRef condition, const pt_conv_call *call) {
  if (LLVMIsNull(condition))
    return;
  pt_branch branch = pt_if(w->b, condition);
  w->layer->block.emit(call);
  pt_end_if(w->b, &branch);
}

static void multiply(const pt_conv_walker *w, pt_conv_call call) {
  pt_builder *b = w->b;
  const pt_conv_block *block = &w->layer->block;
  if (block->stores_sums) {
    multiply_then_finish(w, &call);
    return;
  }
  int tail = (int)(w->walk->group_channels % block->channels);
  if (w->walk->group_channels >= block->channels)
    emit_if(w, tail ? pt_build_less(b, pt_i32(b, 0), w->panels) : LLVMConstAllOnes(b->i1), &call);
  if (tail == 0)
    return;
  call.panel_data = pt_build_step(b, call.panel_data, w->panels, w->layer->needs.panel_bytes);
  call.position[3] =
      pt_build_add(b, call.position[3], pt_build_affine(b, w->panels, block->channels, 0));
  call.output = pt_buffer_address(b, w->output, call.position);
  call.panels = pt_i32(b, 1);
  call.channels = tail;
  emit_if(w, w->has_tail, &call);
}

/* Does all that depends on where the pixels lie. */
static void consume(const pt_conv_walker *w, pt_conv_call call, LLVMValueRef input,
                    int64_t pixel_bytes, int64_t run_bytes) {
  call.input = input;
  call.pixel_bytes = pixel_bytes;
  call.run_bytes = run_bytes;
  if (w->layer->block.prepare)
    w->layer->block.prepare(&call);
  else
    multiply(w, call);
}

static void consume_input(const pt_conv_walker *w, const pt_conv_call *call,
                          const pt_window_copy *window) {
  const pt_conv *conv = &w->node->conv;
  const int64_t *strides = w->input->layout.strides;
  consume(w, *call, pt_buffer_address(w->b, w->input, window->position),
          strides[w->along] * conv->stride[w->along - 1], strides[1] * conv->dilation[0]);
}

static void consume_staged(const pt_conv_walker *w, const pt_conv_call *call,
                           const pt_window_copy *window) {
  consume(w, *call, window->target, w->walk->staged_pixel_bytes, w->walk->staged_row_bytes);
}

/* Behind the pointers. */
static LLVMValueRef padded_run(const pt_conv_walker *w) {
  int64_t offset = w->walk->staged_offset + (w->layer->runs + 1) * w->walk->staged_row_bytes;
  return pt_build_past(w->b, w->frame->scratch, offset);
}

static void gather_patches(const pt_conv_walker *w, LLVMValueRef first, int pixels) {
  pt_builder *b = w->b;
  pt_loop patch = pt_loop_begin(b, "patch", pt_i32(b, 0), pt_i32(b, pixels), 1);
  LLVMValueRef position[4];
  output_position(w, pt_build_add(b, first, patch.index), position);
  if (w->wraps && w->along == 2) {
    int64_t columns = w->frame->extents[2];
    LLVMValueRef rows = pt_build_quotient(b, position[2], columns);
    position[1] = pt_build_add(b, position[1], rows);
    position[2] = pt_build_sub(b, position[2], pt_build_affine(b, rows, columns, 0));
  }
  pt_window_copy window = window_at(w, position, 1);
  window.target = pt_build_step(b, window.target, patch.index, w->walk->staged_pixel_bytes);
  if (w->layer->feed == PT_FEED_POINTERS)
    pt_stage_pointers(w->frame, &window, padded_run(w));
  else
    pt_stage_window(w->frame, &window);
  pt_loop_end(b, &patch);
}

static void feed_window(const pt_conv_walker *w, const pt_conv_call *call,
                        const pt_window_copy *window) {
  pt_builder *b = w->b;
  LLVMValueRef inside = pt_window_is_inside(w->frame, window);
  bool is_known = LLVMIsConstant(inside);
  /* Two places to read from are two copies of the block. */
  bool saves_code = b->machine->optimization == PT_OPTIMIZE_SIZE && !w->layer->block.prepare;
  bool always_stages = is_known ? LLVMIsNull(inside) : saves_code;
  if (!w->reads_input || always_stages) {
    pt_stage_window(w->frame, window);
    consume_staged(w, call, window);
  } else if (is_known) {
    consume_input(w, call, window);
  } else {
    pt_branch branch = pt_if(b, inside);
    consume_input(w, call, window);
    pt_else(b, &branch);
    pt_stage_border(w->frame, window);
    consume_staged(w, call, window);
    pt_end_if(b, &branch);
  }
}

void pt_feed_block(const pt_conv_walker *w, LLVMValueRef first, int pixels) {
  const pt_conv_block *block = &w->layer->block;
  int64_t channel_step = w->node->conv.groups > 1
                             ? pt_gcd64(block->channels, w->walk->group_channels)
                             : block->channels;
  pt_conv_call call = {.frame = w->frame,
                       .layer = w->layer,
                       .pixels = pixels,
                       .panels = w->panels,
                       .panel_data = w->panel_data,
                       .channels = block->channels,
                       .output_pixel_bytes = w->output->layout.strides[w->along],
                       .output_alignment = pt_pixel_alignment(w->output, channel_step),
                       .scratch = w->frame->scratch};
  output_position(w, first, call.position);
  call.output = pt_buffer_address(w->b, w->output, call.position);
  pt_window_copy window = window_at(w, call.position, pixels);
  if (w->layer->feed == PT_FEED_WINDOW) {
    feed_window(w, &call, &window);
  } else if (w->reads_input) {
    consume_input(w, &call, &window);
  } else {
    gather_patches(w, first, pixels);
    consume_staged(w, &call, &window);
  }
  if (block->prepare)
    multiply(w, call);
}

void pt_prepare_feed(const pt_conv_walker *w) {
  if (w->layer->feed == PT_FEED_POINTERS)
    pt_stage_padding(w->frame, padded_run(w), w->layer->block.element, w->layer->run_length);
}
