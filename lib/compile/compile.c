#include "compile/compile.h"

#include "codegen/arrays.h"
#include "codegen/elf.h"
#include "compile/flash.h"
#include "graph/loop.h"
#include "graph/origin.h"
#include "graph/timeline.h"
#include "import/foreign.h"
#include "passes/interface/interface.h"
#include "passes/interface/states.h"
#include "passes/passes.h"
#include "support/arithmetic.h"
#include "support/held.h"
#include "support/os.h"
#include "support/stream.h"

#include <ctype.h>
#include <string.h>

const char *pt_model_name(pt_context *ctx, const char *path) {
  const char *name = pt_base_name(path), *extension = strrchr(name, '.');
  return extension ? pt_format(ctx, "%.*s", (int)(extension - name), name) : name;
}

pt_model_file pt_open_model(pt_context *ctx, const char *path) {
  pt_refuse_folder(ctx, path);
  pt_model_file file = {.bytes = pt_read_file(ctx, path), .name = pt_model_name(ctx, path)};
  const char *name = pt_base_name(path);
  file.folder = name == path ? "." : pt_format(ctx, "%.*s", (int)(name - path), path);
  ctx->file = path;
  return file;
}

static const char *identifier_from(pt_context *ctx, const char *name) {
  char *identifier = pt_format(ctx, "%s%s", isalpha((unsigned char)*name) ? "" : "model_", name);
  for (char *letter = identifier; *letter; letter++)
    if (!isalnum((unsigned char)*letter))
      *letter = '_';
  return identifier;
}

pt_compilation *pt_compilation_create(pt_context *ctx, const pt_machine *machine,
                                      const pt_options *options, pt_model_file file) {
  pt_compilation *c = PT_NEW(ctx, pt_compilation);
  *c = (pt_compilation){.ctx = ctx, .machine = machine, .options = *options, .file = file};
  c->program.name = options->name ? options->name : identifier_from(ctx, file.name);
  c->program.constant_section = options->weights_section;
  return c;
}

static pt_terminal_list copy_terminals(pt_context *ctx, pt_terminal_list terminals) {
  pt_terminal_list copy = {0};
  for (int i = 0; i < terminals.count; i++)
    PT_PUSH(ctx, copy, terminals.items[i]);
  return copy;
}

static int64_t count_macs(const pt_graph *graph) {
  int64_t macs = 0;
  for (int i = 0; i < graph->nodes.count; i++)
    if (!graph->nodes.items[i]->output->is_constant)
      macs = pt_checked_add(graph->ctx, macs, pt_node_macs(graph->nodes.items[i]));
  return macs;
}

static void import_graph(void *compilation) {
  pt_compilation *c = compilation;
  pt_graph *graph = pt_import(c->ctx, c->file, &c->options.import);
  c->graph = graph;
  c->ctx->origin = (pt_origin){0};
  pt_nest_loops(graph);
  pt_rank_origins(graph);
  pt_describe_terminals(graph, &c->options.interface);
  pt_join_states(graph);
  if (c->options.import.samples_start_states)
    pt_start_states(graph, c->options.import.samples);
  c->declared_inputs = copy_terminals(c->ctx, graph->inputs);
  c->declared_outputs = copy_terminals(c->ctx, graph->outputs);
  c->macs = count_macs(graph);
}

static void import_and_optimize(void *compilation) {
  import_graph(compilation);
  pt_compile_graph(compilation);
}

static bool gets_through_passes(const pt_compilation *c, bool unrolls_subgraphs) {
  pt_machine unbounded = *c->machine;
  unbounded.budgets.flash = 0;
  pt_compilation trial = *c;
  trial.machine = &unbounded;
  trial.options.import.unrolls_subgraphs = unrolls_subgraphs;
  trial.options.passes.print_after = 0;
  return pt_attempt_quietly(c->ctx, import_and_optimize, &trial).succeeded;
}

/* A loop stays in float if its scales change from step to step. Unrolled, it need not. */
static bool must_unroll_for_integers(const pt_compilation *c) {
  const pt_graph *graph = c->graph;
  return c->options.integer_only && graph->keeps_subgraphs && graph->has_quantizers &&
         !graph->has_fixed_arithmetic && !gets_through_passes(c, false) &&
         gets_through_passes(c, true);
}

pt_graph *pt_compile_import(pt_compilation *c) {
  if (c->graph)
    return c->graph;
  import_graph(c);
  if (must_unroll_for_integers(c)) {
    c->options.import.unrolls_subgraphs = true;
    pt_attempt_quietly(c->ctx, import_graph, c); /* its notes have been given */
  }
  return c->graph;
}

