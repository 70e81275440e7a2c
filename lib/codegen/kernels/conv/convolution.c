/* How a convolution's block is fed, and what the planner learns of it. */
#include "codegen/kernels/conv/walk.h"

#include "codegen/kernels/finish.h"
#include "codegen/kernels/skeleton.h"
#include "codegen/kernels/stage/stage.h"
#include "support/arithmetic.h"

#include <math.h>

/* Estimates of the skeleton's own work. They, and the margins below, were chosen by trial and not
 * measured further. They decide between feeds and between tiles, never what is computed. */
enum {
  KERNEL_CYCLES = 80,      /* to enter and leave */
  SHARING_CYCLES = 150,    /* to find a core's share */
  SPLIT_CYCLES = 200,      /* more, where shares end inside blocks */
  BLOCK_CYCLES = 12,       /* for each use of the block */
  SPLIT_BLOCK_CYCLES = 25, /* more, to find the core's panels of it */
  PIXEL_CYCLES = 30,       /* to start on a pixel's pointers */
  POINTER_CYCLES = 3,
  BORDER_POINTER_CYCLES = 6, /* more, where it may point to padding */
};

enum {
  STORED_SUMS = 32,  /* of each pixel, that wait in scratch for the rule */
  LAST_RESORT = 100, /* how many times slower a feed counts if its scratch is too large */
};

/* Split shares are not quite even: the longest exceeds the mean by this part, and by this much of a
 * panel. */
static const double split_excess = 1.01, split_excess_panels = 0.6;

/* A feed that needs more scratch must take less than this share of the time. */
static const double scratch_margin = 0.98, least_ram_scratch_margin = 0.9;
static const double crowding_weight = 0.4;

pt_scalar pt_conv_weight(const pt_conv_layer *layer, int64_t filter, int64_t run, int64_t index) {
  const pt_filters *filters = &layer->filters;
  int64_t length = pt_filter_size(filters) / layer->runs;
  return index < length ? pt_filter_weight(filters, filter, run * length + index) : (pt_scalar){0};
}

static bool reads_in_place(const pt_conv_layer *layer) {
  const pt_tensor *input = layer->filters.node->input;
  return !input->packed_bits && pt_type_bytes(input->type) == pt_type_bytes(layer->block.element);
}

static bool suits(const pt_conv_layer *layer) {
  const pt_filters *filters = &layer->filters;
  const pt_node *node = filters->node;
  int64_t pixel_bytes = filters->depth * pt_type_bytes(layer->block.element);
  bool is_aligned = pixel_bytes % layer->block.alignment == 0;
  bool is_pointwise = filters->height * filters->width == 1;
  if (layer->block.needs_window && layer->feed != PT_FEED_WINDOW)
    return false;
  switch (layer->feed) {
  case PT_FEED_DIRECT:
    return is_pointwise && is_aligned && reads_in_place(layer) && !pt_conv_has_padding(node);
  case PT_FEED_WINDOW:
    return !is_pointwise && is_aligned && (filters->width == 1 || node->conv.dilation[1] == 1);
  case PT_FEED_POINTERS:
    return !is_pointwise && is_aligned && reads_in_place(layer) && layer->block.takes_pointers;
  default:
    return true;
  }
}

/* Of the blocks along an axis, each of `pixels` outputs. */
static double share_inside(const pt_node *node, int axis, int64_t pixels) {
  int64_t blocks = pt_ceil_div64(node->output->shape.dims[axis + 1], pixels);
  int64_t step = node->conv.stride[axis] * pixels;
  int64_t outside = pt_ceil_div64(pt_padding_before(node, axis), step) +
                    pt_ceil_div64(pt_padding_after(node, axis), step);
  return (double)pt_max64(blocks - outside, 0) / (double)blocks;
}

