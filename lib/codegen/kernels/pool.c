#include "codegen/kernels/pool.h"

#include "codegen/expression.h"
#include "codegen/kernels/indexing.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "target/cost.h"

enum { MAX_REGISTERS = 4, MAX_COUNTERS = 4, UNROLLED_TERMS = 9 /* a 3x3 window */ };

/* Estimates, chosen by trial and not measured further. */
enum {
  KERNEL_CYCLES = 60,
  TERM_CYCLES = 3, /* for one register */
  LOOP_CYCLES = 4, /* for one term of all registers */
};

typedef struct {
  const pt_pool_unit *unit;
  pt_opcode op;
  pt_expr *counters[MAX_COUNTERS]; /* outermost first */
  int counter_count;
  int64_t terms;
  pt_expr *condition; /* without which a term is left out; may be NULL */
  pt_expr *load;
  pt_expr *reduction; /* a variable in the slot of a convolution's sum */
  pt_expr *rule;      /* of that variable */
  int axis, registers;
  double output_cycles;
} pool_layer;

/* The outermost reduction, if all others lie inside it. */
static pt_expr *sole_reduction(pt_expr *rule, int *count) {
  pt_expr_list parts = pt_expr_parts(rule);
  pt_expr *last = NULL;
  for (int i = 0; i < parts.count; i++)
    if (pt_is_reduction(parts.items[i])) {
      last = parts.items[i];
      ++*count;
    }
  pt_free(rule->graph->ctx, parts.items);
  return last;
}

static bool reads_neighbours(const pt_expr *load, int axis) {
  int last = load->operand_count - 1;
  for (int dim = 0; dim < last; dim++)
    if (load->operands[dim]->variables >> axis & 1)
      return false;
  int64_t step;
  return last >= 0 && pt_linear_step(load->operands[last], axis, &step) && step == 1;
}

static bool match_term(pool_layer *pool, pt_expr *term) {
  if (term->op == PT_OP_SELECT) {
    pool->condition = term->operands[0];
    if (pool->condition->variables >> pool->axis & 1 ||
        term->operands[2] != pt_reduction_identity(term->graph, pool->op, term->type))
      return false;
    term = term->operands[1];
  }
  bool widens = term->op == PT_OP_CAST && term->type == PT_I32;
  pool->load = widens ? term->operands[0] : term;
  return widens == (pool->op == PT_OP_REDUCE_SUM) && pool->load->op == PT_OP_LOAD &&
         (pool->load->type == PT_I8 || pool->load->type == PT_U8) &&
         !pool->load->tensor->packed_bits && reads_neighbours(pool->load, pool->axis);
}

static bool match(pool_layer *pool, const pt_node *node) {
  int reductions = 0;
  pt_expr *outer = sole_reduction(node->value, &reductions);
  pt_expr *term = outer;
  if (!outer || reductions > MAX_COUNTERS || outer->range.low == outer->range.high)
    return false;
  pool->op = outer->op;
  for (pool->terms = 1; term->op == pool->op && pool->terms <= INT32_MAX;
       term = term->operands[1]) {
    pool->counters[pool->counter_count++] = term->operands[0];
    pool->terms *= pt_trips(term->operands[0]);
  }
  bool is_taken = pool->op == PT_OP_REDUCE_SUM
                      ? pool->terms <= pool->unit->most_summed
                      : pool->op == PT_OP_REDUCE_MAX && pool->unit->takes_maxima;
  if (!is_taken || pool->counter_count != reductions || !match_term(pool, term))
    return false;
  pool->reduction = pt_variable(outer->graph, PT_SLOT_SUM, outer->type, (int64_t)outer->range.low,
                                (int64_t)outer->range.high);
  pool->rule = pt_replace(node->value, outer, pool->reduction);
  return true;
}

typedef struct {
  const pt_frame *frame;
  const pool_layer *pool;
  pt_point point;
  pt_local states[MAX_REGISTERS][PT_POOL_STATES];
} pool_emitter;

static void emit_term(pool_emitter *e) {
  pt_builder *b = e->frame->b;
  const pool_layer *pool = e->pool;
  pt_branch branch = pt_if(b, pool->condition ? pt_emit_rule(e->frame, pool->condition, &e->point)
                                              : LLVMConstAllOnes(b->i1));
  LLVMValueRef address = pt_load_address(e->frame, pool->load, e->point);
  for (int r = 0; r < pool->registers; r++) {
    LLVMValueRef state[PT_POOL_STATES];
    for (int i = 0; i < PT_POOL_STATES; i++)
      state[i] = pt_local_get(b, e->states[r][i]);
    pool->unit->add(b, pool->op, pool->load->type == PT_I8, state,
                    pt_build_past(b, address, r * PT_POOL_LANES));
    for (int i = 0; i < PT_POOL_STATES; i++)
      pt_local_set(b, e->states[r][i], state[i]);
  }
  pt_end_if(b, &branch);
}