pt_graph *pt_compile_graph(pt_compilation *c) {
  pt_graph *graph = pt_compile_import(c);
  if (c->is_optimized)
    return graph;
  c->is_optimized = true;
  if (c->machine->budgets.flash)
    pt_fit_optimization(c);

  bool has_run_time_scales = pt_has_run_time_scales(graph);
  pt_run_passes(graph, c->machine, &c->options.interface, &c->options.passes);
  c->ctx->origin = (pt_origin){0};
  if (pt_graph_pace(graph).run_frames)
    c->macs = count_macs(graph);
  pt_report_floats(graph, has_run_time_scales, c->options.integer_only);
  return graph;
}

static bool may_need_lean_kernels(const pt_machine *machine) {
  return machine->target.choose_lean_kernel && pt_has_memory_budget(machine);
}

pt_compilation *pt_compilation_variant(pt_compilation *c, pt_plan_options options) {
  pt_compile_graph(c);
  /* In these cases only the plan says which kernels the model has. */
  if (c->machine->spends_flash || may_need_lean_kernels(c->machine))
    options.upgrades = pt_compile_plan(c)->options.upgrades;
  pt_compilation *variant = pt_copy(c->ctx, c, sizeof *c);
  variant->options.plan = options;
  variant->is_variant = true;
  variant->plan = NULL;
  variant->object = (pt_object){0};
  return variant;
}

static pt_backend *build_module(pt_compilation *c, const pt_plan *plan, pt_code_form form,
                                pt_bulk_constants *bulk) {
  pt_linkage linkage = c->options.linkage;
  linkage.position_independent = c->machine->target.position_independent;
  pt_backend *backend =
      pt_backend_create(c->ctx, c->machine, c->program.name, linkage.position_independent);
  /* Only a reader of the IR needs names for values and blocks, and making them takes time. */
  LLVMContextSetDiscardValueNames(LLVMGetModuleContext(backend->module), form == PT_FORM_OBJECT);
  pt_builder *b = pt_builder_create(c->ctx, c->machine, backend->module);
  pt_emit_program(b, plan, &c->program);
  c->ctx->origin = (pt_origin){0};
  pt_backend_optimize(backend);
  pt_define_bulk_constants(b, form != PT_FORM_OBJECT);
  pt_assign_sections(backend, linkage);
  if (linkage.debug_info)
    pt_add_debug_info(backend, c->ctx->file ? c->ctx->file : c->file.name);
  *bulk = b->bulk_constants;
  return backend;
}

static pt_bytes generate(pt_compilation *c, const pt_plan *plan, pt_code_form form) {
  pt_bulk_constants bulk;
  const pt_backend *backend = build_module(c, plan, form, &bulk);
  return pt_backend_emit(backend, form, bulk);
}

static int64_t build_object(const pt_plan *plan, void *compilation) {
  pt_compilation *c = compilation;
  pt_bulk_constants bulk;
  pt_backend *backend = build_module(c, plan, PT_FORM_OBJECT, &bulk);
  backend->frames = pt_watch_frames(c->ctx, backend->module);
  pt_bytes elf = pt_backend_emit(backend, PT_FORM_OBJECT, bulk);
  c->object = (pt_object){.bytes = elf,
                          .code_bytes = pt_elf_loaded_bytes(elf, true),
                          .const_bytes = pt_elf_loaded_bytes(elf, false),
                          .frames = backend->frames};
  return c->object.code_bytes + c->object.const_bytes;
}

/* The planner builds several objects, and only that of its last plan is examined. */
static void complete_object(pt_compilation *c) {
  if (!c->object.bytes.data)
    build_object(c->plan, c);
  pt_demands *demands = &c->object.demands;
  if (demands->stack_bytes)
    return;
  const pt_target *target = &c->machine->target;
  demands->stack_bytes = pt_stack_bytes(c->object.frames, target, c->object.bytes);
  demands->vector_bits = target->vector_register_bits;
  if (!target->instruction_set->needs)
    return;
  pt_code_stretches code = pt_elf_code(c->ctx, c->object.bytes);
  assert(code.count > 0);
  for (int i = 0; i < code.count; i++)
    demands->needs |= target->instruction_set->needs(target, code.items[i]);
}