/* Lays out the staged pixels, and returns their bytes. */
static int64_t plan_staging(pt_conv_walk *walk) {
  const pt_conv_layer *layer = &walk->layer;
  const pt_filters *filters = &layer->filters;
  const pt_node *node = filters->node;
  pt_type element = layer->block.element;
  int64_t size = pt_type_bytes(element), pixels = layer->block.pixels;
  int64_t excess = pt_max64(layer->block.run_step * size, PT_STAGE_SLACK);
  if (layer->feed == PT_FEED_WINDOW) {
    int64_t columns = (pixels - 1) * node->conv.stride[1] + filters->width;
    bool can_skip = reads_in_place(layer) && (filters->width == 1 || node->conv.groups == 1);
    double staged = can_skip ? 1 - share_inside(node, 0, 1) * share_inside(node, 1, pixels) : 1;
    walk->staged_pixel_bytes = node->conv.stride[1] * filters->depth * size;
    walk->staged_row_bytes = columns * filters->depth * size;
    walk->call_cycles +=
        llround(staged * (double)pt_stage_cycles(layer->machine, node, element, filters->height,
                                                 columns, filters->depth));
    return filters->height * walk->staged_row_bytes + excess;
  }
  if (layer->feed == PT_FEED_POINTERS) {
    double border = 1 - share_inside(node, 0, 1) * share_inside(node, 1, 1);
    walk->staged_pixel_bytes = PT_POINTER_BYTES;
    walk->staged_row_bytes = pixels * PT_POINTER_BYTES;
    double pointer_cycles = POINTER_CYCLES + BORDER_POINTER_CYCLES * border;
    walk->call_cycles += pixels * (PIXEL_CYCLES + llround((double)layer->runs * pointer_cycles));
    return (layer->runs + 1) * walk->staged_row_bytes + layer->run_length * size;
  }
  walk->staged_row_bytes = filters->width * filters->depth * size;
  walk->staged_pixel_bytes = pt_round_up64(filters->height * walk->staged_row_bytes, PT_ALIGNMENT);
  if (layer->feed == PT_FEED_PATCHES)
    walk->call_cycles += pixels * pt_stage_cycles(layer->machine, node, element, filters->height,
                                                  filters->width, filters->depth);
  /* Only the plan knows whether the input is aligned. */
  bool never_stages = layer->feed == PT_FEED_DIRECT && layer->block.alignment <= size;
  return never_stages ? 0 : pixels * walk->staged_pixel_bytes + excess;
}

/* Completes the walk for the layer's feed, and returns the bytes of scratch. */
static int64_t plan_walk(pt_conv_walk *walk) {
  pt_conv_layer *layer = &walk->layer;
  const pt_conv_block *block = &layer->block;
  const pt_filters *filters = &layer->filters;
  const pt_node *node = filters->node;
  layer->runs = 1;
  if (layer->feed == PT_FEED_WINDOW)
    layer->runs = filters->height;
  else if (layer->feed == PT_FEED_POINTERS)
    layer->runs = filters->height * filters->width;
  layer->run_length = pt_round_up64(pt_filter_size(filters) / layer->runs, block->run_step);
  layer->needs = block->needs(layer);
  walk->group_channels = pt_group_filters(filters);
  walk->group_panels = pt_ceil_div64(walk->group_channels, block->channels);
  walk->panel_step = pt_whole_byte_channels(node, block->channels) / block->channels;
  walk->call_cycles = layer->needs.call_cycles + BLOCK_CYCLES;
  walk->panel_cycles = layer->needs.panel_cycles;
  /* In a single column, no position tells the pixels of a block apart. */
  walk->may_wrap = layer->feed != PT_FEED_WINDOW &&
                   (node->output->shape.dims[2] > 1 ||
                    !(pt_varies_with_pixel(node->value) || node->output->packed_bits ||
                      node->output->type == PT_BOOL));

  walk->staged_offset = pt_round_up64(layer->needs.scratch_bytes, PT_ALIGNMENT);
  walk->sums_offset = walk->staged_offset + pt_round_up64(plan_staging(walk), PT_ALIGNMENT);
  if (!block->stores_sums)
    return walk->sums_offset;
  int64_t outputs = block->pixels * block->channels;
  walk->sums_panels = pt_clamp64(STORED_SUMS / block->channels, 1, walk->group_panels);
  walk->panel_cycles +=
      llround((double)outputs * pt_finish_cycles(layer->machine, node, block->rule));
  return walk->sums_offset + walk->sums_panels * outputs * pt_type_bytes(node->conv.sum->type);
}

