#include "codegen/kernels/pool.h"

#include "codegen/expression.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "support/arithmetic.h"
#include "target/cost.h"

#include <math.h>

enum {
  MAX_REGISTERS = 4,
  MAX_COUNTERS = 4,
  UNROLLED_TERMS = 9,
  KERNEL_CYCLES = 60,
  LOOP_CYCLES = 4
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
} pool;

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

static bool match_term(pool *p, pt_expr *term) {
  if (term->op == PT_OP_SELECT) {
    p->condition = term->operands[0];
    if (p->condition->variables >> p->axis & 1 ||
        term->operands[2] != pt_reduction_identity(term->graph, p->op, term->type))
      return false;
    term = term->operands[1];
  }
  bool widens = term->op == PT_OP_CAST && term->type == PT_I32;
  p->load = widens ? term->operands[0] : term;
  return widens == (p->op == PT_OP_REDUCE_SUM) && p->load->op == PT_OP_LOAD &&
         (p->load->type == PT_I8 || p->load->type == PT_U8) && !p->load->tensor->packed_bits &&
         reads_neighbours(p->load, p->axis);
}

static bool match(pool *p, const pt_node *node) {
  int reductions = 0;
  pt_expr *outer = sole_reduction(node->value, &reductions), *term = outer;
  if (!outer || reductions > MAX_COUNTERS || outer->range.low == outer->range.high)
    return false;
  p->op = outer->op;
  for (p->terms = 1; term->op == p->op && p->terms <= INT32_MAX; term = term->operands[1]) {
    p->counters[p->counter_count++] = term->operands[0];
    p->terms *= pt_trips(term->operands[0]);
  }
  bool is_taken = p->op == PT_OP_REDUCE_SUM ? p->terms <= p->unit->most_summed
                                            : p->op == PT_OP_REDUCE_MAX && p->unit->takes_maxima;
  if (!is_taken || p->counter_count != reductions || !match_term(p, term))
    return false;
  p->reduction = pt_variable(outer->graph, PT_SLOT_SUM, outer->type, (int64_t)outer->range.low,
                             (int64_t)outer->range.high);
  p->rule = pt_replace(node->value, outer, p->reduction);
  return true;
}

typedef struct {
  const pt_frame *frame;
  const pool *p;
  pt_point point;
  pt_local states[MAX_REGISTERS][PT_POOL_STATES];
} emitter;

static void emit_term(emitter *e) {
  pt_builder *b = e->frame->b;
  const pool *p = e->p;
  pt_branch branch = pt_if(b, p->condition ? pt_emit_rule(e->frame, p->condition, &e->point)
                                           : LLVMConstAllOnes(b->i1));
  LLVMValueRef index[PT_MAX_RANK];
  for (int dim = 0; dim < p->load->operand_count; dim++)
    index[dim] = pt_emit_rule(e->frame, p->load->operands[dim], &e->point);
  LLVMValueRef address = pt_buffer_address(b, pt_frame_buffer(e->frame, p->load->tensor), index);
  for (int r = 0; r < p->registers; r++) {
    LLVMValueRef state[PT_POOL_STATES];
    for (int i = 0; i < PT_POOL_STATES; i++)
      state[i] = pt_local_get(b, e->states[r][i]);
    p->unit->add(b, p->op, p->load->type == PT_I8, state,
                 pt_build_offset(b, address, pt_i32(b, r * PT_POOL_LANES)));
    for (int i = 0; i < PT_POOL_STATES; i++)
      pt_local_set(b, e->states[r][i], state[i]);
  }
  pt_end_if(b, &branch);
}

