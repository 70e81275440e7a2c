/* The pass `tabulate`. A byte has 256 values, so any function of one is a table, whatever its
 * arithmetic; and a function of two can be compared with a cheaper one on every pair.
 *
 * From the top of each rule down, it finds which bytes a part depends on. With one, the interpreter
 * gives the table. With two, it gives all 65,536 results, and a weighted sum that has the very same
 * ones is searched for. Otherwise the part's operands are tried. */
#include "passes/passes.h"

#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "interpret/interpret.h"
#include "passes/fusion/reindex.h"
#include "passes/tables/lookup.h"
#include "requantize/weighted_sum.h"

/* In plain integer operations: rough guesses for a core with no FPU, not measured. */
enum {
  LOAD_WORK = 2,
  LONG_FACTOR = 3, /* for an operation on 64 bits */
  DIVISION_WORK = 4,
  LOOK_UP_WORK = 4,
  WEIGHTED_SUM_WORK = 8,
  FLOAT_WORK = 16,
  ELEMENTARY_WORK = 4 * FLOAT_WORK,
  WORK_THAT_REPAYS_A_TABLE = 512,
};

enum {
  BYTE_VALUES = 256,
  COARSE_STEP = 17, /* 255 / 17 is whole, so both ends of a byte are sampled */
  TOO_MANY = 3,
};

/* The bytes that an expression is a function of. */
typedef struct {
  int count; /* TOO_MANY if it depends on more, or on anything else */
  pt_expr *bytes[2];
} sources;

typedef struct {
  pt_context *ctx;
  bool emulates_floats;
  bool runs_cold; /* its cores fetch the emulation's code in the time that a table's copy takes */
  bool reduces;   /* the rule at hand, whose kernel may be matched by its terms */
  int64_t elements;
  const pt_expr *rule;
  pt_map sources, done;
  pt_map fits; /* from a function of two variables to its weighted sum, for the whole graph */
} tabulation;

static bool is_byte(const pt_expr *e) {
  return !pt_type_is_float(e->type) && e->type != PT_INDEX && e->type != PT_BOOL &&
         e->range.high - e->range.low < BYTE_VALUES && pt_range_fits(e->range, PT_I32);
}

static void merge(sources *into, const sources *from) {
  for (int i = 0; i < from->count && into->count < TOO_MANY; i++) {
    if (from->count < TOO_MANY &&
        (from->bytes[i] == into->bytes[0] || from->bytes[i] == into->bytes[1]))
      continue;
    if (from->count < TOO_MANY && into->count < 2)
      into->bytes[into->count++] = from->bytes[i];
    else
      into->count = TOO_MANY;
  }
}

static const sources *sources_of(tabulation *t, pt_expr *e) {
  sources *found = pt_map_get(&t->sources, e);
  if (found)
    return found;
  found = PT_NEW(t->ctx, sources);
  if (e->op == PT_OP_VARIABLE || pt_is_reduction(e) || (e->tensor && !e->tensor->is_constant))
    found->count = TOO_MANY;
  for (int i = 0; i < e->operand_count && found->count < TOO_MANY; i++)
    merge(found, sources_of(t, e->operands[i]));
  if (found->count == TOO_MANY && is_byte(e))
    *found = (sources){.count = 1, .bytes = {e}};
  pt_map_put(t->ctx, &t->sources, e, found);
  return found;
}

static pt_expr *stand_in(const pt_expr *byte, int slot) {
  return pt_variable(byte->graph, slot, byte->type, (int64_t)byte->range.low,
                     (int64_t)byte->range.high);
}

/* `e` over the variables in slots 0 and 1. The later byte may contain the earlier one. */
static pt_expr *as_function(pt_expr *e, const sources *from) {
  int later = from->count == 2 && from->bytes[1]->id > from->bytes[0]->id ? 1 : 0;
  pt_expr *variables[PT_SLOT_COUNT] = {0};
  for (int k = 0; k < from->count; k++) {
    int i = k == 0 ? later : 1 - later;
    e = pt_replace(e, from->bytes[i], stand_in(from->bytes[i], PT_SLOT_SUM - 1 - i));
    variables[PT_SLOT_SUM - 1 - i] = stand_in(from->bytes[i], i);
  }
  return pt_substitute(e, variables);
}

