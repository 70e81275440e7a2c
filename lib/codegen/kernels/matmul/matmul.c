/* How a product is cut into chunks, and what the planner learns of it. */
#include "codegen/kernels/matmul/walk.h"

#include "support/arithmetic.h"
#include "target/cost.h"

/* Estimates of the skeleton's own work, and limits on scratch. They were chosen by trial, and
 * decide between blocks and between tiles, never what is computed. */
enum {
  KERNEL_CYCLES = 80,
  SHARING_CYCLES = 100,
  CHUNK_CYCLES = 15, /* for each chunk, also those of other cores */
  CALL_CYCLES = 20,
  MOST_CUTS = 16,          /* that are tried of a matrix's columns */
  CHUNK_BYTES = 4096,      /* that a chunk may always have */
  SMALL_CHUNK_BYTES = 512, /* the same under --optimize ram */
  AMPLE_COLUMNS = 16,      /* a chunk of more gains little, */
  FACTOR_SHARE = 8,        /* and it may take one in this many of its matrix's bytes */
};

int64_t pt_matmul_steps(const pt_matmul_block *block) {
  return pt_ceil_div64(block->layer->product.depth, block->step);
}

/* Cores take even shares of all pairs of a chunk and a block of rows, in that order. */
static double cycles_with(const pt_matmul_walk *walk, const int64_t *extents, int64_t most_panels) {
  const pt_matmul_block *block = &walk->block;
  const pt_matrix_product *product = &block->layer->product;
  int cores = block->layer->machine->cores;
  double matrices = 1, blocks = 1, filled = 1;
  for (int axis = 0; axis < block->layer->node->output->shape.rank; axis++) {
    if (axis == product->row_axis) {
      double count = (double)pt_ceil_div64(extents[axis], block->rows);
      blocks *= count;
      /* Fewer rows than the block's are dearer each. */
      filled = fmin(1, (double)(extents[axis] + 1) / (count * block->rows));
    } else if (pt_counts_rows(product, axis)) {
      blocks *= (double)extents[axis];
    } else if (axis != product->column_axis) {
      matrices *= (double)extents[axis];
    }
  }
  int64_t panels = pt_ceil_div64(extents[product->column_axis], block->columns);
  double cuts = (double)pt_ceil_div64(panels, most_panels), chunks = matrices * cuts;
  double share = ceil(chunks * blocks / cores);
  double width = share >= cuts * blocks ? (double)panels / cuts : (double)most_panels;
  double packed = ceil(share / blocks);
  if (fmod(share, blocks) != 0 && fmod(blocks, share) != 0)
    packed++;
  return KERNEL_CYCLES + (cores > 1 ? SHARING_CYCLES : 0) + chunks * CHUNK_CYCLES +
         packed * width * block->pack_cycles +
         share * filled * (walk->call_cycles + width * block->panel_cycles);
}

int64_t pt_chunk_panels(const pt_matmul_walk *walk, const int64_t *extents) {
  const pt_matmul_layer *layer = walk->block.layer;
  int64_t panels = pt_ceil_div64(extents[layer->product.column_axis], walk->block.columns);
  int64_t fewest = pt_ceil_div64(panels, walk->most_panels), best = pt_ceil_div64(panels, fewest);
  if (layer->machine->cores == 1)
    return best;
  double least = cycles_with(walk, extents, best);
  for (int64_t cuts = fewest + 1; cuts <= pt_min64(panels, fewest + MOST_CUTS); cuts++) {
    double cycles = cycles_with(walk, extents, pt_ceil_div64(panels, cuts));
    if (cycles < least) {
      best = pt_ceil_div64(panels, cuts);
      least = cycles;
    }
  }
  return best;
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  const pt_matmul_walk *walk = kernel->detail;
  return pt_whole_cycles(cycles_with(walk, extents, pt_chunk_panels(walk, extents)));
}

static bool lies_in_rows(const pt_matmul_block *block) {
  const pt_matrix_product *product = &block->layer->product;
  const pt_expr *load = block->left.value;
  return pt_lies_in_lines(load, PT_SLOT_DEPTH, block->rows > 1 ? product->row_axis : -1) &&
         product->runs == 1 && block->left_alignment <= pt_type_bytes(load->type);
}

