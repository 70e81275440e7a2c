/* Reductions as loops. A long float sum is cut into short blocks, whose sums are added with their
 * rounding errors kept, so that its error does not grow with its length. */
#include "codegen/translator.h"

#include "codegen/lanes.h"
#include "codegen/memory.h"
#include "graph/match.h"
#include "graph/operation.h"

/* Rules of thumb, with no measurement behind them. */
enum {
  UNROLLED_TRIPS = 4,   /* a loop is unrolled up to this many trips, */
  UNROLLED_TERMS = 16,  /* this many terms with those of inner reductions, */
  UNROLLED_DEPTH = 32,  /* and a rule of this depth */
  PLAIN_TERMS = 8,      /* in a block of a float sum */
  PLAIN_PRODUCTS = 128, /* their errors have no common sign, so a block may be longer */
};

typedef struct {
  pt_translator *t;
  pt_expr *e;
  int counter_lanes; /* above 1 where the lanes run along the counter */
  int lanes;         /* of the running value */
} reduction_loop;

/* Counts the terms of directly nested reductions too, but only roughly beyond a few. */
static int64_t nested_terms(const pt_expr *e) {
  int64_t terms = 1;
  for (; pt_is_reduction(e) && terms <= PLAIN_PRODUCTS; e = e->operands[1])
    terms *= pt_trips(e->operands[0]);
  return terms;
}

/* An operation between two values that have no expression. */
static LLVMValueRef apply(const reduction_loop *r, pt_opcode op, LLVMValueRef x, LLVMValueRef y,
                          int lanes) {
  pt_expr any = {.graph = r->e->graph,
                 .op = PT_OP_VARIABLE,
                 .type = r->e->type,
                 .range = pt_type_range(r->e->type)};
  pt_expr result = any;
  result.op = op;
  result.type = pt_is_comparison(op) ? PT_BOOL : any.type;
  result.range = pt_type_range(result.type);
  result.operand_count = 2;
  result.operands[0] = &any;
  result.operands[1] = &any;
  return pt_translate_operation(r->t->b, &result, (LLVMValueRef[]){x, y}, lanes);
}

static LLVMValueRef combine(const reduction_loop *r, LLVMValueRef x, LLVMValueRef y, int lanes) {
  return apply(r, pt_reduction_step(r->e->op), x, y, lanes);
}

static LLVMValueRef identity(const reduction_loop *r) {
  pt_expr *constant = pt_reduction_identity(r->e->graph, r->e->op, r->e->type);
  return pt_constant_value(r->t->b, r->e->type, constant->constant, r->lanes);
}

static LLVMValueRef term(const reduction_loop *r, LLVMValueRef counter) {
  pt_scope scope;
  pt_enter(r->t, &scope, r->e->operands[0]->slot, counter, r->counter_lanes);
  LLVMValueRef value = pt_splat(r->t->b, pt_translate(r->t, r->e->operands[1]), r->lanes);
  pt_leave(r->t);
  return value;
}

static bool ends_early(const reduction_loop *r) {
  return r->e->operands[0] == r->t->frame->short_counter;
}

static LLVMValueRef end_of(const reduction_loop *r, int64_t end) {
  return ends_early(r) ? pt_end_of_terms(r->t->frame, end) : pt_i32(r->t->b, end);
}

static int copies_of(const reduction_loop *r) {
  int64_t trips = pt_trips(r->e->operands[0]) / r->counter_lanes;
  return pt_best_copies(r->t, r->e->operands[1], trips, trips);
}

static LLVMValueRef plain_loop(const reduction_loop *r, LLVMValueRef begin, LLVMValueRef end) {
  pt_builder *b = r->t->b;
  pt_local running = pt_local_create(b, identity(r));
  pt_loop loop = pt_loop_begin(b, "term", begin, end, r->counter_lanes);
  loop.copies = copies_of(r);
  LLVMValueRef value = term(r, loop.index);
  pt_local_set(b, running, combine(r, pt_local_get(b, running), value, r->lanes));
  pt_loop_end(b, &loop);
  return pt_local_get(b, running);
}

static LLVMValueRef compensated_loop(const reduction_loop *r, int64_t begin, int64_t end,
                                     int64_t block) {
  pt_builder *b = r->t->b;
  LLVMBuilderRef ir = b->ir;
  pt_local sum = pt_local_create(b, identity(r)), error = pt_local_create(b, identity(r));
  int64_t step = block * r->counter_lanes;
  pt_loop loop = pt_loop_begin(b, "block", pt_i32(b, begin), end_of(r, end), step);
  LLVMValueRef block_end = pt_build_min(b, pt_build_affine(b, loop.index, 1, step), end_of(r, end));
  LLVMValueRef part = block == 1 ? term(r, loop.index) : plain_loop(r, loop.index, block_end);

  /* Knuth's two-sum: `lost` is exactly what the addition rounded away. */
  LLVMValueRef before = pt_local_get(b, sum), after = LLVMBuildFAdd(ir, before, part, "");
  LLVMValueRef taken = LLVMBuildFSub(ir, after, before, "");
  LLVMValueRef lost =
      LLVMBuildFAdd(ir, LLVMBuildFSub(ir, before, LLVMBuildFSub(ir, after, taken, ""), ""),
                    LLVMBuildFSub(ir, part, taken, ""), "");
  pt_local_set(b, sum, after);
  pt_local_set(b, error, LLVMBuildFAdd(ir, pt_local_get(b, error), lost, ""));
  pt_loop_end(b, &loop);

  /* Past an infinity the error is NaN, and means nothing. */
  LLVMValueRef total = pt_local_get(b, sum), correction = pt_local_get(b, error);
  return LLVMBuildSelect(ir, apply(r, PT_OP_EQ, correction, correction, r->lanes),
                         LLVMBuildFAdd(ir, total, correction, ""), total, "");
}

