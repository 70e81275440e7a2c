/* The body of a Winograd kernel. It transforms the windows of a few tiles, which may run on into
 * the next row. Then, panel by panel, it multiplies them and transforms the sums into outputs.
 * Each of those loops is short, so that it runs from a small code cache. */
#include "codegen/kernels/winograd/layer.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/kernels/stage/stage.h"
#include "support/arithmetic.h"

/* A tile's place in scratch holds the address, the row and the column of its first output. */
enum { PLACE_ADDRESS = 0, PLACE_ROW = 8, PLACE_COLUMN = 12 };

typedef struct {
  pt_builder *b;
  const pt_frame *frame;
  const pt_winograd_layer *layer;
  const pt_inner_product *product;
  LLVMValueRef image;
} tile_walker;

/* A pointer whose origin LLVM does not see. It would else rebuild the pointers of a loop from one
 * counter, with offsets that no instruction reaches, in registers that the sums need. */
static LLVMValueRef opaque(pt_builder *b, LLVMValueRef pointer) {
  return pt_build_pin(b, pointer, "r");
}

static LLVMValueRef scratch_at(const tile_walker *w, int64_t offset) {
  return pt_build_past(w->b, w->frame->scratch, offset);
}

/* Only the tensor's own end can cut a tile. */
static bool cuts_tiles(const pt_frame *frame, int axis) {
  return frame->kernel->node->output->shape.dims[axis] % PT_TILE_SIDE != 0;
}

LLVMValueRef pt_tile_has_output(const pt_frame *frame, const LLVMValueRef *position, int output) {
  pt_builder *b = frame->b;
  const int shift[] = {0, output / PT_TILE_SIDE, output % PT_TILE_SIDE};
  LLVMValueRef is_inside = LLVMConstAllOnes(b->i1);
  for (int axis = 1; axis <= 2; axis++)
    if (shift[axis] && cuts_tiles(frame, axis))
      is_inside = LLVMBuildAnd(
          b->ir, is_inside,
          pt_build_less(b, pt_build_affine(b, position[axis], 1, 1), frame->end[axis]), "");
  return is_inside;
}

void pt_stage_tile(const pt_frame *frame, const LLVMValueRef *position) {
  pt_builder *b = frame->b;
  const pt_winograd_layer *layer = frame->kernel->detail;
  const pt_conv *conv = &frame->kernel->node->conv;
  LLVMValueRef sides[2];
  for (int axis = 1; axis <= 2; axis++) {
    LLVMValueRef left = pt_build_sub(b, frame->end[axis], position[axis]);
    LLVMValueRef needed = pt_build_affine(b, left, 1, PT_WINDOW_SIDE - PT_TILE_SIDE);
    LLVMValueRef whole = pt_i32(b, PT_WINDOW_SIDE);
    sides[axis - 1] = cuts_tiles(frame, axis) ? pt_build_min(b, needed, whole) : whole;
  }
  pt_stage_window(frame,
                  &(pt_window_copy){
                      .position = {position[0], pt_build_affine(b, position[1], 1, -conv->pad[0]),
                                   pt_build_affine(b, position[2], 1, -conv->pad[1]), pt_i32(b, 0)},
                      .rows = sides[0],
                      .columns = sides[1],
                      .channels = layer->filters.depth,
                      .spacing = {1, 1},
                      .target = opaque(b, pt_build_past(b, frame->scratch, layer->staged_offset)),
                      .element = layer->filters.input_type,
                      .row_bytes = PT_WINDOW_SIDE * layer->staged_pixel_bytes,
                      .pixel_bytes = layer->staged_pixel_bytes,
                      .alignment = PT_ALIGNMENT,
                      .remakes_padding = layer->block.product.lanes > 1});
}