static int64_t cycles_with(const pt_conv_walk *walk, const int64_t *extents,
                           pt_conv_sharing sharing) {
  const pt_conv_layer *layer = &walk->layer;
  int64_t pixels = layer->block.pixels, pixel_cores = layer->machine->cores / sharing.channel_cores;
  bool wraps = walk->may_wrap && extents[2] >= layer->filters.node->output->shape.dims[2];
  int64_t lines = wraps ? 1 : extents[1], length = wraps ? extents[1] * extents[2] : extents[2];
  /* Fewer pixels than the block's are dearer each. In a part of the rows they go one by one. */
  bool is_part = wraps && extents[1] < layer->filters.node->output->shape.dims[1];
  int64_t rest_calls = is_part ? length % pixels : length % pixels > 0;
  double rest = (double)(length % pixels + rest_calls) / (double)(pixels + 1);
  int64_t whole = length / pixels, line_blocks = pt_ceil_div64(length, pixels);
  int64_t share = pt_ceil_div64(lines * line_blocks, pixel_cores);
  double blocks =
      share <= whole ? (double)share : (double)share * ((double)whole + rest) / (double)line_blocks;
  if (wraps) {
    int64_t most = pt_ceil_div64(whole, pixel_cores);
    blocks = fmax((double)most, (double)pt_max64(whole - most * (pixel_cores - 1), 0) + rest);
  }
  int64_t groups = pt_ceil_div64(extents[3], walk->group_channels);
  int64_t panels = pt_ceil_div64(pt_min64(extents[3], walk->group_channels), layer->block.channels);
  panels = pt_min64(panels, pt_ceil_div64(panels, sharing.channel_cores * walk->panel_step) *
                                walk->panel_step);
  double cycles = blocks * (double)(walk->call_cycles + panels * walk->panel_cycles);
  if (sharing.splits_blocks) {
    double even = (double)(lines * panels) * ((double)whole + rest) / (double)pixel_cores;
    cycles = SPLIT_CYCLES + (double)((share + 1) * (walk->call_cycles + SPLIT_BLOCK_CYCLES)) +
             (even * split_excess + split_excess_panels) * (double)walk->panel_cycles;
  }
  int64_t start = KERNEL_CYCLES + (layer->machine->cores > 1 ? SHARING_CYCLES : 0);
  return start + llround((double)(extents[0] * groups) * cycles);
}

pt_conv_sharing pt_share_conv(const pt_conv_walk *walk, const pt_boxes *boxes) {
  const pt_conv_layer *layer = &walk->layer;
  int cores = layer->machine->cores;
  bool can_split = walk->panel_step == 1 && walk->group_channels % layer->block.channels == 0 &&
                   layer->block.pixels > 1;
  pt_conv_sharing best = {.channel_cores = 1};
  int64_t least = INT64_MAX;
  for (int count = 1; count <= cores; count++) {
    if (cores % count != 0)
      continue;
    pt_conv_sharing candidates[] = {{.channel_cores = count},
                                    {.channel_cores = count, .splits_blocks = true}};
    int candidate_count = can_split && count < cores ? 2 : 1;
    for (int i = 0; i < candidate_count; i++) {
      int64_t cycles = 0;
      for (int k = 0; k < boxes->kind_count; k++)
        cycles += boxes->kinds[k].count * cycles_with(walk, boxes->kinds[k].extents, candidates[i]);
      if (cycles < least) {
        best = candidates[i];
        least = cycles;
      }
    }
  }
  return best;
}

static int64_t walk_cycles(const pt_conv_walk *walk, const int64_t *extents) {
  pt_boxes box = pt_one_box(extents);
  return cycles_with(walk, extents, pt_share_conv(walk, &box));
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  return walk_cycles(kernel->detail, extents);
}

/* How many times longer a layer takes for the L1 that its scratch keeps from its weights. Tiles
 * then have fewer channels, and the pixels are fed anew for each. */
static double crowding(const pt_conv_walk *walk, int64_t scratch_bytes) {
  const pt_conv_layer *layer = &walk->layer;
  double l1 = (double)layer->machine->budgets.l1;
  if (l1 == 0)
    return 1;
  double weights = fmin((double)(walk->group_panels * layer->needs.panel_bytes) / l1, 1);
  return 1 + crowding_weight * weights * (double)(scratch_bytes * layer->machine->cores) / l1;
}

