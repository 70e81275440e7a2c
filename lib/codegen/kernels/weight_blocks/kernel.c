#include "codegen/kernels/weight_blocks/product.h"

#include "codegen/lanes.h"
#include "support/arithmetic.h"
#include "target/cost.h"

/* Chosen by trial on Cortex-M, and not measured further. */
enum { TILE_COLUMNS = 4, UNROLLED_STEPS = 4, KERNEL_CYCLES = 60 };
enum { VECTOR_SHIFT = 4, MOST_VECTOR_BYTES = 16 };

/* How far the dot products come out shifted left. */
static int dot_shift(const pt_block_layer *layer) {
  if (!layer->product.half || layer->product.dot_type != PT_I32)
    return 0;
  if (layer->method == PT_DOT_BY_UNIT)
    return layer->unit->nibble_shift;
  return layer->method == PT_DOT_BY_VECTORS ? VECTOR_SHIFT : 0;
}

static pt_point point_in_tile(pt_builder *b, pt_point corner, int row, int column, int lanes) {
  corner.variables[0] = pt_build_affine(b, corner.variables[0], 1, row);
  corner.variables[1] = pt_build_affine(b, corner.variables[1], 1, column);
  corner.lanes = lanes;
  corner.lane_slot = 1;
  return corner;
}

static LLVMValueRef term_of(const pt_frame *frame, pt_point point, const LLVMValueRef *dots) {
  pt_builder *b = frame->b;
  const pt_block_layer *layer = frame->kernel->detail;
  LLVMValueRef dot = pt_build_vector(b, dots, point.lanes);
  if (dot_shift(layer))
    dot = LLVMBuildAShr(b->ir, dot, pt_build_like(dot, dot_shift(layer)), "");
  point.variables[PT_SLOT_SUM] = dot;
  return pt_emit_rule(frame, layer->product.term, &point);
}

static void emit_tile(const pt_frame *frame, pt_point corner, int rows, int columns) {
  pt_builder *b = frame->b;
  const pt_block_layer *layer = frame->kernel->detail;
  const pt_expr *counter = layer->product.block;
  int lanes = columns % layer->lanes == 0 ? layer->lanes : 1;
  pt_local totals[PT_MOST_DOT_ROWS][PT_MOST_DOT_COLUMNS];
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column += lanes)
      totals[row][column] = pt_local_create(b, LLVMConstNull(pt_llvm_type(b, PT_F32, lanes)));

  pt_loop block =
      pt_loop_begin(b, "block", pt_i32(b, 0), pt_i32(b, counter ? pt_trips(counter) : 1), 1);
  if (counter)
    corner.variables[counter->slot] = block.index;
  LLVMValueRef dots[PT_MOST_DOT_ROWS][PT_MOST_DOT_COLUMNS];
  pt_build_block_dots(frame, &corner, rows, columns, dots);
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column += lanes) {
      LLVMValueRef term =
          term_of(frame, point_in_tile(b, corner, row, column, lanes), &dots[row][column]);
      pt_local total = totals[row][column];
      pt_local_set(b, total, LLVMBuildFAdd(b->ir, pt_local_get(b, total), term, ""));
    }
  pt_loop_end(b, &block);

  const pt_tensor *output = frame->kernel->node->output;
  for (int row = 0; row < rows; row++)
    for (int column = 0; column < columns; column += lanes) {
      pt_point point = point_in_tile(b, corner, row, column, lanes);
      pt_emit_store(frame, output, pt_axes(output->graph, output->shape), &point,
                    pt_local_get(b, totals[row][column]));
    }
}

/* Where the whole tiles along an axis end, in a box that ends at `end`. */
static LLVMValueRef end_of_tiles(const pt_frame *frame, int axis, LLVMValueRef end) {
  int64_t extent = frame->kernel->node->output->shape.dims[axis];
  int64_t rest = extent % frame->kernel->step[axis];
  return rest ? pt_build_min(frame->b, end, pt_i32(frame->b, extent - rest)) : end;
}

static void emit_columns(const pt_frame *frame, LLVMValueRef column, int columns) {
  pt_builder *b = frame->b;
  const pt_block_layer *layer = frame->kernel->detail;
  LLVMValueRef whole = end_of_tiles(frame, 0, frame->end[0]);
  pt_loop row = pt_loop_begin(b, "rows", frame->begin[0], whole, layer->rows);
  emit_tile(frame, (pt_point){.variables = {row.index, column}}, layer->rows, columns);
  pt_loop_end(b, &row);
  if (whole == frame->end[0])
    return;
  row = pt_loop_begin(b, "row", whole, frame->end[0], 1);
  emit_tile(frame, (pt_point){.variables = {row.index, column}}, 1, columns);
  pt_loop_end(b, &row);
}

/* Cores share the columns. All rows pass a few columns' weights while those are in the cache. */
static void emit(pt_frame *frame) {
  pt_builder *b = frame->b;
  const pt_block_layer *layer = frame->kernel->detail;
  LLVMValueRef begin = frame->begin[1], end = frame->end[1];
  pt_frame_share(frame, &begin, &end, layer->columns);
  LLVMValueRef whole = end_of_tiles(frame, 1, end);
  pt_loop column = pt_loop_begin(b, "columns", begin, whole, layer->columns);
  emit_columns(frame, column.index, layer->columns);
  pt_loop_end(b, &column);
  if (whole == end)
    return;
  column = pt_loop_begin(b, "column", pt_build_max(b, begin, whole), end, 1);
  emit_columns(frame, column.index, 1);
  pt_loop_end(b, &column);
}

