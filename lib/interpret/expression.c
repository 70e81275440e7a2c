/* An expression becomes a list of steps, each of which works on a batch of points. A step stands in
 * the innermost reduction whose counter it needs, so it runs only as often as it changes. */
#include "interpret/internal.h"

#include "graph/operation.h"
#include "support/arithmetic.h"

#include <string.h>

typedef struct scheduled_step scheduled_step;

typedef struct {
  PT_LIST(scheduled_step *) steps;
  pt_map by_expr;
  int depth;
} step_scope;

struct scheduled_step {
  const pt_expr *e;
  scheduled_step *operands[PT_MAX_RANK];
  int varies; /* 1 if each point has its own value, 0 if the first serves all */
  pt_scalar *values;
  const void *data; /* of a load */
  step_scope body;  /* of a reduction */
};

struct pt_evaluator {
  pt_context *ctx;
  pt_data_source *source;
  void *user;
  step_scope top;
  scheduled_step *result;
  step_scope *binders[PT_SLOT_COUNT]; /* while the steps are being made */
};

static step_scope *scope_of(pt_evaluator *evaluator, const pt_expr *e) {
  step_scope *innermost = &evaluator->top;
  for (int slot = 0; slot < PT_SLOT_COUNT; slot++) {
    step_scope *binder = evaluator->binders[slot];
    if (e->variables >> slot & 1 && binder && binder->depth > innermost->depth)
      innermost = binder;
  }
  return innermost;
}

static scheduled_step *schedule(pt_evaluator *evaluator, const pt_expr *e, int depth) {
  step_scope *home = scope_of(evaluator, e);
  scheduled_step *s = pt_map_get(&home->by_expr, e);
  if (s)
    return s;
  s = PT_NEW(evaluator->ctx, scheduled_step);
  s->e = e;
  s->varies = e->op == PT_OP_VARIABLE && home == &evaluator->top;

  int slot = pt_is_reduction(e) ? e->operands[0]->slot : 0;
  step_scope *shadowed = evaluator->binders[slot];
  if (pt_is_reduction(e)) {
    depth++;
    s->body.depth = depth;
    evaluator->binders[slot] = &s->body;
  }
  for (int i = 0; i < e->operand_count; i++) {
    s->operands[i] = schedule(evaluator, e->operands[i], depth);
    s->varies |= s->operands[i]->varies;
  }
  evaluator->binders[slot] = shadowed;

  s->values = PT_NEW_ARRAY(evaluator->ctx, pt_scalar, s->varies ? PT_EVALUATION_BATCH : 1);
  s->values[0] = e->constant;
  if (e->op == PT_OP_LOAD)
    s->data =
        evaluator->source ? evaluator->source(e->tensor, evaluator->user) : pt_data(e->tensor);
  pt_map_put(evaluator->ctx, &home->by_expr, e, s);
  PT_PUSH(evaluator->ctx, home->steps, s);
  return s;
}

pt_evaluator *pt_evaluator_create_with(pt_expr *e, pt_data_source *source, void *user) {
  pt_evaluator *evaluator = PT_NEW(e->graph->ctx, pt_evaluator);
  *evaluator = (pt_evaluator){.ctx = e->graph->ctx, .source = source, .user = user};
  evaluator->result = schedule(evaluator, e, 0);
  return evaluator;
}

pt_evaluator *pt_evaluator_create(pt_expr *e) { return pt_evaluator_create_with(e, NULL, NULL); }

static void destroy_scope(pt_context *ctx, step_scope *steps) {
  for (int i = 0; i < steps->steps.count; i++) {
    destroy_scope(ctx, &steps->steps.items[i]->body);
    pt_free(ctx, steps->steps.items[i]->values);
    pt_free(ctx, steps->steps.items[i]);
  }
  pt_free(ctx, steps->steps.items);
  pt_map_clear(ctx, &steps->by_expr);
}

void pt_evaluator_destroy(pt_evaluator *evaluator) {
  destroy_scope(evaluator->ctx, &evaluator->top);
  pt_free(evaluator->ctx, evaluator);
}

static pt_scalar value_at(const scheduled_step *s, int point) {
  return s->values[point * s->varies];
}

PT_ALWAYS_INLINE void apply_each(pt_opcode op, pt_arithmetic type, const scheduled_step *a,
                                 const scheduled_step *b, pt_scalar *out, int count) {
  const pt_scalar *x = a->values, *y = b->values;
  ptrdiff_t x_stride = a->varies, y_stride = b->varies;
  for (int i = 0; i < count; i++)
    out[i] = pt_apply(op, type, x[i * x_stride], y[i * y_stride]);
}