/* Returns the bytes of scratch. A later feed takes more of it, and has to be clearly faster. */
static int64_t choose_feed(pt_conv_walk *best, pt_conv_layer layer) {
  int64_t scratch_bytes = 0;
  double least = INFINITY;
  double margin = layer.machine->least_ram ? least_ram_scratch_margin : scratch_margin;
  for (layer.feed = PT_FEED_DIRECT; layer.feed <= PT_FEED_POINTERS; layer.feed++) {
    if (!suits(&layer))
      continue;
    pt_conv_walk walk = {.layer = layer};
    int64_t bytes = plan_walk(&walk);
    double cycles = (double)walk_cycles(&walk, layer.filters.node->output->shape.dims);
    cycles *= crowding(&walk, bytes);
    if (layer.block.most_scratch_bytes && bytes > layer.block.most_scratch_bytes)
      cycles *= LAST_RESORT;
    if (cycles < least * (bytes > scratch_bytes ? margin : 1)) {
      *best = walk;
      least = cycles;
      scratch_bytes = bytes;
    }
  }
  return scratch_bytes;
}

static void pack_panels(const void *detail, uint8_t *panel_data) {
  const pt_conv_walk *walk = detail;
  const pt_conv_layer *layer = &walk->layer;
  int channels = layer->block.channels;
  for (int64_t group = 0; group < layer->filters.count; group += walk->group_channels)
    for (int64_t first = 0; first < walk->group_channels; first += channels) {
      layer->block.pack(layer, group + first, (int)pt_min64(channels, walk->group_channels - first),
                        panel_data);
      panel_data += layer->needs.panel_bytes;
      pt_touch(layer->filters.node->output->graph->ctx, (size_t)layer->needs.panel_bytes);
    }
}

static int input_slack_bytes(const pt_conv_layer *layer) {
  const pt_conv_block *block = &layer->block;
  int size = pt_type_bytes(block->element);
  if (layer->feed == PT_FEED_DIRECT && block->alignment <= size)
    return (int)(layer->run_length - layer->filters.depth) * size;
  return (int)pt_max64(PT_STAGE_SLACK, block->run_step * size);
}

/* Where the output's channels may be cut, and which panels and input channels they read. */
static void map_channels(pt_kernel *kernel, pt_conv_walk *walk) {
  const pt_node *node = walk->layer.filters.node;
  int channels = walk->layer.block.channels;
  int64_t depth = walk->layer.filters.depth;
  pt_operand *input = &kernel->operands.items[PT_OPERAND_INPUT];
  pt_access *panels = &kernel->operands.items[PT_OPERAND_PANELS].access[0];
  if (node->conv.groups == 1) {
    kernel->step[3] = walk->panel_step * channels;
    *panels = (pt_access){.axis = 3, .divisor = channels, .scale = 1};
  } else {
    kernel->step[3] = pt_whole_byte_channels(node, walk->group_channels);
    *panels = (pt_access){.axis = 3,
                          .divisor = walk->group_channels,
                          .scale = walk->group_panels,
                          .high = walk->group_panels - 1};
    input->access[3] =
        (pt_access){.axis = 3, .divisor = walk->group_channels, .scale = depth, .high = depth - 1};
    /* Groups that share a byte of the output would have to go to the same cores. */
    if (kernel->step[3] != walk->group_channels)
      walk->panel_step = walk->group_panels;
  }
}

pt_kernel *pt_conv_kernel(const pt_machine *machine, const pt_filters *filters,
                          const pt_conv_block *block) {
  static const char *const feeds[] = {"direct", "window", "patches", "pointers"};
  const pt_node *node = filters->node;
  pt_context *ctx = node->output->graph->ctx;
  pt_conv_walk *walk = PT_NEW(ctx, pt_conv_walk);
  int64_t scratch_bytes =
      choose_feed(walk, (pt_conv_layer){.machine = machine, .filters = *filters, .block = *block});

  pt_kernel *kernel = pt_unpacked_kernel(node, node->conv.groups * walk->group_panels,
                                         walk->layer.needs.panel_bytes);
  kernel->packing.fill = pack_panels;
  kernel->packing.detail = walk;
  kernel->name = pt_format(ctx, "%s %s", block->name, feeds[walk->layer.feed]);
  kernel->scratch_bytes = scratch_bytes;
  kernel->can_run_far = pt_tensor_count(node->output) == filters->count;
  kernel->cycles = kernel_cycles;
  kernel->emit = pt_emit_conv_walk;
  kernel->detail = walk;
  kernel->step[2] = block->pixels;
  kernel->block_pixels = walk->may_wrap ? block->pixels : 0;

  kernel->operands.items[PT_OPERAND_INPUT].slack_bytes = input_slack_bytes(&walk->layer);
  map_channels(kernel, walk);
  if (block->rule)
    pt_skeleton_add_rule(kernel, block->rule);
  return kernel;
}
