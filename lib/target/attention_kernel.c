#include "target/attention_kernel.h"

#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "target/cost.h"

/* Each strip packs the keys and values anew, so longer ones are faster. These limits on their
 * scratch were chosen by trial. */
enum {
  FREE_BYTES = 8192,       /* that all cores together may always have, */
  SMALL_FREE_BYTES = 1024, /* or under --optimize ram; */
  OPERAND_SHARE = 5,       /* and else one in this many of the operands' bytes */
  SMALL_OPERAND_SHARE = 16,
  MOST_L1_EIGHTHS = 5,
  LEAST_L1_EIGHTHS = 1,
  TILE_ROWS = 8, /* for each core, with both buffers counted */
  AMPLE_ROWS = 64,
};
/* Rough counts. */
enum { KERNEL_CYCLES = 100, STRIP_CYCLES = 60 /* for each stage */ };

static int64_t least_common_multiple(int64_t a, int64_t b) { return a / pt_gcd64(a, b) * b; }

static int64_t row_count(const pt_node *node) {
  int axis = node->attention->row_axis;
  return axis < 0 ? 1 : node->output->shape.dims[axis];
}

/* Whether the stage's boxes can keep to the kernel's steps. */
static bool keeps_steps(const pt_node *node, const pt_attention_stage *stage,
                        const pt_kernel *kernel) {
  for (int dim = 0; dim < stage->part.rank; dim++) {
    const pt_expr *index = stage->part.at[dim];
    int64_t length = stage->node->output->shape.dims[dim];
    bool has_own_rows =
        dim == stage->row_dim && index->op == PT_OP_VARIABLE && length == row_count(node);
    if (index && length > 1 && kernel->step[dim] > 1 && !has_own_rows)
      return false;
  }
  return true;
}

static pt_kernel *stage_kernel(const pt_machine *machine, const pt_node *node,
                               const pt_attention_stage *stage) {
  pt_kernel *kernel = pt_choose_kernel(machine, stage->node);
  if (kernel->emit && !keeps_steps(node, stage, kernel))
    kernel = pt_generic_kernel(machine, stage->node);
  pt_pack_weights(kernel);
  /* Loops take any box, at the price of code for a remainder. */
  for (int dim = 0; dim < stage->part.rank; dim++)
    if (kernel->step[dim] == 0 || (!kernel->emit && stage->part.at[dim]))
      kernel->step[dim] = 1;
  return kernel;
}

static bool has_idle_values(const pt_attention *attention) {
  bool found = false;
  for (int i = 0; i < attention->count; i++)
    found |= attention->stages[i].idle_value != NULL;
  return found;
}

static int64_t key_step(const pt_attention *attention, const pt_attention_strips *strips) {
  int64_t step = pt_max64(strips->one_core.target.vector_bytes, 1);
  for (int i = 0; i < attention->count; i++) {
    const pt_attention_stage *stage = &attention->stages[i];
    const pt_kernel *kernel = strips->stages[i].kernel;
    if (strips->fills_weights && i + 1 == attention->count)
      break;
    if (stage->key_counter && kernel->emit && kernel->term_step == 0)
      return 0;
    if (i == 0)
      step = pt_ceil_div64(step, pt_type_bytes(stage->node->output->type));
    if (stage->key_counter && kernel->emit)
      step = least_common_multiple(step, kernel->term_step);
    if (stage->key_dim >= 0)
      step = least_common_multiple(step, kernel->step[stage->key_dim]);
  }
  return step < attention->keys ? step : 0;
}

static void set_extents(const pt_attention_stage *stage, int64_t rows, int64_t *extents) {
  for (int dim = 0; dim < stage->part.rank; dim++)
    extents[dim] = stage->part.at[dim] ? 1 : stage->node->output->shape.dims[dim];
  if (stage->row_dim >= 0)
    extents[stage->row_dim] = rows;
}

/* Dense, except that what is longer than an element starts on a word. */
static void lay_out_output(const pt_tensor *tensor, pt_stage_kernel *own) {
  int64_t element_bytes = pt_type_bytes(tensor->type), bytes = element_bytes;
  for (int dim = tensor->shape.rank - 1; dim >= 0; dim--) {
    own->strides[dim] = bytes;
    bytes *= own->extents[dim];
    if (bytes > element_bytes)
      bytes = pt_round_up64(bytes, PT_ALIGNMENT);
  }
  own->output.bytes = bytes;
}