/* The common operations get a loop of their own, without the choice inside. */
static void apply(pt_opcode op, pt_arithmetic type, const scheduled_step *a,
                  const scheduled_step *b, pt_scalar *out, int count) {
#define SPECIALISED(opcode)                                                                        \
  case opcode:                                                                                     \
    apply_each(opcode, type, a, b, out, count);                                                    \
    break
  switch (op) {
    SPECIALISED(PT_OP_ADD);
    SPECIALISED(PT_OP_SUB);
    SPECIALISED(PT_OP_MUL);
    SPECIALISED(PT_OP_MIN);
    SPECIALISED(PT_OP_MAX);
    SPECIALISED(PT_OP_AND);
    SPECIALISED(PT_OP_SHR);
    SPECIALISED(PT_OP_LT);
    SPECIALISED(PT_OP_LE);
  default:
    apply_each(op, type, a, b, out, count);
  }
#undef SPECIALISED
}

static void load(scheduled_step *s, int count) {
  const pt_tensor *tensor = s->e->tensor;
  int64_t strides[PT_MAX_RANK], fixed = 0, positions[PT_EVALUATION_BATCH];
  pt_shape_strides(tensor->shape, strides);
  memset(positions, 0, (size_t)count * sizeof positions[0]);
  for (int k = 0; k < tensor->shape.rank; k++) {
    const pt_scalar *index = s->operands[k]->values;
    if (!s->operands[k]->varies)
      fixed += index[0].i * strides[k];
    else
      for (int i = 0; i < count; i++)
        positions[i] += index[i].i * strides[k];
  }
  for (int i = 0; i < count; i++)
    s->values[i] = pt_scalar_read(tensor->type, s->data, fixed + positions[i]);
}

static void run_scope(const step_scope *steps, int count);

static void reduce(scheduled_step *s, int points, int count) {
  const pt_expr *e = s->e, *counter = e->operands[0];
  /* Floats accumulate as doubles, and are rounded once. */
  pt_type type = pt_type_is_float(e->type) ? PT_F64 : e->type;
  const scheduled_step *body = s->operands[1];
  for (int64_t k = counter->first; k <= counter->last; k++) {
    s->operands[0]->values[0].i = k;
    run_scope(&s->body, points);
    if (k == counter->first)
      memcpy(s->values, body->values, (size_t)count * sizeof(pt_scalar));
    else
      apply(pt_reduction_step(e->op), pt_arithmetic_of(type), s, body, s->values, count);
  }
  for (int i = 0; i < count && type != e->type; i++)
    s->values[i] = pt_scalar_cast(type, s->values[i], e->type);
}

static void convert(scheduled_step *s, int count) {
  const scheduled_step *x = s->operands[0];
  pt_type from = x->e->type, to = s->e->type;
  pt_arithmetic result = pt_arithmetic_of(to);
  if (s->e->op == PT_OP_BITCAST)
    for (int i = 0; i < count; i++)
      s->values[i] = pt_scalar_from_bits(to, pt_scalar_bits(from, x->values[i]));
  else if (!result.is_float && !pt_type_is_float(from) && to != PT_BOOL)
    for (int i = 0; i < count; i++)
      s->values[i].i = pt_wrap(result.bits, result.is_signed, (uint64_t)x->values[i].i);
  else
    for (int i = 0; i < count; i++)
      s->values[i] = pt_scalar_cast(from, x->values[i], to);
}

static void run_step(scheduled_step *s, int points) {
  const pt_expr *e = s->e;
  int count = s->varies ? points : 1;
  if (e->op == PT_OP_CONSTANT || e->op == PT_OP_VARIABLE)
    return;
  if (e->op == PT_OP_LOAD)
    load(s, count);
  else if (pt_is_reduction(e))
    reduce(s, points, count);
  else if (e->op == PT_OP_CAST || e->op == PT_OP_BITCAST)
    convert(s, count);
  else if (e->op == PT_OP_SELECT)
    for (int i = 0; i < count; i++)
      s->values[i] = value_at(s->operands[value_at(s->operands[0], i).i ? 1 : 2], i);
  else
    apply(e->op, pt_arithmetic_of(e->operands[0]->type), s->operands[0],
          s->operands[e->operand_count - 1], s->values, count);
}

static void run_scope(const step_scope *steps, int count) {
  for (int i = 0; i < steps->steps.count; i++)
    run_step(steps->steps.items[i], count);
}

void pt_evaluate(pt_evaluator *evaluator, const pt_scalar *const variables[PT_SLOT_COUNT],
                 int64_t count, pt_scalar *results) {
  for (int64_t done = 0; done < count; done += PT_EVALUATION_BATCH) {
    int points = (int)pt_min64(count - done, PT_EVALUATION_BATCH);
    for (int i = 0; i < evaluator->top.steps.count; i++) {
      scheduled_step *s = evaluator->top.steps.items[i];
      if (s->e->op == PT_OP_VARIABLE)
        memcpy(s->values, variables[s->e->slot] + done, (size_t)points * sizeof(pt_scalar));
      run_step(s, points);
    }
    for (int i = 0; i < points; i++)
      results[done + i] = value_at(evaluator->result, i);
  }
}
