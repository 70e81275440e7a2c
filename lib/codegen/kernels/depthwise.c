/* The skeleton's tile, its time, and what the planner learns. depthwise_walk.c builds its loops. */
#include "codegen/kernels/depthwise.h"

#include "codegen/kernels/depthwise_walk.h"
#include "codegen/kernels/finish.h"
#include "codegen/kernels/skeleton.h"
#include "support/arithmetic.h"

#include <math.h>

/* Estimates of the skeleton's own work, chosen by trial and not measured further. */
enum {
  KERNEL_CYCLES = 80,
  TILE_CYCLES = 25,
  UNEVEN_TILES_SHARE = 32, /* one cycle in so many is lost if the tiles' widths differ */
};
enum { MAX_TILE_SIDE = 128 /* bounds the search for a tile */ };

int64_t pt_input_span(const pt_node *node, int axis, int64_t outputs) {
  const pt_conv *conv = &node->conv;
  return (outputs - 1) * conv->stride[axis] + pt_filter_reach(conv, axis) + 1;
}

int64_t pt_staged_channels(const pt_depthwise_layer *layer) {
  return layer->block.channels / pt_group_filters(&layer->filters);
}

/* With what a copy may write beyond it. */
static int64_t staged_bytes(const pt_depthwise_layer *layer) {
  const pt_depthwise_block *block = &layer->block;
  if (block->is_direct)
    return 0;
  if (block->staged_bytes)
    return block->staged_bytes(layer) + PT_STAGE_SLACK;
  return layer->input_rows * layer->input_columns * pt_staged_channels(layer) *
             pt_type_bytes(block->element) +
         PT_STAGE_SLACK;
}

static int64_t stage_cycles(const pt_depthwise_layer *layer, int64_t rows, int64_t columns) {
  const pt_depthwise_block *block = &layer->block;
  if (block->is_direct)
    return 0;
  if (block->stage)
    return block->stage_cycles(layer, rows, columns);
  return pt_stage_cycles(layer->machine, layer->filters.node, block->element, rows, columns,
                         pt_staged_channels(layer));
}

/* Returns the bytes of scratch. */
static int64_t set_tile(pt_depthwise_walk *walk, int64_t rows, int64_t columns) {
  pt_depthwise_layer *layer = &walk->layer;
  const pt_depthwise_block *block = &layer->block;
  layer->rows = rows;
  layer->columns = columns;
  layer->input_rows = pt_input_span(layer->filters.node, 0, rows);
  layer->input_columns = pt_input_span(layer->filters.node, 1, columns);
  walk->sums_offset = pt_round_up64(staged_bytes(layer), PT_ALIGNMENT);
  return walk->sums_offset +
         (block->stores_sums ? rows * columns * block->channels * PT_WORD_BYTES : 0);
}

static int64_t cycles_with(const pt_depthwise_walk *walk, const int64_t *extents,
                           pt_depthwise_sharing cores) {
  const pt_depthwise_layer *layer = &walk->layer;
  const pt_depthwise_block *block = &layer->block;
  const pt_node *node = layer->filters.node;
  int64_t rows = pt_ceil_div64(extents[1], cores.rows);
  int64_t steps = pt_ceil_div64(extents[2], block->pixels * cores.columns);
  int64_t columns = pt_min64(extents[2], steps * block->pixels);
  int64_t panels = pt_ceil_div64(extents[3], block->channels * walk->panel_step * cores.channels) *
                   walk->panel_step;
  int64_t down = pt_ceil_div64(rows, layer->rows), across = pt_ceil_div64(columns, layer->columns);
  int64_t staged_rows = pt_input_span(node, 0, pt_ceil_div64(rows, down));
  int64_t staged_columns = pt_input_span(node, 1, pt_ceil_div64(columns, across));
  int64_t tile =
      TILE_CYCLES + block->call_cycles + stage_cycles(layer, staged_rows, staged_columns);
  int64_t finishing = llround((double)(rows * columns * block->channels) * walk->finish_cycles);
  int64_t all_steps = block->is_vertical ? pt_ceil_div64(rows, block->pixels) : rows * steps;
  return KERNEL_CYCLES +
         extents[0] * panels * (down * across * tile + all_steps * block->step_cycles + finishing);
}

pt_depthwise_sharing pt_share_depthwise(const pt_depthwise_walk *walk, const pt_boxes *boxes) {
  int cores = walk->layer.machine->cores;
  pt_depthwise_sharing best = {.rows = cores, .columns = 1, .channels = 1};
  int64_t least = INT64_MAX;
  for (int channels = cores; channels > 0; channels--)
    for (int columns = 1; columns <= cores / channels; columns++) {
      if (cores % (channels * columns) != 0)
        continue;
      pt_depthwise_sharing candidate = {
          .rows = cores / channels / columns, .columns = columns, .channels = channels};
      int64_t cycles = 0;
      for (int k = 0; k < boxes->kind_count; k++)
        cycles += boxes->kinds[k].count * cycles_with(walk, boxes->kinds[k].extents, candidate);
      if (cycles < least) {
        best = candidate;
        least = cycles;
      }
    }
  return best;
}