static int own_work(const pt_expr *e) {
  if (e->op <= PT_OP_VARIABLE)
    return 0;
  if (e->op == PT_OP_LOAD)
    return LOAD_WORK;
  if (pt_type_is_float(e->type) || pt_type_is_float(e->operands[0]->type))
    return e->op >= PT_OP_FLOOR ? ELEMENTARY_WORK : FLOAT_WORK;
  if (e->op == PT_OP_CAST)
    return 0;
  int work = e->op == PT_OP_DIV || e->op == PT_OP_REM ? DIVISION_WORK : 1;
  return pt_type_bits(e->type) > 32 ? LONG_FACTOR * work : work;
}

static int work_of(pt_expr *function) {
  pt_expr_list parts = pt_expr_parts(function);
  int work = 0;
  for (int i = 0; i < parts.count; i++)
    work += own_work(parts.items[i]);
  pt_free(function->graph->ctx, parts.items);
  return work;
}

/* At every value of the bytes, the last of them varying fastest. */
static pt_scalar *evaluate_everywhere(pt_expr *function, const sources *from, int64_t *count) {
  pt_context *ctx = function->graph->ctx;
  int64_t extents[2] = {1, 1};
  for (int i = 0; i < from->count; i++)
    extents[i] = (int64_t)(from->bytes[i]->range.high - from->bytes[i]->range.low) + 1;
  *count = extents[0] * extents[1];
  pt_scalar *results = PT_NEW_ARRAY(ctx, pt_scalar, *count * (1 + from->count));
  const pt_scalar *variables[PT_SLOT_COUNT] = {0};
  for (int i = 0; i < from->count; i++) {
    pt_scalar *column = results + *count * (1 + i);
    int64_t low = (int64_t)from->bytes[i]->range.low;
    for (int64_t k = 0; k < *count; k++)
      column[k].i = low + (i == 0 ? k / extents[1] : k % extents[1]);
    variables[i] = column;
  }
  pt_evaluator *evaluator = pt_evaluator_create(function);
  pt_evaluate(evaluator, variables, *count, results);
  pt_evaluator_destroy(evaluator);
  return results;
}

/* Floats between integers always go. A float result gets a table if it is more than dequantized,
 * or if emulated arithmetic would dequantize as many elements as the table has, or convert four
 * times as many. With code that runs cold, so does any that is a layer's whole result. */
static bool is_worth_a_table(const tabulation *t, const pt_expr *e, pt_expr *function) {
  int work = work_of(function);
  /* What follows a table goes into it. */
  if (function->loads && is_byte(function) && work >= LOOK_UP_WORK)
    return true;
  bool is_long = t->elements >= (work >= 2 * FLOAT_WORK ? BYTE_VALUES : 4 * BYTE_VALUES);
  if (function->type == PT_F32 && t->emulates_floats && !t->reduces && work >= FLOAT_WORK &&
      (is_long || (t->runs_cold && e == t->rule)))
    return true;
  if (pt_type_is_float(function->type))
    return work > 2 * FLOAT_WORK + LOOK_UP_WORK &&
           t->elements * work >= 8 * WORK_THAT_REPAYS_A_TABLE;
  return work >= 2 * FLOAT_WORK || t->elements * (work - LOOK_UP_WORK) >= WORK_THAT_REPAYS_A_TABLE;
}

static pt_expr *make_table(const tabulation *t, pt_expr *e, const sources *from, pt_expr *byte) {
  pt_expr *function = as_function(e, from);
  if (e->type == PT_U64 || !is_worth_a_table(t, e, function))
    return NULL;
  int64_t count;
  pt_scalar *values = evaluate_everywhere(function, from, &count);
  if (!pt_type_is_float(e->type))
    return pt_cast(e->type, pt_table_lookup(byte, from->bytes[0]->range, &values->i));
  void *data = pt_alloc(t->ctx, (size_t)count, (size_t)pt_type_bytes(e->type));
  for (int64_t i = 0; i < count; i++)
    pt_scalar_write(e->type, data, i, values[i]);
  pt_expr *at = pt_with(PT_OP_SUB, pt_cast(PT_I32, byte), (int64_t)from->bytes[0]->range.low);
  return pt_load_stored(pt_constant(e->graph, e->type, PT_SHAPE(count), data), PT_AT(at));
}

static bool search(pt_expr *function, const sources *from, pt_weighted_sum *sum) {
  pt_context *ctx = function->graph->ctx;
  int64_t count;
  pt_scalar *results = evaluate_everywhere(function, from, &count);
  int32_t *values = PT_NEW_ARRAY(ctx, int32_t, count);
  for (int64_t i = 0; i < count; i++)
    values[i] = (int32_t)results[i].i;
  *sum = (pt_weighted_sum){.operands = {from->bytes[0], from->bytes[1]}};
  bool found = pt_fit_weighted_sum(values, sum);
  pt_free(ctx, results);
  pt_free(ctx, values);
  return found;
}

