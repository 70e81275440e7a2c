/* The code that every core runs: groups, strips, and each layer's description for the walker. */
#include "codegen/program/emitter.h"
#include "walker/walker.h"

/* Plain calls share a function, but not so many that LLVM's time grows faster than they do. */
enum { LAYERS_PER_FUNCTION = 16 };

LLVMValueRef pt_begin_step(pt_emitter *e, const char *name, int integer_count) {
  pt_builder *b = e->b;
  LLVMTypeRef parameters[] = {b->ptr, b->i32, b->i32, b->i32, b->i32};
  LLVMTypeRef type = LLVMFunctionType(b->void_type, parameters, 1 + integer_count, false);
  LLVMValueRef step =
      pt_function_begin(b, pt_format(b->ctx, "%s.%s", e->options->name, name), type);
  e->team = LLVMGetParam(step, 0);
  return step;
}

pt_bookmark pt_here(const pt_emitter *e) {
  return (pt_bookmark){LLVMGetInsertBlock(e->b->ir), e->team};
}

void pt_resume(pt_emitter *e, pt_bookmark at) {
  LLVMPositionBuilderAtEnd(e->b->ir, at.block);
  e->team = at.team;
}

LLVMValueRef pt_end_inlined_step(pt_emitter *e, LLVMValueRef step) {
  LLVMBuildRetVoid(e->b->ir);
  pt_add_attribute(e->b, step, LLVMAttributeFunctionIndex, "alwaysinline");
  return step;
}

static LLVMValueRef turn_function(pt_emitter *e, int index, const char *name,
                                  void (*emit)(pt_emitter *, const pt_walk *, LLVMValueRef)) {
  LLVMValueRef step = pt_begin_step(e, pt_format(e->b->ctx, "%s%d", name, index), 3);
  pt_walk walk = {&e->plan->layers.items[index], LLVMGetParam(step, 2), LLVMGetParam(step, 3)};
  emit(e, &walk, LLVMGetParam(step, 1));
  return pt_end_inlined_step(e, step);
}

static bool fetches_next(const pt_plan *plan, int index, bool external) {
  return index + 1 < plan->layers.count &&
         pt_has_early_copies(&plan->layers.items[index + 1], external);
}

static LLVMValueRef fetch_function(pt_emitter *e, int index, bool external) {
  if (!fetches_next(e->plan, index, external))
    return LLVMConstNull(e->b->ptr);
  LLVMValueRef step = pt_begin_step(e, pt_format(e->b->ctx, "fetch%d", index + 1), 0);
  pt_emit_early_copies(e, &e->plan->layers.items[index + 1], external);
  return pt_end_inlined_step(e, step);
}

uint32_t pt_walk_flags(const pt_plan *plan) {
  return (plan->machine->cores > 1 ? PT_WALK_SHARED : 0) | (plan->l1_bytes ? PT_WALK_COPIES : 0) |
         (plan->options.observed ? PT_WALK_OBSERVED : 0);
}

/* Where cache misses queue behind copies, cores that miss on different lines wait in turn, each for
 * the whole backlog. Unless the copies are a small part of a layer's time, that outweighs the
 * others' head start. */
static bool should_run_in_step(const pt_machine *machine, const pt_layer *layer) {
  const pt_copy_cost *cost = &machine->target.l1_copy;
  return cost->blocking_bytes_per_cycle &&
         pt_exposed_cycles(cost, layer->dma_bytes) >
             layer->kernel->cycles(layer->kernel, machine, pt_layer_output(layer)->shape.dims) / 6;
}

static LLVMValueRef describe_layer(pt_emitter *e, int index) {
  pt_builder *b = e->b;
  const pt_layer *layer = &e->plan->layers.items[index];
  uint32_t flags =
      pt_walk_flags(e->plan) | (should_run_in_step(b->machine, layer) ? PT_WALK_IN_STEP : 0);
  for (int i = 0; i < layer->kernel->operands.count; i++)
    if (layer->routes[i].staged.slots[0])
      flags |= i == 0 ? PT_WALK_WRITES_EXTERNAL : PT_WALK_READS_EXTERNAL;
  pt_bookmark caller = pt_here(e);
  LLVMValueRef copies = turn_function(e, index, "copies", pt_emit_turn_copies);
  LLVMValueRef compute = turn_function(e, index, "compute", pt_emit_compute);
  LLVMValueRef fetch = fetch_function(e, index, false), external = fetch_function(e, index, true);
  pt_resume(e, caller);
  return pt_emit_record(e, "layer",
                        PT_VALUES(copies, compute, fetch, external, pt_i32(b, index),
                                  pt_i32(b, flags), pt_i32(b, pt_fill_turns(layer)),
                                  pt_i32(b, pt_drain_turns(layer))));
}