/* How many trips may be added up plainly, or 0 if all may. */
static int64_t plain_trips(const pt_expr *e) {
  if (e->op != PT_OP_REDUCE_SUM || !pt_type_is_float(e->type))
    return 0;
  const pt_expr *inner = e;
  while (inner->op == PT_OP_REDUCE_SUM)
    inner = inner->operands[1];
  bool products = inner->op == PT_OP_MUL && inner->operands[0] != inner->operands[1];
  int64_t block = (products ? PLAIN_PRODUCTS : PLAIN_TERMS) / nested_terms(e->operands[1]);
  return block > 0 ? block : 1;
}

static bool is_worth_unrolling(const reduction_loop *r, int64_t count) {
  int64_t most = r->t->b->machine->optimization == PT_OPTIMIZE_SPEED ? UNROLLED_TERMS : 1;
  return count <= UNROLLED_TRIPS && count * nested_terms(r->e->operands[1]) <= most &&
         r->e->depth < UNROLLED_DEPTH && !ends_early(r);
}

static LLVMValueRef reduce_between(const reduction_loop *r, int64_t begin, int64_t end) {
  pt_builder *b = r->t->b;
  int64_t count = (end - begin) / r->counter_lanes, block = plain_trips(r->e);
  if (is_worth_unrolling(r, count)) {
    LLVMValueRef running = term(r, pt_i32(b, begin));
    for (int64_t k = begin + r->counter_lanes; k < end; k += r->counter_lanes)
      running = combine(r, running, term(r, pt_i32(b, k)), r->lanes);
    return running;
  }
  return block != 0 && count > block ? compensated_loop(r, begin, end, block)
                                     : plain_loop(r, pt_i32(b, begin), end_of(r, end));
}

/* Pairwise, from lane `first` on. */
static LLVMValueRef across_lanes(const reduction_loop *r, LLVMValueRef vector, int first,
                                 int count) {
  if (count == 1)
    return LLVMBuildExtractElement(r->t->b->ir, vector, pt_i32(r->t->b, first), "");
  LLVMValueRef low = across_lanes(r, vector, first, count / 2);
  return combine(r, low, across_lanes(r, vector, first + count / 2, count / 2), 1);
}

/* One instruction does it where vectors have any length. NULL if there is none. */
static const char *reducing_intrinsic(const reduction_loop *r) {
  const pt_target *target = &r->t->b->machine->target;
  pt_type type = r->e->type;
  bool is_float = type == PT_F32 && target->has_vector_f32, is_signed = pt_type_is_signed(type);
  bool is_integer = !pt_type_is_float(type) && pt_type_bits(type) >= 8 && pt_type_bits(type) <= 32;
  if (target->vector_register_bits == 0 || !(is_float || is_integer))
    return NULL;
  if (r->e->op == PT_OP_REDUCE_SUM)
    return is_float ? "fadd" : "add";
  if (r->e->op == PT_OP_REDUCE_PRODUCT)
    return NULL;
  if (is_float)
    return r->e->op == PT_OP_REDUCE_MIN ? "fminimum" : "fmaximum";
  if (r->e->op == PT_OP_REDUCE_MIN)
    return is_signed ? "smin" : "umin";
  return is_signed ? "smax" : "umax";
}

static LLVMValueRef reduce_in_lanes(const reduction_loop *r, int64_t begin, int64_t end) {
  LLVMValueRef vector = reduce_between(r, begin, end);
  const char *name = reducing_intrinsic(r);
  if (!name)
    return across_lanes(r, vector, 0, r->lanes);
  return pt_build_reduction(r->t->b, name, vector);
}

/* The load behind a term or a factor, if it takes bytes or i16 in a row; else NULL. */
static pt_expr *short_integers(const reduction_loop *r, pt_expr *e) {
  e = pt_without_lossless_casts(e);
  if (e->op != PT_OP_LOAD || (e->type != PT_I8 && e->type != PT_U8 && e->type != PT_I16) ||
      e->tensor->packed_bits)
    return NULL;
  const pt_buffer *buffer = pt_frame_buffer(r->t->frame, e->tensor);
  return pt_has_unit_stride(buffer, pt_load_index(e), r->e->operands[0]->slot) ? e : NULL;
}