/* `terms` are those of this counter and of the ones inside it. */
static void emit_terms(pool_emitter *e, int depth, int64_t terms) {
  pt_builder *b = e->frame->b;
  if (depth == e->pool->counter_count) {
    emit_term(e);
    return;
  }
  const pt_expr *counter = e->pool->counters[depth];
  if (terms <= UNROLLED_TERMS && b->machine->optimization != PT_OPTIMIZE_SIZE) {
    for (int64_t i = counter->first; i <= counter->last; i++) {
      e->point.variables[counter->slot] = pt_i32(b, i);
      emit_terms(e, depth + 1, terms / pt_trips(counter));
    }
    return;
  }
  pt_loop loop =
      pt_loop_begin(b, "term", pt_i32(b, counter->first), pt_i32(b, counter->last + 1), 1);
  e->point.variables[counter->slot] = loop.index;
  emit_terms(e, depth + 1, terms / pt_trips(counter));
  pt_loop_end(b, &loop);
}

static void emit_outputs(pool_emitter *e) {
  pt_builder *b = e->frame->b;
  const pool_layer *pool = e->pool;
  const pt_tensor *output = e->frame->kernel->node->output;
  bool is_signed = pool->load->type == PT_I8;
  for (int r = 0; r < pool->registers; r++)
    for (int i = 0; i < PT_POOL_STATES; i++)
      e->states[r][i] = pt_local_create(b, pool->unit->start(b, pool->op, is_signed));
  emit_terms(e, 0, pool->terms);
  for (int r = 0; r < pool->registers; r++) {
    LLVMValueRef state[PT_POOL_STATES];
    for (int i = 0; i < PT_POOL_STATES; i++)
      state[i] = pt_local_get(b, e->states[r][i]);
    pt_point point = e->point;
    point.lanes = PT_POOL_LANES;
    point.lane_slot = pool->axis;
    point.variables[pool->axis] =
        pt_build_affine(b, point.variables[pool->axis], 1, r * PT_POOL_LANES);
    point.variables[PT_SLOT_SUM] =
        LLVMBuildIntCast2(b->ir, pool->unit->result(b, pool->op, is_signed, state),
                          pt_llvm_type(b, pool->reduction->type, PT_POOL_LANES), is_signed, "");
    pt_emit_store(e->frame, output, pt_axes(output->graph, output->shape), &point,
                  pt_emit_rule(e->frame, pool->rule, &point));
  }
}

static void emit(pt_frame *frame) {
  pool_emitter e = {.frame = frame, .pool = frame->kernel->detail};
  pt_loop loops[PT_MAX_RANK];
  for (int axis = 0; axis <= e.pool->axis; axis++) {
    loops[axis] = pt_loop_begin(frame->b, "axis", frame->begin[axis], frame->end[axis],
                                frame->kernel->step[axis]);
    e.point.variables[axis] = loops[axis].index;
  }
  emit_outputs(&e);
  for (int axis = e.pool->axis; axis >= 0; axis--)
    pt_loop_end(frame->b, &loops[axis]);
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  const pool_layer *pool = kernel->detail;
  double outputs = 1;
  for (int axis = 0; axis <= pool->axis; axis++)
    outputs *= (double)extents[axis];
  return KERNEL_CYCLES + pt_whole_cycles(outputs * pool->output_cycles);
}

pt_kernel *pt_pool_kernel(const pt_machine *machine, const pt_node *node,
                          const pt_pool_unit *unit) {
  pool_layer pool = {.unit = unit, .axis = pt_innermost_axis(node->output->shape)};
  if (node->kind != PT_NODE_COMPUTE || machine->cores > 1 || pool.axis < 0 ||
      node->output->packed_bits || node->output->shape.dims[pool.axis] % PT_POOL_LANES != 0 ||
      !match(&pool, node))
    return NULL;
  pool.registers = (int)pt_gcd64(node->output->shape.dims[pool.axis] / PT_POOL_LANES,
                                 pt_min64(unit->registers, MAX_REGISTERS));
  pool.output_cycles =
      (double)pool.terms * (TERM_CYCLES + (double)LOOP_CYCLES / pool.registers) / PT_POOL_LANES +
      pt_rule_cycles(&machine->target, pool.rule) / 2;
  pt_kernel *kernel = pt_generic_kernel(machine, node);
  kernel->name = "pool";
  kernel->step[pool.axis] = pool.registers * PT_POOL_LANES;
  kernel->cycles = kernel_cycles;
  kernel->emit = emit;
  kernel->detail = pt_copy(node->output->graph->ctx, &pool, sizeof pool);
  return kernel;
}

static LLVMValueRef start_vector(pt_builder *b, pt_opcode op, bool is_signed) {
  (void)op;
  (void)is_signed;
  return LLVMConstNull(pt_llvm_type(b, PT_I32, PT_POOL_LANES));
}

static void add_vector(pt_builder *b, pt_opcode op, bool is_signed,
                       LLVMValueRef state[PT_POOL_STATES], LLVMValueRef address) {
  (void)op;
  LLVMValueRef bytes = pt_build_load(b, pt_llvm_type(b, PT_I8, PT_POOL_LANES), address, 1);
  state[0] = LLVMBuildAdd(b->ir, state[0],
                          LLVMBuildIntCast2(b->ir, bytes, LLVMTypeOf(state[0]), is_signed, ""), "");
}

static LLVMValueRef vector_result(pt_builder *b, pt_opcode op, bool is_signed,
                                  const LLVMValueRef state[PT_POOL_STATES]) {
  (void)b;
  (void)op;
  (void)is_signed;
  return state[0];
}

const pt_pool_unit pt_vector_pool_unit = {.registers = MAX_REGISTERS,
                                          .most_summed = INT32_MAX,
                                          .start = start_vector,
                                          .add = add_vector,
                                          .result = vector_result};