static bool needs_walker(const pt_plan *plan, int index) {
  const pt_layer *layer = &plan->layers.items[index];
  for (int i = 0; i < layer->kernel->operands.count; i++)
    if (pt_nearest_relay(&layer->routes[i]))
      return true;
  return pt_tiles_per_part(layer, 0) > 1 || fetches_next(plan, index, false) ||
         fetches_next(plan, index, true);
}

pt_branch pt_if_leading(pt_emitter *e) {
  return pt_if(e->b, LLVMBuildIsNull(e->b->ir, pt_walker_call(e, "core", PT_VALUES(e->team)), ""));
}

void pt_emit_meeting(pt_emitter *e) {
  if (pt_walk_flags(e->plan) & (PT_WALK_SHARED | PT_WALK_COPIES))
    pt_walker_call(e, "meet", PT_VALUES(e->team, pt_i32(e->b, pt_walk_flags(e->plan))));
}

void pt_emit_notice(pt_emitter *e, int event, int index) {
  pt_builder *b = e->b;
  const pt_layer *layer = &e->plan->layers.items[index];
  if (!e->plan->options.observed)
    return;
  bool shows = event == PANTILE_EVENT_DONE && layer->is_whole;
  LLVMValueRef output = shows ? pt_emit_home(e, &layer->routes[0].home) : LLVMConstNull(b->ptr);
  pt_walker_call(e, "notify",
                 PT_VALUES(e->team, pt_i32(b, event), pt_i32(b, index), output,
                           pt_i32(b, shows ? pt_tensor_bytes(pt_layer_output(layer)) : 0)));
}

static void emit_strip(pt_emitter *e, int index, LLVMValueRef begin, LLVMValueRef end) {
  pt_walk walk = {&e->plan->layers.items[index], begin, end};
  if (needs_walker(e->plan, index)) {
    LLVMValueRef description = describe_layer(e, index);
    pt_walker_call(
        e, "tiles",
        PT_VALUES(e->team, description, pt_emit_tiles_per_part(e, &walk, 0), begin, end));
  } else {
    pt_emit_meeting(e);
    pt_emit_compute(e, &walk, pt_i32(e->b, 0));
  }
}

static void emit_slide(pt_emitter *e, const pt_layer *writer, LLVMValueRef begin,
                       LLVMValueRef keep) {
  pt_builder *b = e->b;
  const pt_place *home = &writer->routes[0].home;
  int64_t row_bytes = home->strides[pt_row_axis(pt_layer_output(writer))];
  LLVMValueRef start =
      LLVMBuildAnd(b->ir, pt_build_affine(b, keep, row_bytes, 0), pt_i32(b, -PT_ALIGNMENT), "");
  pt_emit_meeting(e);
  LLVMValueRef buffer = pt_emit_storage(e, home->storage);
  pt_walker_call(e, "slide",
                 PT_VALUES(e->team, pt_i32(b, pt_window_index(home->storage)), buffer, start,
                           pt_build_affine(b, begin, row_bytes, 0), pt_i32(b, b->machine->cores)));
}