static bool is_read_later(const pt_attention *attention, int reader, const pt_tensor *tensor) {
  for (int i = reader + 1; i < attention->count; i++)
    for (int k = 0; k < attention->stages[i].node->reads.count; k++)
      if (attention->stages[i].node->reads.items[k] == tensor)
        return true;
  return false;
}

/* Whether each element of the operand is read only for the output's element in its place. */
static bool lies_as_output(const pt_kernel *kernel, const pt_operand *operand) {
  const pt_operand *output = &kernel->operands.items[0];
  bool is_alike = kernel->in_place &&
                  pt_shape_equal(operand->tensor->shape, output->tensor->shape) &&
                  pt_type_bytes(operand->tensor->type) == pt_type_bytes(output->tensor->type);
  for (int dim = 0; dim < output->tensor->shape.rank && is_alike; dim++) {
    pt_access own = operand->access[dim], wanted = output->access[dim];
    is_alike = own.axis == wanted.axis && own.divisor == wanted.divisor &&
               own.scale == wanted.scale && own.low == wanted.low && own.high == wanted.high;
  }
  return is_alike;
}

/* Extends the parts that the stage reads, and lets it overwrite one that it is the last to read. */
static void note_reads(const pt_attention *attention, pt_attention_strips *strips, int reader) {
  pt_stage_kernel *own = &strips->stages[reader];
  for (int i = 1; i < own->kernel->operands.count; i++) {
    const pt_operand *operand = &own->kernel->operands.items[i];
    int stage = pt_stage_of(attention, operand->tensor);
    if (stage < 0)
      continue;
    int holder = strips->stages[stage].holder;
    strips->stages[holder].output.last = reader;
    strips->stages[holder].output.bytes += operand->slack_bytes;
    if (lies_as_output(own->kernel, operand) &&
        !is_read_later(attention, reader, operand->tensor)) {
      own->holder = holder;
      own->output.bytes = 0;
    }
  }
}

/* The first of these earlier parts that is still in use, and has some of the part's bytes. */
static const pt_scratch_part *find_obstacle(const pt_scratch_part *part,
                                            pt_scratch_part *const *earlier, int count) {
  for (int i = 0; i < count; i++) {
    const pt_scratch_part *other = earlier[i];
    if (other->last >= part->first && other->offset + other->bytes > part->offset &&
        part->offset + part->bytes > other->offset)
      return other;
  }
  return NULL;
}

/* Each part in turn takes the lowest gap among those that are in use with it. Returns their end. */
static int64_t place_parts(pt_scratch_part *const *parts, int count) {
  int64_t end = 0;
  for (int i = 0; i < count; i++) {
    pt_scratch_part *part = parts[i];
    part->bytes = pt_round_up64(part->bytes, PT_ALIGNMENT);
    part->offset = 0;
    for (const pt_scratch_part *obstacle = find_obstacle(part, parts, i); obstacle;
         obstacle = find_obstacle(part, parts, i))
      part->offset = obstacle->offset + obstacle->bytes;
    end = pt_max64(end, part->offset + part->bytes);
  }
  return end;
}

/* Returns the bytes of one core's scratch. */
static int64_t lay_out_strips(const pt_attention *attention, pt_attention_strips *strips,
                              int64_t rows) {
  pt_scratch_part *parts[2 * PT_MOST_STAGES];
  int part_count = 0;
  for (int i = 0; i < attention->count; i++) {
    pt_stage_kernel *own = &strips->stages[i];
    own->holder = i;
    own->output = (pt_scratch_part){.first = i, .last = i};
    own->scratch = (pt_scratch_part){.bytes = own->kernel->scratch_bytes, .first = i, .last = i};
    set_extents(&attention->stages[i], rows, own->extents);
    if (i + 1 < attention->count)
      lay_out_output(attention->stages[i].node->output, own);
    note_reads(attention, strips, i);
    parts[part_count++] = &own->output;
    parts[part_count++] = &own->scratch;
  }
  return place_parts(parts, part_count);
}