static int64_t cycles(const pt_kernel *kernel, const pt_machine *machine, const int64_t *extents) {
  const pt_block_layer *layer = kernel->detail;
  pt_shape weights = layer->product.weight->tensor->shape;
  int64_t tiles = pt_ceil_div64(pt_ceil_div64(extents[1], layer->columns), machine->cores);
  double blocks = (double)(tiles * layer->columns) * (double)extents[0] * (double)weights.dims[1];
  double macs = (double)(weights.dims[2] * (layer->product.half ? 2 : 1));
  return KERNEL_CYCLES + pt_whole_cycles(blocks * (macs * layer->mac_cycles + layer->term_cycles));
}

static bool holds_shifted_dots(const pt_block_layer *layer) {
  double most = pt_magnitude(layer->product.input->range) * 8 * 2;
  return ldexp(most * (double)pt_trips(layer->product.byte), dot_shift(layer)) <= INT32_MAX;
}

static void choose_method(pt_block_layer *layer, const pt_target *target, int float_lanes) {
  const pt_block_product *product = &layer->product;
  int64_t bytes = pt_trips(product->byte);
  int64_t lanes = product->dot_type == PT_F32 ? float_lanes
                                              : pt_min64(target->vector_bytes, MOST_VECTOR_BYTES) /
                                                    pt_type_bytes(product->input->type);
  layer->method = PT_DOT_BY_SCALARS;
  if (lanes > 1)
    layer->method = PT_DOT_BY_VECTORS;
  else if (layer->unit && product->input->type == PT_I8)
    layer->method = PT_DOT_BY_UNIT;
  if (dot_shift(layer) && !holds_shifted_dots(layer))
    layer->method = PT_DOT_BY_SCALARS;
  if (product->dot_type == PT_F32 && layer->method == PT_DOT_BY_VECTORS)
    layer->constraint = layer->traits->floats.constraint;
  else if (product->dot_type == PT_I32 && layer->traits->integers.lanes == 1)
    layer->constraint = layer->traits->integers.constraint;
  layer->step = layer->method == PT_DOT_BY_VECTORS ? (int)pt_gcd64(lanes, bytes) : PT_WORD_BYTES;
}

/* Rows share the work of widening a weight, which is most of the work for floats. */
static void choose_tile(pt_block_layer *layer, const pt_machine *machine, pt_shape output) {
  bool is_float = layer->product.dot_type == PT_F32, is_vector = layer->method == PT_DOT_BY_VECTORS;
  bool is_small = machine->optimization == PT_OPTIMIZE_SIZE;
  int64_t rows = is_float ? PT_MOST_DOT_ROWS : 2;
  layer->rows = is_small || (!is_float && !is_vector) ? 1 : (int)pt_min64(rows, output.dims[0]);
  layer->columns = (int)pt_max64(layer->lanes, TILE_COLUMNS);
  layer->held_columns = is_float && is_vector && layer->rows > 1 ? 1 : TILE_COLUMNS;
  /* Without a pin, LLVM would keep the inputs of all steps for the next columns, and spill them. */
  bool unrolls =
      layer->method != PT_DOT_BY_SCALARS && !is_small && (layer->rows == 1 || layer->constraint);
  int64_t most =
      layer->product.half || layer->method == PT_DOT_BY_UNIT ? UNROLLED_STEPS : 2 * UNROLLED_STEPS;
  layer->unroll = unrolls ? (int)pt_gcd64(pt_trips(layer->product.byte) / layer->step, most) : 1;
}

static void estimate(pt_block_layer *layer, const pt_target *target) {
  enum { EMULATED_CYCLES = 100 };
  double each = layer->method == PT_DOT_BY_SCALARS ? 1 : layer->step;
  layer->mac_cycles = (2 + 3.0 / layer->rows) / each;
  if (layer->product.dot_type == PT_F32 && !target->has_f32)
    layer->mac_cycles = EMULATED_CYCLES;
  layer->term_cycles = pt_rule_cycles(target, layer->product.term) / layer->lanes;
}

pt_kernel *pt_weight_blocks_kernel(const pt_machine *machine, const pt_node *node,
                                   const pt_block_traits *traits, const pt_word_dot_unit *unit) {
  pt_context *ctx = node->output->graph->ctx;
  pt_block_layer layer = {.traits = traits, .unit = unit, .lanes = 1};
  if (!pt_match_block_product(node, &layer.product) ||
      pt_trips(layer.product.byte) % PT_WORD_BYTES != 0)
    return NULL;
  if (machine->target.has_vector_f32 && !node->rule_keeps_subnormals)
    layer.lanes = traits->floats.lanes;
  if (!machine->target.has_f32) {
    pt_block_traits unfused = *traits;
    unfused.fuses = false;
    layer.traits = pt_copy(ctx, &unfused, sizeof unfused);
  }
  choose_method(&layer, &machine->target, layer.lanes);
  choose_tile(&layer, machine, node->output->shape);
  estimate(&layer, &machine->target);

  pt_kernel *kernel = pt_generic_kernel(machine, node);
  kernel->name = pt_format(ctx, "blocks %dx%d", layer.rows, layer.columns);
  kernel->step[0] = layer.rows;
  kernel->step[1] = layer.columns;
  kernel->in_place = false;
  kernel->cycles = cycles;
  kernel->emit = emit;
  kernel->detail = pt_copy(ctx, &layer, sizeof layer);
  return kernel;
}