static int64_t box_cycles(const pt_depthwise_walk *walk, const int64_t *extents) {
  pt_boxes box = pt_one_box(extents);
  return cycles_with(walk, extents, pt_share_depthwise(walk, &box));
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  return box_cycles(kernel->detail, extents);
}

/* Tiles and boxes are cut at multiples of so many rows. */
static int64_t row_step(const pt_depthwise_block *block) {
  return block->is_vertical ? block->pixels : 1;
}

/* The fastest tile within the block's scratch, or else the smallest. Returns its bytes. */
static int64_t choose_tile(pt_depthwise_walk *walk) {
  const int64_t *dims = walk->layer.filters.node->output->shape.dims;
  int64_t pixels = walk->layer.block.pixels, least = INT64_MAX;
  int64_t fewest_rows = row_step(&walk->layer.block), best_rows = pt_min64(fewest_rows, dims[1]);
  int64_t best_columns = pt_min64(pixels, dims[2]);
  int64_t widest = walk->layer.block.steps_once ? pixels : MAX_TILE_SIDE;
  for (int64_t steps = 1; (steps - 1) * pixels < pt_min64(dims[2], widest); steps++)
    for (int64_t rows = 1; rows <= pt_min64(dims[1], MAX_TILE_SIDE); rows++) {
      if (rows % fewest_rows != 0 && rows != dims[1])
        continue;
      int64_t columns = pt_min64(steps * pixels, dims[2]);
      if (set_tile(walk, rows, columns) > walk->layer.block.tile_bytes + PT_STAGE_SLACK)
        break;
      /* Tiles of one width are staged by straight code. */
      int64_t cycles = box_cycles(walk, dims);
      if (dims[2] % columns != 0)
        cycles += cycles / UNEVEN_TILES_SHARE;
      if (cycles < least) {
        least = cycles;
        best_rows = rows;
        best_columns = columns;
      }
    }
  return set_tile(walk, best_rows, best_columns);
}

static pt_depthwise_walk describe(const pt_machine *machine, const pt_filters *filters,
                                  const pt_depthwise_block *block) {
  const pt_node *node = filters->node;
  return (pt_depthwise_walk){
      .layer = {.machine = machine, .filters = *filters, .block = *block},
      .panel_step = pt_whole_byte_channels(node, block->channels) / block->channels,
      .finish_cycles = block->stores_sums ? pt_finish_cycles(machine, node, block->rule) : 0};
}

int64_t pt_depthwise_cost(const pt_machine *machine, const pt_filters *filters,
                          const pt_depthwise_block *block) {
  pt_depthwise_walk walk = describe(machine, filters, block);
  double excess = (double)choose_tile(&walk) / (double)(block->tile_bytes + PT_STAGE_SLACK);
  return llround(fmax(excess, 1) * (double)box_cycles(&walk, filters->node->output->shape.dims));
}

pt_kernel *pt_depthwise_kernel(const pt_machine *machine, const pt_filters *filters,
                               const pt_depthwise_block *block) {
  const pt_node *node = filters->node;
  int channels = block->channels;
  int64_t multiplier = pt_group_filters(filters);
  if (channels / multiplier * node->input->packed_bits % 8 != 0)
    return NULL;
  pt_depthwise_walk *walk = PT_NEW(node->output->graph->ctx, pt_depthwise_walk);
  *walk = describe(machine, filters, block);
  int64_t scratch_bytes = choose_tile(walk);

  uint8_t *panel_data;
  pt_kernel *kernel = pt_skeleton_kernel(node, pt_ceil_div64(filters->count, channels),
                                         block->panel_bytes, &panel_data);
  for (int64_t first = 0; first < filters->count; first += channels)
    block->pack(&walk->layer, first, (int)pt_min64(channels, filters->count - first),
                panel_data + first / channels * block->panel_bytes);
  kernel->name = block->name;
  kernel->scratch_bytes = scratch_bytes;
  kernel->cycles = kernel_cycles;
  kernel->emit = pt_emit_depthwise_walk;
  kernel->detail = walk;
  kernel->step[1] = row_step(block);
  kernel->step[2] = block->keeps_tiles ? walk->layer.columns : block->pixels;
  kernel->step[3] = channels * walk->panel_step;

  pt_operand *input = &kernel->operands.items[PT_OPERAND_INPUT];
  input->access[3] = (pt_access){.axis = 3, .divisor = multiplier, .scale = 1};
  input->may_have_gaps = block->is_direct;
  input->slack_bytes += (int)(pt_round_up64(filters->count, channels) - filters->count) *
                        pt_type_bytes(node->input->type);
  kernel->operands.items[PT_OPERAND_PANELS].access[0] =
      (pt_access){.axis = 3, .divisor = channels, .scale = 1};
  if (block->rule)
    pt_skeleton_add_rule(kernel, block->rule);
  return kernel;
}