static int64_t blocks_of(const pt_attention_strips *strips, int64_t rows) {
  return pt_max64(pt_ceil_div64(rows - strips->extra_rows, strips->row_step), 1);
}

/* At most. */
static int64_t rows_of(const pt_node *node, const pt_attention_strips *strips, int64_t blocks) {
  return pt_min64(blocks * strips->row_step + strips->extra_rows, row_count(node));
}

/* Blocks of rows, for one core, in a box of these extents. */
static int64_t share_of_blocks(const pt_kernel *kernel, int cores, const int64_t *extents) {
  int64_t blocks = 1;
  for (int axis = 0; axis < kernel->node->output->shape.rank; axis++)
    blocks *= axis == kernel->node->attention->row_axis
                  ? blocks_of(kernel->detail, extents[axis])
                  : pt_ceil_div64(extents[axis], kernel->step[axis]);
  return pt_ceil_div64(blocks, cores);
}

/* As few strips as the scratch allows, and of even lengths. */
static void choose_strips(const pt_machine *machine, pt_kernel *kernel, pt_attention_strips *strips,
                          int64_t limit) {
  const pt_node *node = kernel->node;
  int64_t step = strips->row_step;
  if (row_count(node) % step <= step / 2)
    strips->extra_rows = row_count(node) % step;
  int64_t blocks = pt_min64(blocks_of(strips, row_count(node)),
                            share_of_blocks(kernel, machine->cores, node->output->shape.dims));
  int64_t most = pt_min64(blocks, pt_ceil_div64(AMPLE_ROWS, step));
  while (most > 1 && lay_out_strips(node->attention, strips, rows_of(node, strips, most)) > limit)
    most--;
  strips->strip_blocks = pt_even_part(blocks, most);
  kernel->scratch_bytes =
      lay_out_strips(node->attention, strips, rows_of(node, strips, strips->strip_blocks));
}

static double strip_cycles(const pt_kernel *kernel, int64_t rows) {
  const pt_attention *attention = kernel->node->attention;
  const pt_attention_strips *strips = kernel->detail;
  double cycles = 0;
  for (int i = 0; i < attention->count && rows > 0; i++) {
    const pt_kernel *own = strips->stages[i].kernel;
    int64_t box[PT_MAX_RANK];
    set_extents(&attention->stages[i], rows, box);
    cycles += STRIP_CYCLES + (double)own->cycles(own, &strips->one_core, box);
  }
  return cycles;
}

static int64_t attention_cycles(const pt_kernel *kernel, const pt_machine *machine,
                                const int64_t *extents) {
  const pt_attention_strips *strips = kernel->detail;
  int axis = kernel->node->attention->row_axis;
  int64_t head_rows = axis < 0 ? 1 : extents[axis], head_blocks = blocks_of(strips, head_rows);
  int64_t share = share_of_blocks(kernel, machine->cores, extents);
  int64_t rows = pt_min64(share * strips->row_step + strips->extra_rows, head_rows);
  int64_t longest = rows_of(kernel->node, strips, strips->strip_blocks), whole = rows / longest;
  double cycles =
      (double)whole * strip_cycles(kernel, longest) + strip_cycles(kernel, rows % longest);
  return pt_whole_cycles(KERNEL_CYCLES + cycles * fmax((double)share / (double)head_blocks, 1));
}

static pt_operand *operand_of(pt_kernel *kernel, pt_tensor *tensor) {
  for (int i = 0; i < kernel->operands.count; i++)
    if (kernel->operands.items[i].tensor == tensor)
      return &kernel->operands.items[i];
  PT_PUSH(tensor->graph->ctx, kernel->operands, pt_whole_operand(tensor));
  return &kernel->operands.items[kernel->operands.count - 1];
}

