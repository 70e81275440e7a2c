/* Which operands a kernel uses where they lie, outside L1, since a copy would cost more. */
#include "plan/tiles/candidates.h"

#include "graph/traverse.h"

/* Reached outside L1, so few take less than a copy and its barrier. Set by hand; not measured
 * against other values. */
enum { FEW_ELEMENTS_PER_CORE = 16 };

bool pt_is_outside_l1(const pt_plan *plan, const pt_storage *home) {
  return plan->machine->budgets.l1 && home->space != PT_SPACE_L1 && home->space != PT_SPACE_INPUT &&
         home->space != PT_SPACE_STEP;
}

/* A kernel that picks its step's slice out of a sequence must not fetch all the others too. */
static bool picks_slice_of(const pt_layer *layer, int operand) {
  enum { FEWEST_SLICES = 8 };
  const pt_kernel *kernel = layer->kernel;
  bool reads_step = false;
  for (int i = 1; i < kernel->operands.count; i++)
    reads_step |= layer->places[i].home.storage->space == PT_SPACE_STEP;
  return reads_step && kernel->can_run_far && kernel->node->kind == PT_NODE_COMPUTE &&
         !kernel->node->value->reduces &&
         pt_tensor_count(kernel->operands.items[operand].tensor) >=
             FEWEST_SLICES * pt_tensor_count(pt_layer_output(layer));
}

/* Whether generic loops touch the operand so seldom that one core could do it all outside L1. */
static bool is_seldom_touched(const pt_kernel *kernel, int operand) {
  const pt_node *node = kernel->node;
  int64_t outputs = pt_tensor_count(node->output);
  if (!kernel->can_run_far || node->kind != PT_NODE_COMPUTE || outputs > FEW_ELEMENTS_PER_CORE)
    return false;
  pt_expr_list parts = pt_expr_parts(node->value);
  pt_loop_trips loops = pt_loop_trips_of(parts);
  double own_loads = 0, hoisted_loads = 0; /* of each output; of all together */
  for (int i = 0; i < parts.count; i++) {
    const pt_expr *e = parts.items[i];
    if (e->tensor != kernel->operands.items[operand].tensor)
      continue;
    if (e->variables & ((UINT32_C(1) << PT_SLOT_COUNTER) - 1))
      own_loads += pt_repetitions(&loops, e);
    else
      hoisted_loads += pt_repetitions(&loops, e);
  }
  pt_free(node->output->graph->ctx, parts.items);
  return own_loads * (double)outputs <= FEW_ELEMENTS_PER_CORE &&
         hoisted_loads <= FEW_ELEMENTS_PER_CORE;
}

/* A kernel that looks up a few rows of a large table, as an embedding does, must not fetch it. */
static bool looks_up_little_of(const pt_layer *layer, int operand, int64_t bytes) {
  enum { LEAST_BYTES = 2048, BYTES_PER_LOOK_UP = 16 /* a far load takes about as long as these */ };
  const pt_kernel *kernel = layer->kernel;
  if (!kernel->can_run_far || kernel->node->kind != PT_NODE_COMPUTE ||
      kernel->node->value->reduces || bytes < LEAST_BYTES ||
      bytes < BYTES_PER_LOOK_UP * pt_tensor_count(pt_layer_output(layer)))
    return false;
  const pt_operand *table = &kernel->operands.items[operand];
  bool may_be_anywhere = false;
  for (int dim = 0; dim < table->tensor->shape.rank; dim++)
    may_be_anywhere |=
        table->access[dim].axis < 0 && table->access[dim].low < table->access[dim].high;
  return may_be_anywhere;
}

/* A layer that writes a few elements of a state, such as a frame of a history, does so where they
 * lie. Generic loops then read as few there too. */
bool pt_is_too_small_to_copy(const pt_plan *plan, const pt_layer *layer, int operand) {
  const pt_kernel *kernel = layer->kernel;
  if (!pt_is_external(layer->places[operand].home.storage) && is_seldom_touched(kernel, operand))
    return true;
  int64_t most = FEW_ELEMENTS_PER_CORE * plan->machine->cores;
  if (layer->places[0].home.storage->space != PT_SPACE_STATE ||
      pt_tensor_count(kernel->operands.items[operand].tensor) > most)
    return false;
  const pt_node *node = kernel->node;
  if (operand > 0 && node->kind == PT_NODE_UPDATE && pt_shape_count(node->update.domain) <= most &&
      pt_tensor_count(kernel->operands.items[operand].tensor) == 1)
    return !pt_is_external(layer->places[operand].home.storage); /* a position */
  return operand == 0 || (kernel->can_run_far && !kernel->node->value->reduces &&
                          pt_tensor_count(pt_layer_output(layer)) <= most);
}

bool pt_passes_through_l1(const pt_plan *plan, const pt_layer *layer, const pt_tiling_list *tilings,
                          int operand, const pt_tiling_conditions *conditions) {
  const pt_traffic *smallest = &tilings->items[tilings->count - 1].operands[operand];
  return pt_is_outside_l1(plan, layer->places[operand].home.storage) &&
         layer->kernel->operands.items[operand].effect != PT_EFFECT_IN_OUT &&
         !pt_is_too_small_to_copy(plan, layer, operand) && !picks_slice_of(layer, operand) &&
         !looks_up_little_of(layer, operand, tilings->items[0].operands[operand].bytes) &&
         pt_l1_buffer_bytes(smallest) <= conditions->far_above;
}