static LLVMValueRef combine(const tile_walker *w, LLVMValueRef x, LLVMValueRef y, bool subtracts) {
  LLVMBuilderRef ir = w->b->ir;
  if (pt_is_float_winograd(w->layer))
    return subtracts ? LLVMBuildFSub(ir, x, y, "") : LLVMBuildFAdd(ir, x, y, "");
  return subtracts ? LLVMBuildSub(ir, x, y, "") : LLVMBuildAdd(ir, x, y, "");
}

/* Row `index` of B, applied to four values. */
static LLVMValueRef apply_b(const tile_walker *w, const LLVMValueRef *d, int index) {
  static const int first[] = {0, 1, 2, 1}, second[] = {2, 2, 1, 3};
  const pt_halfword_pairs *pairs = w->layer->block.pairs;
  LLVMValueRef x = d[first[index]], y = d[second[index]];
  return pairs ? pairs->combine(w->b, x, y, index != 1) : combine(w, x, y, index != 1);
}

static LLVMValueRef load_staged(const tile_walker *w, LLVMValueRef address, int half) {
  pt_builder *b = w->b;
  const pt_halfword_pairs *pairs = w->layer->block.pairs;
  pt_type type = w->layer->filters.input_type;
  if (pairs)
    return pairs->widen(b, type, pt_build_load(b, b->i32, address, PT_ALIGNMENT), half);
  LLVMValueRef value =
      pt_build_load(b, pt_llvm_type(b, type, w->layer->input_lanes), address, pt_type_bytes(type));
  return type == PT_F32 ? value : LLVMBuildIntCast2(b->ir, value, b->i32, type == PT_I8, "");
}

static void store_transformed(const tile_walker *w, LLVMValueRef value, LLVMValueRef address) {
  pt_builder *b = w->b;
  bool is_halfword = w->product->element == PT_I16 && !w->layer->block.pairs;
  if (is_halfword)
    value = LLVMBuildTrunc(b->ir, value, b->i16, "");
  pt_build_store(b, value, address, is_halfword ? 2 : 4);
}

/* One register of channels. After each row of the window, the transformed rows that it completes
 * are stored: none after the first. In this order, at most two rows and a half are held. */
static void transform_window(const tile_walker *w, LLVMValueRef source, int half,
                             LLVMValueRef target) {
  static const struct {
    int loaded_row, first_stored, last_stored;
  } order[] = {{.loaded_row = 1, .first_stored = 1, .last_stored = 0},
               {.loaded_row = 2, .first_stored = 1, .last_stored = 2},
               {.loaded_row = 0, .first_stored = 0, .last_stored = 0},
               {.loaded_row = 3, .first_stored = 3, .last_stored = 3}};
  pt_builder *b = w->b;
  LLVMValueRef columns[PT_WINDOW_SIDE][PT_WINDOW_SIDE] = {0};
  for (int i = 0; i < PT_COUNT(order); i++) {
    int row = order[i].loaded_row;
    LLVMValueRef d[PT_WINDOW_SIDE];
    for (int x = 0; x < PT_WINDOW_SIDE; x++) {
      int64_t offset = (row * PT_WINDOW_SIDE + x) * w->layer->staged_pixel_bytes;
      d[x] = load_staged(w, pt_build_past(b, source, offset), half);
    }
    for (int x = 0; x < PT_WINDOW_SIDE; x++) {
      columns[x][row] = apply_b(w, d, x);
      for (int y = order[i].first_stored; y <= order[i].last_stored; y++) {
        int64_t offset = (y * PT_WINDOW_SIDE + x) * pt_winograd_stretch_bytes(w->layer);
        store_transformed(w, apply_b(w, columns[x], y), pt_build_past(b, target, offset));
      }
    }
  }
}