/* The term itself, if it is an i32 that is worth computing in vectors; else NULL. */
static pt_expr *vector_of_words(const reduction_loop *r, pt_expr *e) {
  int lanes = r->t->b->machine->target.codegen->term_bytes / pt_type_bytes(PT_I32);
  int slot = r->e->operands[0]->slot;
  bool suits = e->type == PT_I32 && lanes > 1 && e->variables >> slot & 1 &&
               pt_best_lanes(r->t, e, slot) == lanes;
  return suits ? e : NULL;
}

/* What the target takes a register at a time. */
typedef struct {
  pt_expr *x, *y; /* y is NULL unless the terms are products */
} packed_terms;

static packed_terms find_packed_terms(const reduction_loop *r) {
  const pt_machine *machine = r->t->b->machine;
  const pt_codegen_hooks *hooks = machine->target.codegen;
  const pt_expr *e = r->e;
  pt_expr *body = pt_without_lossless_casts(e->operands[1]);
  if (!hooks || !hooks->add_terms || machine->optimization == PT_OPTIMIZE_NOTHING ||
      !machine->target.allows_unaligned)
    return (packed_terms){0};
  if (e->op == PT_OP_REDUCE_MAX && pt_type_bits(e->type) == 8 && body == e->operands[1])
    return (packed_terms){.x = short_integers(r, body)};
  if (e->op != PT_OP_REDUCE_SUM || (e->type != PT_I32 && e->type != PT_I64))
    return (packed_terms){0};
  if (body->op != PT_OP_MUL || !pt_never_wraps(body))
    return (packed_terms){.x = e->type == PT_I32 ? short_integers(r, body)
                                                 : vector_of_words(r, body)};
  packed_terms terms = {.x = short_integers(r, body->operands[0]),
                        .y = short_integers(r, body->operands[1])};
  bool suits = terms.x && terms.y && terms.x->type == terms.y->type &&
               (e->type == PT_I32 || terms.x->type == PT_I16);
  return suits ? terms : (packed_terms){0};
}

static LLVMValueRef packed_sum(const reduction_loop *r, packed_terms terms, int64_t begin,
                               int64_t end) {
  pt_builder *b = r->t->b;
  pt_local sum = pt_local_create(b, identity(r));
  pt_loop loop = pt_loop_begin(b, "terms", pt_i32(b, begin), end_of(r, end), r->counter_lanes);
  loop.copies = copies_of(r);
  pt_scope scope;
  pt_enter(r->t, &scope, r->e->operands[0]->slot, loop.index, r->counter_lanes);
  LLVMValueRef x = pt_translate(r->t, terms.x), y = terms.y ? pt_translate(r->t, terms.y) : NULL;
  pt_local_set(b, sum,
               b->machine->target.codegen->add_terms(b, pt_local_get(b, sum), x, y,
                                                     pt_type_is_signed(terms.x->type)));
  pt_leave(r->t);
  pt_loop_end(b, &loop);
  return pt_local_get(b, sum);
}

static bool fills_lanes(const reduction_loop *r, int lanes) {
  return pt_trips(r->e->operands[0]) >= (reducing_intrinsic(r) ? 1 : 2) * lanes &&
         (!ends_early(r) || r->t->frame->term_step % lanes == 0);
}

LLVMValueRef pt_translate_reduction(pt_translator *t, pt_expr *e) {
  const pt_expr *counter = e->operands[0];
  int64_t begin = counter->first, end = counter->last + 1;
  pt_hoist(t, e->operands[1], counter->variables);
  reduction_loop r = {.t = t, .e = e, .counter_lanes = 1, .lanes = pt_lanes_of(t, e)};
  if (t->scope->point.lanes > 1)
    return reduce_between(&r, begin, end);
  packed_terms packed = find_packed_terms(&r);
  int lanes =
      packed.x ? t->b->machine->target.codegen->term_bytes / pt_type_bytes(packed.x->type) : 0;
  bool is_packed = packed.x && fills_lanes(&r, lanes);
  if (!is_packed)
    lanes = pt_best_lanes(t, e->operands[1], counter->slot);
  bool takes_any_lanes = !is_packed && reducing_intrinsic(&r) && !ends_early(&r);
  if (takes_any_lanes && end - begin >= PT_FEWEST_LANES && end - begin < lanes)
    lanes = (int)(end - begin);
  while (ends_early(&r) && t->frame->term_step % lanes != 0)
    lanes /= 2;
  if (lanes == 1 || !fills_lanes(&r, lanes))
    return reduce_between(&r, begin, end);

  bool is_packed_sum = is_packed && e->op == PT_OP_REDUCE_SUM;
  reduction_loop wide = {
      .t = t, .e = e, .counter_lanes = lanes, .lanes = is_packed_sum ? 1 : lanes};
  int64_t rest = end - (end - begin) % lanes;
  LLVMValueRef result =
      is_packed_sum ? packed_sum(&wide, packed, begin, rest) : reduce_in_lanes(&wide, begin, rest);
  if (takes_any_lanes && end - rest >= PT_FEWEST_LANES) {
    wide.lanes = (int)(end - rest);
    wide.counter_lanes = wide.lanes;
    return combine(&r, result, reduce_in_lanes(&wide, rest, end), 1);
  }
  return rest == end ? result : combine(&r, result, reduce_between(&r, rest, end), 1);
}