/* `terms` are those of this counter and of the ones inside it. */
static void emit_terms(emitter *e, int depth, int64_t terms) {
  pt_builder *b = e->frame->b;
  if (depth == e->p->counter_count) {
    emit_term(e);
    return;
  }
  const pt_expr *counter = e->p->counters[depth];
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

static void emit_outputs(emitter *e) {
  pt_builder *b = e->frame->b;
  const pool *p = e->p;
  const pt_tensor *output = e->frame->kernel->node->output;
  bool is_signed = p->load->type == PT_I8;
  for (int r = 0; r < p->registers; r++)
    for (int i = 0; i < PT_POOL_STATES; i++)
      e->states[r][i] = pt_local_create(b, p->unit->start(b, p->op, is_signed));
  emit_terms(e, 0, p->terms);
  for (int r = 0; r < p->registers; r++) {
    LLVMValueRef state[PT_POOL_STATES];
    for (int i = 0; i < PT_POOL_STATES; i++)
      state[i] = pt_local_get(b, e->states[r][i]);
    pt_point point = e->point;
    point.lanes = PT_POOL_LANES;
    point.lane_slot = p->axis;
    point.variables[p->axis] = pt_build_affine(b, point.variables[p->axis], 1, r * PT_POOL_LANES);
    point.variables[PT_SLOT_SUM] =
        LLVMBuildIntCast2(b->ir, p->unit->result(b, p->op, is_signed, state),
                          pt_llvm_type(b, p->reduction->type, PT_POOL_LANES), is_signed, "");
    pt_emit_store(e->frame, output, pt_axes(output->graph, output->shape), &point,
                  pt_emit_rule(e->frame, p->rule, &point));
  }
}

static void emit(pt_frame *frame) {
  emitter e = {.frame = frame, .p = frame->kernel->detail};
  pt_loop loops[PT_MAX_RANK];
  for (int axis = 0; axis <= e.p->axis; axis++) {
    loops[axis] = pt_loop_begin(frame->b, "axis", frame->begin[axis], frame->end[axis],
                                frame->kernel->step[axis]);
    e.point.variables[axis] = loops[axis].index;
  }
  emit_outputs(&e);
  for (int axis = e.p->axis; axis >= 0; axis--)
    pt_loop_end(frame->b, &loops[axis]);
}

static int64_t kernel_cycles(const pt_kernel *kernel, const pt_machine *machine,
                             const int64_t *extents) {
  (void)machine;
  const pool *p = kernel->detail;
  double outputs = 1;
  for (int axis = 0; axis <= p->axis; axis++)
    outputs *= (double)extents[axis];
  return KERNEL_CYCLES + (int64_t)fmin(outputs * p->output_cycles, 1e15);
}

pt_kernel *pt_pool_kernel(const pt_machine *machine, const pt_node *node,
                          const pt_pool_unit *unit) {
  pool p = {.unit = unit, .axis = pt_innermost_axis(node->output->shape)};
  if (node->kind != PT_NODE_COMPUTE || machine->cores > 1 || p.axis < 0 ||
      node->output->packed_bits || node->output->shape.dims[p.axis] % PT_POOL_LANES != 0 ||
      !match(&p, node))
    return NULL;
  p.registers = (int)pt_gcd64(node->output->shape.dims[p.axis] / PT_POOL_LANES,
                              pt_min64(unit->registers, MAX_REGISTERS));
  p.output_cycles = (double)p.terms * (3 + (double)LOOP_CYCLES / p.registers) / PT_POOL_LANES +
                    pt_rule_cycles(&machine->target, p.rule) / 2;
  pt_kernel *kernel = pt_generic_kernel(machine, node);
  kernel->name = "pool";
  kernel->step[p.axis] = p.registers * PT_POOL_LANES;
  kernel->cycles = kernel_cycles;
  kernel->emit = emit;
  kernel->detail = pt_copy(node->output->graph->ctx, &p, sizeof p);
  return kernel;
}

static LLVMValueRef start_vector(pt_builder *b, pt_opcode op, bool is_signed) {
  (void)op, (void)is_signed;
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
  (void)b, (void)op, (void)is_signed;
  return state[0];
}

const pt_pool_unit pt_vector_pool_unit = {.registers = MAX_REGISTERS,
                                          .most_summed = INT32_MAX,
                                          .start = start_vector,
                                          .add = add_vector,
                                          .result = vector_result};