static void transform_channels(const tile_walker *w, LLVMValueRef tile) {
  pt_builder *b = w->b;
  const pt_winograd_layer *layer = w->layer;
  int64_t size = pt_type_bytes(w->product->element), length = layer->stretch_elements;
  bool interleaves = layer->block.interleaves_tiles;
  int halves = layer->block.pairs ? 2 : 1;
  LLVMValueRef first =
      pt_build_step(b, w->frame->scratch, tile, interleaves ? size : length * size);
  pt_loop channel = pt_loop_begin(b, "transform", pt_i32(b, 0), pt_i32(b, layer->filters.depth),
                                  layer->block.pairs ? w->product->depth : layer->input_lanes);
  LLVMValueRef source = pt_build_step(b, scratch_at(w, layer->staged_offset), channel.index,
                                      pt_type_bytes(layer->filters.input_type));
  LLVMValueRef target = first, element = channel.index;
  if (layer->elements > length) {
    LLVMValueRef stretch = channel.index;
    element = pt_build_digit(b, &stretch, length);
    target = pt_build_step(b, first, stretch, PT_POSITIONS * pt_winograd_stretch_bytes(layer));
  }
  target = pt_build_step(b, target, element, interleaves ? w->product->pixels * size : size);
  source = opaque(b, source);
  target = opaque(b, target);
  for (int half = 0; half < halves; half++)
    transform_window(w, source, half, pt_build_past(b, target, half * 2 * size));
  pt_loop_end(b, &channel);
}

static LLVMValueRef place_of(const tile_walker *w, LLVMValueRef tile, int field) {
  return pt_build_step(w->b, scratch_at(w, w->layer->places_offset + field), tile,
                       PT_TILE_PLACE_BYTES);
}

/* Takes `count` tiles from the row and the column on, and moves those behind them. */
static void transform_tiles(const tile_walker *w, LLVMValueRef count, pt_local row,
                            pt_local column) {
  pt_builder *b = w->b;
  const pt_frame *frame = w->frame;
  pt_loop tile = pt_loop_begin(b, "tile", pt_i32(b, 0), count, 1);
  LLVMValueRef position[] = {w->image, pt_local_get(b, row), pt_local_get(b, column), pt_i32(b, 0)};
  pt_build_store(b, pt_buffer_address(b, &frame->operands[PT_OPERAND_OUTPUT], position),
                 place_of(w, tile.index, PLACE_ADDRESS), PT_ALIGNMENT);
  pt_build_store(b, position[1], place_of(w, tile.index, PLACE_ROW), PT_ALIGNMENT);
  pt_build_store(b, position[2], place_of(w, tile.index, PLACE_COLUMN), PT_ALIGNMENT);
  pt_stage_tile(frame, position);
  transform_channels(w, tile.index);

  LLVMValueRef next = pt_build_affine(b, position[2], 1, PT_TILE_SIDE);
  LLVMValueRef stays = pt_build_less(b, next, frame->end[2]);
  pt_local_set(b, column, LLVMBuildSelect(b->ir, stays, next, frame->begin[2], ""));
  pt_local_set(b, row,
               LLVMBuildSelect(b->ir, stays, position[1],
                               pt_build_affine(b, position[1], 1, PT_TILE_SIDE), ""));
  pt_loop_end(b, &tile);
}

static void advance(pt_builder *b, pt_local pointer, int64_t bytes) {
  pt_local_set(b, pointer, opaque(b, pt_build_past(b, pt_local_get(b, pointer), bytes)));
}

/* A reduction, and where it lives while it crosses loops. */
typedef struct {
  pt_reduction_state state;
  bool has_sums;
  pt_local input, weights, sums[PT_MAX_SUM_REGISTERS];
} panel_loops;