/* The node's rule has given it most of them, with their accesses. */
static void complete_operands(pt_kernel *kernel, const pt_attention_strips *strips) {
  const pt_attention *attention = kernel->node->attention;
  for (int i = 0; i < attention->count; i++) {
    const pt_kernel *own = strips->stages[i].kernel;
    for (int k = 1; k < own->operands.count; k++) {
      const pt_operand *needed = &own->operands.items[k];
      if (pt_stage_of(attention, needed->tensor) >= 0)
        continue;
      pt_operand *operand = operand_of(kernel, needed->tensor);
      operand->slack_bytes = (int)pt_max64(operand->slack_bytes, needed->slack_bytes);
    }
  }
  if (strips->key_step == 0)
    return;
  pt_expr_list parts = pt_expr_parts(attention->visible_keys);
  for (int i = 0; i < parts.count; i++)
    if (parts.items[i]->op == PT_OP_LOAD)
      operand_of(kernel, parts.items[i]->tensor);
  pt_free(kernel->node->output->graph->ctx, parts.items);
}

/* Of the parts of all operands that a few rows of one head need. */
static int64_t head_bytes(const pt_kernel *kernel, int64_t rows) {
  const pt_attention *attention = kernel->node->attention;
  int64_t extents[PT_MAX_RANK] = {0}, total = 0;
  pt_interval box[PT_MAX_RANK];
  set_extents(&attention->stages[attention->count - 1], rows, extents);
  for (int axis = 0; axis < PT_MAX_RANK; axis++)
    box[axis] = (pt_interval){0, extents[axis]};
  for (int i = 0; i < kernel->operands.count; i++) {
    const pt_operand *operand = &kernel->operands.items[i];
    int64_t bytes = pt_type_bytes(operand->tensor->type);
    for (int dim = 0; dim < operand->tensor->shape.rank; dim++) {
      pt_interval needed = pt_operand_interval(operand, dim, box);
      bytes *= needed.end - needed.begin;
    }
    total += bytes;
  }
  return total;
}

/* For all cores. In L1 it leaves room for a tile with some rows for each, if there can be one. */
static int64_t scratch_limit(const pt_machine *machine, const pt_kernel *kernel) {
  int64_t l1 = machine->budgets.l1, bytes = 0;
  if (l1) {
    int64_t most = l1 * MOST_L1_EIGHTHS / 8;
    int64_t rest = l1 - head_bytes(kernel, (int64_t)machine->cores * TILE_ROWS);
    return rest > l1 * LEAST_L1_EIGHTHS / 8 ? pt_min64(rest, most) : most;
  }
  for (int i = 0; i < kernel->operands.count; i++)
    bytes += pt_tensor_bytes(kernel->operands.items[i].tensor);
  if (machine->least_ram)
    return pt_max64(SMALL_FREE_BYTES, bytes / SMALL_OPERAND_SHARE);
  return pt_max64(FREE_BYTES, bytes / OPERAND_SHARE);
}

pt_kernel *pt_attention_kernel(const pt_machine *machine, const pt_node *node) {
  const pt_attention *attention = node->attention;
  pt_attention_strips *strips = PT_NEW(node->output->graph->ctx, pt_attention_strips);
  pt_kernel *kernel = pt_generic_kernel(machine, node);
  int64_t limit = scratch_limit(machine, kernel) / machine->cores;
  strips->one_core = *machine;
  strips->one_core.cores = 1;
  /* Kernels take a share of the L1 that they are told of. This leaves the strip more than half. */
  if (machine->budgets.l1)
    strips->one_core.budgets.l1 = pt_max64(limit + limit / 2, 1);
  strips->row_step = 1;
  for (int i = 0; i < attention->count; i++) {
    const pt_attention_stage *stage = &attention->stages[i];
    pt_kernel *own = stage_kernel(&strips->one_core, node, stage);
    strips->stages[i].kernel = own;
    if (stage->row_dim >= 0)
      strips->row_step = least_common_multiple(strips->row_step, own->step[stage->row_dim]);
  }
  const pt_kernel *last = strips->stages[attention->count - 1].kernel;
  strips->fills_weights = last->emit && last->term_step == 0 && has_idle_values(attention);
  if (attention->visible_keys)
    strips->key_step = key_step(attention, strips);

  kernel->name = strips->key_step ? "masked attention" : "attention";
  kernel->in_place = false;
  kernel->cycles = attention_cycles;
  kernel->detail = strips;
  set_extents(&attention->stages[attention->count - 1], strips->row_step, kernel->step);
  complete_operands(kernel, strips);
  choose_strips(machine, kernel, strips, limit);
  return kernel;
}