static LLVMValueRef strip_function(pt_emitter *e, const pt_group *group) {
  pt_builder *b = e->b;
  LLVMValueRef step = pt_begin_step(e, pt_format(b->ctx, "strip%d", group->first), 4);
  LLVMValueRef begin = LLVMGetParam(step, 2), end = LLVMGetParam(step, 3);
  LLVMBasicBlockRef last = LLVMAppendBasicBlockInContext(b->llvm, step, "layer");
  LLVMValueRef choice =
      LLVMBuildSwitch(b->ir, LLVMGetParam(step, 1), last, (unsigned)(group->last - group->first));
  for (int index = group->first; index <= group->last; index++) {
    LLVMBasicBlockRef block = last;
    if (index < group->last) {
      block = LLVMInsertBasicBlockInContext(b->llvm, last, "layer");
      LLVMAddCase(choice, pt_i32(b, index - group->first), block);
    }
    LLVMPositionBuilderAtEnd(b->ir, block);
    const pt_layer *layer = &e->plan->layers.items[index];
    pt_emit_notice(e, PANTILE_EVENT_WORK, index);
    if (layer->routes[0].home.storage->window_of >= 0)
      emit_slide(e, layer, begin, LLVMGetParam(step, 4));
    emit_strip(e, index, begin, end);
    if (e->plan->options.observed)
      pt_emit_meeting(e);
    LLVMBuildRetVoid(b->ir);
  }
  pt_add_attribute(b, step, LLVMAttributeFunctionIndex, "noinline");
  return step;
}

static void emit_strips(pt_emitter *e, const pt_group *group) {
  pt_builder *b = e->b;
  pt_strip_entry *entries = PT_NEW_ARRAY(b->ctx, pt_strip_entry, group->strips.count);
  for (int i = 0; i < group->strips.count; i++) {
    const pt_strip *strip = &group->strips.items[i];
    assert(strip->end <= UINT16_MAX);
    entries[i] = (pt_strip_entry){(uint16_t)(strip->layer - group->first), (uint16_t)strip->begin,
                                  (uint16_t)strip->end, (uint16_t)strip->keep};
  }
  pt_bytes bytes = {(const uint8_t *)entries, sizeof *entries * group->strips.count};
  LLVMValueRef table = pt_emit_bytes(e, "strips", bytes, (int64_t)bytes.size);
  pt_bookmark caller = pt_here(e);
  LLVMValueRef step = strip_function(e, group);
  pt_resume(e, caller);
  pt_walker_call(e, "strips", PT_VALUES(e->team, table, pt_i32(b, group->strips.count), step));
}

static void emit_group(pt_emitter *e, const pt_group *group) {
  if (group->pipeline) {
    pt_emit_pipeline(e, group);
    return;
  }
  if (group->strips.count) {
    emit_strips(e, group);
  } else {
    pt_emit_notice(e, PANTILE_EVENT_WORK, group->first);
    emit_strip(e, group->first, pt_i32(e->b, 0), pt_i32(e->b, 0));
  }
  if (!e->plan->options.observed)
    return;
  pt_emit_meeting(e);
  for (int index = group->first; index <= group->last; index++)
    pt_emit_notice(e, PANTILE_EVENT_DONE, index);
}

/* A function for the groups from *next on; moves *next past those that it takes. */
static LLVMValueRef section_function(pt_emitter *e, int *next) {
  const pt_plan *plan = e->plan;
  const char *name = pt_format(e->b->ctx, "layers%d", plan->groups.items[*next].first);
  LLVMValueRef section = pt_begin_step(e, name, 0);
  for (int taken = 0; taken < LAYERS_PER_FUNCTION && *next < plan->groups.count; ++*next) {
    const pt_group *group = &plan->groups.items[*next];
    emit_group(e, group);
    taken += needs_walker(plan, group->first) ? LAYERS_PER_FUNCTION / 4 : 1;
  }
  LLVMBuildRetVoid(e->b->ir);
  pt_add_attribute(e->b, section, LLVMAttributeFunctionIndex, "noinline");
  return section;
}

LLVMValueRef pt_emit_layers(pt_emitter *e) {
  LLVMValueRef layers = pt_begin_step(e, "layers", 0);
  for (int next = 0; next < e->plan->groups.count;) {
    pt_bookmark caller = pt_here(e);
    LLVMValueRef section = section_function(e, &next);
    pt_resume(e, caller);
    LLVMBuildCall2(e->b->ir, LLVMGlobalGetValueType(section), section, &e->team, 1, "");
  }
  if (e->plan->l1_bytes)
    pt_walker_call(e, "await_batch", PT_VALUES(e->team));
  return pt_end_inlined_step(e, layers);
}