/* Then the input lies `moved_bytes` behind where the stretch started. */
static void multiply_stretch(const tile_walker *w, panel_loops *loops, int64_t elements,
                             int64_t moved_bytes) {
  pt_builder *b = w->b;
  pt_reduction_state *state = &loops->state;
  state->input = pt_local_get(b, loops->input);
  state->weights = pt_local_get(b, loops->weights);
  for (int i = 0; i < state->sum_count; i++)
    state->sums[i] = loops->has_sums ? pt_local_get(b, loops->sums[i]) : NULL;
  w->product->multiply(state, (int)(elements / w->product->depth));
  for (int i = 0; i < state->sum_count; i++)
    pt_local_set(b, loops->sums[i], state->sums[i]);
  pt_local_set(b, loops->weights, opaque(b, state->weights));
  pt_local_set(b, loops->input, state->input);
  if (w->layer->block.interleaves_tiles)
    moved_bytes -= elements * state->pixels * pt_type_bytes(w->product->element);
  advance(b, loops->input, moved_bytes);
}

/* Leaves the input at the next position. */
static void multiply_position(const tile_walker *w, panel_loops *loops) {
  pt_builder *b = w->b;
  const pt_winograd_layer *layer = w->layer;
  int64_t length = layer->stretch_elements, bytes = pt_winograd_stretch_bytes(layer);
  int64_t whole = layer->elements / length, stride = PT_POSITIONS * bytes;
  loops->has_sums = layer->elements > length;
  if (!loops->has_sums) {
    multiply_stretch(w, loops, layer->elements, bytes);
    return;
  }
  LLVMValueRef end = opaque(b, pt_build_past(b, pt_local_get(b, loops->input), whole * stride));
  /* Clearing the sums saves a copy of the stretch. */
  for (int i = 0; i < loops->state.sum_count; i++)
    pt_local_set(b, loops->sums[i], LLVMConstNull(loops->sums[i].type));
  LLVMBasicBlockRef stretch = pt_repeat_begin(b);
  multiply_stretch(w, loops, length, stride);
  pt_repeat_until(b, stretch, loops->input, end);
  if (layer->elements % length != 0)
    multiply_stretch(w, loops, layer->elements % length, bytes - whole * stride);
  else
    advance(b, loops->input, bytes - whole * stride);
}

/* Of one register of sums, for one tile. */
static int64_t sums_bytes(const pt_inner_product *product) {
  return PT_POSITIONS * product->sum_lanes * PT_WINOGRAD_SUM_BYTES;
}

/* Where the block has fewer tiles than it takes, it multiplies what was left there. */
static void multiply_panel(const tile_walker *w, LLVMValueRef panel) {
  pt_builder *b = w->b;
  const pt_winograd_layer *layer = w->layer;
  const pt_inner_product *product = w->product;
  int vectors = product->channels / product->sum_lanes;
  panel_loops loops = {
      .state = {.b = b,
                .product = product,
                .filters = &layer->filters,
                .pixels = product->pixels,
                .pixel_bytes = layer->stretch_elements * pt_type_bytes(product->element),
                .sum_count = product->pixels * vectors},
      .input = pt_local_create(b, w->frame->scratch),
      .weights = pt_local_create(b, panel)};
  for (int i = 0; i < loops.state.sum_count; i++)
    loops.sums[i] =
        pt_local_create(b, LLVMGetPoison(pt_llvm_type(b, product->sum_type, product->sum_lanes)));
  pt_local stored = pt_local_create(b, scratch_at(w, layer->sums_offset));
  LLVMValueRef end = opaque(b, scratch_at(w, layer->sums_offset + sums_bytes(product)));

  LLVMBasicBlockRef position = pt_repeat_begin(b);
  multiply_position(w, &loops);
  for (int i = 0; i < loops.state.sum_count; i++) {
    int64_t slot = i % vectors * product->pixels + i / vectors;
    pt_build_store(b, pt_local_get(b, loops.sums[i]),
                   pt_build_past(b, pt_local_get(b, stored), slot * sums_bytes(product)),
                   PT_ALIGNMENT);
  }
  advance(b, stored, sums_bytes(product) / PT_POSITIONS);
  pt_repeat_until(b, position, stored, end);
}

/* Both rows of A, applied to four values. */
static void apply_a(const tile_walker *w, const LLVMValueRef *m, LLVMValueRef *first,
                    LLVMValueRef *second) {
  *first = combine(w, m[0], combine(w, m[1], m[2], false), false);
  *second = combine(w, combine(w, m[1], m[2], true), m[3], true);
}