static void plan_staging(pt_matmul_walk *walk) {
  const pt_matmul_block *block = &walk->block;
  const pt_matmul_layer *layer = block->layer;
  pt_expr *value = block->left.value;
  walk->stages_left = !lies_in_rows(block);
  walk->staged_offset = pt_round_up64(block->scratch_bytes, PT_ALIGNMENT);
  walk->call_cycles = CALL_CYCLES + block->prepare_cycles;
  if (walk->stages_left) {
    int64_t length = layer->product.runs * pt_matmul_steps(block) * block->step;
    walk->staged_row_bytes = pt_round_up64(length * pt_type_bytes(value->type), PT_ALIGNMENT);
    walk->staging_lanes =
        layer->has_vectors ? pt_rule_lanes(layer->machine, value, PT_SLOT_DEPTH) : 1;
    pt_expr *load = pt_without_padding(value);
    walk->copies_words = walk->staging_lanes == 1 && layer->machine->target.allows_unaligned &&
                         load->type != PT_F32 && pt_lies_in_lines(load, PT_SLOT_DEPTH, -1);
    if (walk->copies_words) {
      walk->staging_lanes = PT_ALIGNMENT / pt_type_bytes(load->type);
      value = load;
    }
    walk->call_cycles += (double)(block->rows * layer->product.runs * layer->product.depth) *
                         pt_rule_cycles(&layer->machine->target, value) / walk->staging_lanes;
  }
  walk->chunk_offset = walk->staged_offset + block->rows * walk->staged_row_bytes;
}

static int64_t most_panels(const pt_matmul_walk *walk) {
  const pt_matmul_block *block = &walk->block;
  const pt_machine *machine = block->layer->machine;
  int64_t panels = pt_ceil_div64(block->layer->columns, block->columns);
  if (block->panel_bytes == 0)
    return panels;
  int64_t ample = pt_min64(AMPLE_COLUMNS / block->columns, panels / FACTOR_SHARE);
  /* A filter's patches are staged again for each chunk, and its weights are small beside a map. */
  if (block->layer->product.runs > 1)
    ample = pt_max64(ample, pt_tensor_bytes(block->layer->node->output) / block->panel_bytes);
  int64_t room =
      machine->least_ram ? SMALL_CHUNK_BYTES : pt_max64(CHUNK_BYTES, ample * block->panel_bytes);
  if (machine->budgets.l1)
    room = pt_min64(room, machine->budgets.l1 / (block->layer->product.runs > 1 ? 2 : 4) /
                                  machine->cores -
                              walk->chunk_offset);
  return pt_even_part(panels, pt_max64(room / block->panel_bytes, 1));
}

pt_kernel *pt_matmul_kernel(const pt_matmul_block *block) {
  const pt_matmul_layer *layer = block->layer;
  const pt_machine *machine = layer->machine;
  pt_context *ctx = layer->rule->graph->ctx;
  pt_matmul_walk walk = {.block = *block};
  plan_staging(&walk);
  walk.most_panels = most_panels(&walk);
  int64_t scratch_bytes = walk.chunk_offset + walk.most_panels * block->panel_bytes;
  if (machine->budgets.l1 && scratch_bytes > machine->budgets.l1 / 2 / machine->cores)
    return NULL;

  pt_kernel *kernel = pt_generic_kernel(machine, layer->node);
  kernel->name = block->name;
  kernel->scratch_bytes = scratch_bytes;
  if (layer->product.runs == 1)
    kernel->term_step = block->term_step;
  kernel->cycles = kernel_cycles;
  kernel->emit = pt_emit_matmul_walk;
  kernel->detail = pt_copy(ctx, &walk, sizeof walk);
  for (int axis = 0; axis < PT_MAX_RANK; axis++)
    kernel->step[axis] = axis == layer->product.row_axis ? block->rows : 1;
  kernel->step[layer->product.column_axis] = block->columns;
  for (int i = 1; i < kernel->operands.count; i++) {
    pt_operand *operand = &kernel->operands.items[i];
    /* A block may read the rest of a step of either factor. */
    if (layer->product.depth % block->step != 0 || layer->columns % block->columns != 0)
      operand->slack_bytes = (block->step - 1) * pt_type_bytes(operand->tensor->type);
  }
  return kernel;
}