/* Where the header promises stacks and the code needs more, they grow, at the cost of the L1 that
 * the default budget had left for tiles. Returns whether they did. */
static bool grow_stacks(pt_compilation *c) {
  enum { STEP_BYTES = 128 };
  const pt_target *usual = &c->machine->target;
  if (!usual->worker_stack_bytes)
    return false;
  complete_object(c);
  int64_t stack_bytes = c->object.demands.stack_bytes;
  if (stack_bytes <= usual->worker_stack_bytes)
    return false;
  int more = (int)pt_round_up64(stack_bytes - usual->worker_stack_bytes, STEP_BYTES);
  pt_machine *machine = pt_copy(c->ctx, c->machine, sizeof *machine);
  machine->target.main_stack_bytes += more;
  machine->target.worker_stack_bytes += more;
  machine->target.budgets.l1 -= (int64_t)more * usual->max_cores;
  int64_t left = machine->target.budgets.l1;
  if (left <= 0)
    pt_fail(c->ctx, "each core would need a stack of %" PRId64 " bytes; --all-nodes fuses less",
            stack_bytes);
  if (machine->budgets.l1 == usual->budgets.l1)
    machine->budgets.l1 = left;
  c->machine = machine;
  return true;
}

static void plan_with_stacks(void *compilation) {
  pt_compilation *c = compilation;
  pt_plan_options options = c->options.plan;
  options.spares_drivers = c->options.budgets.l2 == PT_DEFAULT_BUDGET;
  do {
    c->object = (pt_object){0};
    c->plan = pt_plan_graph(c->graph, c->machine, options, build_object, c);
    c->machine = c->plan->machine;
  } while (grow_stacks(c));
}

/* With the target's usual kernels, or else its lean ones. Only the last refusal is reported. */
static void plan_with_fitting_kernels(pt_compilation *c) {
  if (may_need_lean_kernels(c->machine)) {
    pt_compilation *trial = pt_copy(c->ctx, c, sizeof *c);
    pt_held_attempt usual = pt_attempt_quietly(c->ctx, plan_with_stacks, trial);
    if (usual.succeeded) {
      pt_accept_attempt(usual);
      *c = *trial;
      return;
    }
    pt_machine *lean = pt_copy(c->ctx, c->machine, sizeof *lean);
    lean->target.choose_kernel = lean->target.choose_lean_kernel;
    lean->target.choose_lean_kernel = NULL;
    c->machine = lean;
  }
  plan_with_stacks(c);
}

pt_plan *pt_compile_plan(pt_compilation *c) {
  if (c->plan)
    return c->plan;
  pt_compile_graph(c);
  const pt_machine *given = c->machine;
  if (!c->is_variant && (given->spends_flash || given->budgets.flash))
    pt_plan_with_upgrades(c);
  else
    plan_with_fitting_kernels(c);
  if (c->machine->target.worker_stack_bytes != given->target.worker_stack_bytes && !c->is_variant)
    pt_note(c->ctx, "this model needs larger stacks than most: %d bytes for core 0, %d for others",
            c->machine->target.main_stack_bytes, c->machine->target.worker_stack_bytes);
  return c->plan;
}

const pt_object *pt_compile_object(pt_compilation *c) {
  pt_compile_plan(c);
  complete_object(c);
  return &c->object;
}

pt_bytes pt_compile_emit(pt_compilation *c, pt_emit emit) {
  static const pt_code_form forms[] = {[PT_EMIT_LLVM] = PT_FORM_LLVM,
                                       [PT_EMIT_BITCODE] = PT_FORM_BITCODE,
                                       [PT_EMIT_ASSEMBLY] = PT_FORM_ASSEMBLY};
  if (emit == PT_EMIT_OBJECT)
    return pt_compile_object(c)->bytes;
  if (emit != PT_EMIT_GRAPH && emit != PT_EMIT_PLAN)
    return generate(c, pt_compile_plan(c), forms[emit]);
  pt_stream *stream = pt_stream_create(c->ctx);
  if (emit == PT_EMIT_GRAPH)
    pt_graph_print(pt_compile_graph(c), stream->file);
  else
    pt_plan_print(pt_compile_plan(c), stream->file);
  return pt_stream_bytes(stream);
}

pt_bytes pt_compile_header(pt_compilation *c) {
  pt_stream *stream = pt_stream_create(c->ctx);
  const pt_object *object = pt_compile_object(c);
  pt_write_header(c->plan, &c->program, object->demands, stream->file);
  return pt_stream_bytes(stream);
}