/* From the 16 sums at `address` to the tile's four, row by row. */
static void transform_sums(const tile_walker *w, LLVMValueRef address, LLVMValueRef *sums) {
  pt_builder *b = w->b;
  LLVMTypeRef type = pt_llvm_type(b, w->product->sum_type, w->layer->output_lanes);
  int64_t stride = sums_bytes(w->product) / PT_POSITIONS;
  LLVMValueRef columns[PT_TILE_SIDE][PT_WINDOW_SIDE];
  for (int y = 0; y < PT_WINDOW_SIDE; y++) {
    LLVMValueRef m[PT_WINDOW_SIDE];
    for (int x = 0; x < PT_WINDOW_SIDE; x++)
      m[x] = pt_build_load(b, type, pt_build_past(b, address, (y * PT_WINDOW_SIDE + x) * stride),
                           PT_ALIGNMENT);
    apply_a(w, m, &columns[0][y], &columns[1][y]);
  }
  for (int x = 0; x < PT_TILE_SIDE; x++)
    apply_a(w, columns[x], &sums[x], &sums[PT_TILE_SIDE + x]);
  if (pt_is_float_winograd(w->layer))
    return;
  for (int i = 0; i < PT_TILE_SIDE * PT_TILE_SIDE; i++) {
    sums[i] = LLVMBuildAShr(b->ir, sums[i], pt_i32(b, 2), "");
    LLVMSetExact(sums[i], true);
  }
}

static void store_tile(const tile_walker *w, const pt_finisher *finisher, const LLVMValueRef *sums,
                       const LLVMValueRef *first, LLVMValueRef output) {
  pt_builder *b = w->b;
  const int64_t *strides = w->frame->operands[PT_OPERAND_OUTPUT].layout.strides;
  for (int i = 0; i < PT_TILE_SIDE * PT_TILE_SIDE; i++) {
    int y = i / PT_TILE_SIDE, x = i % PT_TILE_SIDE;
    pt_branch inside = pt_if(b, pt_tile_has_output(w->frame, first, i));
    LLVMValueRef position[] = {first[0], pt_build_affine(b, first[1], 1, y),
                               pt_build_affine(b, first[2], 1, x), first[3]};
    pt_finish(finisher, sums[i], position,
              pt_build_past(b, output, y * strides[1] + x * strides[2]));
    pt_end_if(b, &inside);
  }
}

static LLVMValueRef load_field(pt_builder *b, LLVMTypeRef type, pt_local place, int field) {
  return pt_build_load(b, type, pt_build_past(b, pt_local_get(b, place), field), PT_ALIGNMENT);
}