/* Every so many values are enough to show that a product is no sum. */
static bool is_ruled_out(pt_expr *function, const sources *from) {
  sources coarse = {.count = 2};
  pt_expr *values[PT_SLOT_COUNT] = {0};
  for (int i = 0; i < 2; i++) {
    pt_range range = from->bytes[i]->range;
    int64_t last = (int64_t)(range.high - range.low) / COARSE_STEP;
    if (last == 0)
      return false;
    coarse.bytes[i] = pt_variable(function->graph, i, PT_I32, 0, last);
    values[i] =
        pt_cast(from->bytes[i]->type, pt_affine(coarse.bytes[i], COARSE_STEP, (int64_t)range.low));
  }
  pt_weighted_sum sum;
  return !search(pt_substitute(function, values), &coarse, &sum) && sum.low < sum.high;
}

/* Its operands are NULL if there is none. */
static const pt_weighted_sum *fit(tabulation *t, pt_expr *function, const sources *from) {
  pt_weighted_sum *sum = pt_map_get(&t->fits, function);
  if (sum)
    return sum;
  sum = PT_NEW(t->ctx, pt_weighted_sum);
  pt_map_put(t->ctx, &t->fits, function, sum);
  if (is_ruled_out(function, from) || !search(function, from, sum))
    *sum = (pt_weighted_sum){0};
  return sum;
}

static pt_expr *tabulate(tabulation *t, pt_expr *e);

static pt_expr *make_weighted_sum(tabulation *t, pt_expr *e, const sources *from) {
  pt_weighted_sum sum;
  pt_expr *function = as_function(e, from);
  if (!pt_weighted_sum_of(function, &sum)) {
    if (work_of(function) <= WEIGHTED_SUM_WORK)
      return NULL;
    sum = *fit(t, function, from);
    if (!sum.operands[0])
      return NULL;
    sum.operands[0] = stand_in(from->bytes[0], 0);
    sum.operands[1] = stand_in(from->bytes[1], 1);
  }
  pt_expr *bytes[PT_SLOT_COUNT] = {tabulate(t, from->bytes[0]), tabulate(t, from->bytes[1])};
  return pt_cast(e->type, pt_substitute(pt_weighted_sum_rule(&sum), bytes));
}

/* From the top, so that each table covers as much as it can. */
static pt_expr *tabulate(tabulation *t, pt_expr *e) {
  pt_expr *result = pt_map_get(&t->done, e);
  if (result)
    return result;
  if (e->operand_count == 0 || (e->type == PT_INDEX && !e->loads))
    return e;
  const sources *from = sources_of(t, e);
  if (from->count == 1 && from->bytes[0] != e)
    result = make_table(t, e, from, tabulate(t, from->bytes[0]));
  else if (from->count == 2 && is_byte(e) && e->range.high - e->range.low > 1)
    result = make_weighted_sum(t, e, from);
  if (!result) {
    pt_expr *operands[PT_MAX_RANK];
    for (int i = 0; i < e->operand_count; i++)
      operands[i] = tabulate(t, e->operands[i]);
    result = pt_rebuild(e, operands);
  }
  pt_map_put(t->ctx, &t->done, e, result);
  return result;
}

static pt_tensor *tabulate_node(pt_node *node, void *user) {
  tabulation *t = user;
  pt_tensor *output = node->output;
  if (output->is_constant || (node->kind != PT_NODE_COMPUTE && node->kind != PT_NODE_CONV))
    return NULL;
  t->elements = pt_tensor_count(output);
  t->rule = node->value;
  t->reduces = node->value->reduces;
  pt_expr *rule = tabulate(t, node->value);
  pt_map_clear(t->ctx, &t->sources);
  pt_map_clear(t->ctx, &t->done);
  if (rule == node->value)
    return NULL;
  return node->kind == PT_NODE_CONV ? pt_conv_with_epilogue(node, output->type, rule)
                                    : pt_compute_or_view(output->type, output->shape, rule);
}

void pt_tabulate(pt_graph *graph, const pt_machine *machine) {
  tabulation t = {.ctx = graph->ctx,
                  .emulates_floats = !machine->target.has_f32,
                  .runs_cold = machine->target.l1_copy.blocking_bytes_per_cycle != 0};
  pt_rewrite(graph, tabulate_node, &t);
  pt_map_clear(graph->ctx, &t.fits);
}