static void finish_panel(const tile_walker *w, LLVMValueRef panel, LLVMValueRef first_channel,
                         LLVMValueRef tiles) {
  pt_builder *b = w->b;
  const pt_winograd_layer *layer = w->layer;
  const pt_inner_product *product = w->product;
  int lanes = layer->output_lanes;
  LLVMValueRef count = pt_i32(b, product->channels);
  if (layer->filters.count % product->channels != 0)
    count = pt_build_min(b, count, pt_build_sub(b, w->frame->end[3], first_channel));
  pt_loop column = pt_loop_begin(b, "finish", pt_i32(b, 0), count, lanes);
  LLVMValueRef terms =
      pt_build_step(b, pt_build_past(b, panel, PT_POSITIONS * layer->position_bytes),
                    pt_build_quotient(b, column.index, lanes), layer->terms_bytes);
  pt_finisher finisher = pt_finisher_load(w->frame, layer->epilogue, terms, lanes, 0, lanes, lanes);
  LLVMValueRef vector = column.index, lane = pt_build_digit(b, &vector, product->sum_lanes);
  LLVMValueRef stored = pt_build_step(b, scratch_at(w, layer->sums_offset), vector,
                                      product->pixels * sums_bytes(product));
  stored = pt_build_step(b, stored, lane, PT_WINOGRAD_SUM_BYTES);
  LLVMValueRef channel = pt_build_add(b, first_channel, column.index);

  pt_local next_sums = pt_local_create(b, stored);
  pt_local place = pt_local_create(b, scratch_at(w, layer->places_offset));
  LLVMValueRef end = pt_build_step(b, pt_local_get(b, place), tiles, PT_TILE_PLACE_BYTES);
  LLVMBasicBlockRef tile = pt_repeat_begin(b);
  LLVMValueRef sums[PT_TILE_SIDE * PT_TILE_SIDE];
  transform_sums(w, pt_local_get(b, next_sums), sums);
  advance(b, next_sums, sums_bytes(product));
  LLVMValueRef row = load_field(b, b->i32, place, PLACE_ROW);
  LLVMValueRef position[] = {w->image, row, load_field(b, b->i32, place, PLACE_COLUMN), channel};
  if (pt_is_float_winograd(layer))
    pt_mend_nonfinite_sums(w->frame, position, pt_build_step(b, panel, column.index, sizeof(float)),
                           sums);
  LLVMValueRef output = load_field(b, b->ptr, place, PLACE_ADDRESS);
  store_tile(w, &finisher, sums, position,
             pt_build_step(b, output, channel, pt_type_bytes(layer->filters.node->output->type)));
  advance(b, place, PT_TILE_PLACE_BYTES);
  pt_repeat_until(b, tile, place, end);
  pt_loop_end(b, &column);
}

static void multiply_and_finish(const tile_walker *w, LLVMValueRef tiles) {
  pt_builder *b = w->b;
  const pt_frame *frame = w->frame;
  int channels = w->product->channels;
  pt_loop panel = pt_loop_begin(b, "panel", pt_build_quotient(b, frame->begin[3], channels),
                                pt_build_ceil_quotient(b, frame->end[3], channels), 1);
  LLVMValueRef data = pt_buffer_address(b, &frame->operands[PT_OPERAND_PANELS],
                                        (LLVMValueRef[]){panel.index, NULL});
  multiply_panel(w, data);
  finish_panel(w, data, pt_build_affine(b, panel.index, channels, 0), tiles);
  pt_loop_end(b, &panel);
}

void pt_emit_winograd(pt_frame *frame) {
  pt_builder *b = frame->b;
  const pt_winograd_layer *layer = frame->kernel->detail;
  int most = layer->block.product.pixels;
  LLVMValueRef top = frame->begin[1], bottom = frame->end[1];
  pt_frame_share(frame, &top, &bottom, PT_TILE_SIDE);
  LLVMValueRef rows = pt_build_max(b, pt_build_sub(b, bottom, top), pt_i32(b, 0));
  LLVMValueRef columns = pt_build_sub(b, frame->end[2], frame->begin[2]);
  LLVMValueRef tiles = LLVMBuildMul(b->ir, pt_build_ceil_quotient(b, rows, PT_TILE_SIDE),
                                    pt_build_ceil_quotient(b, columns, PT_TILE_SIDE), "");

  pt_loop image = pt_loop_begin(b, "image", frame->begin[0], frame->end[0], 1);
  tile_walker w = {.b = b,
                   .frame = frame,
                   .layer = layer,
                   .product = &layer->block.product,
                   .image = image.index};
  pt_local row = pt_local_create(b, top), column = pt_local_create(b, frame->begin[2]);
  pt_loop block = pt_loop_begin(b, "block", pt_i32(b, 0), tiles, most);
  LLVMValueRef count = pt_build_min(b, pt_build_sub(b, tiles, block.index), pt_i32(b, most));
  transform_tiles(&w, count, row, column);
  multiply_and_finish(&w, count);
  pt_loop_end(b, &block);
  pt_loop_end(b, &image);
}
