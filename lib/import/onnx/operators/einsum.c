#include "import/onnx/operator.h"

#include <ctype.h>
#include <string.h>

/* A label is a letter, or below PT_MAX_RANK one of an ellipsis's axes, counted from its end. */
enum { LABEL_COUNT = 128, MAX_OPERANDS = 32 };

typedef struct {
  int rank, labels[PT_MAX_RANK];
} term;

typedef struct {
  const pt_onnx_node *node;
  const char *text, *at;
  int64_t extents[LABEL_COUNT];
  int uses[LABEL_COUNT];
  int ellipsis_rank;
} equation;

static _Noreturn void reject(const equation *e, const char *reason) {
  pt_fail(e->node->ctx, "equation '%s' %s", e->text, reason);
}

static void add_label(const equation *e, term *t, int label) {
  if (t->rank == PT_MAX_RANK)
    reject(e, "has a term with too many axes");
  t->labels[t->rank++] = label;
}

/* `rank` is the operand's, or -1 for the result. */
static term parse_term(equation *e, int rank) {
  size_t length = strcspn(e->at, ",-");
  int letters = 0;
  for (size_t i = 0; i < length; i++)
    letters += isalpha((unsigned char)e->at[i]) != 0;
  term t = {0};
  for (const char *end = e->at + length; e->at < end; e->at++) {
    if (strncmp(e->at, "...", 3) == 0) {
      int hidden = rank < 0 ? e->ellipsis_rank : rank - letters;
      e->ellipsis_rank = hidden > e->ellipsis_rank ? hidden : e->ellipsis_rank;
      while (hidden-- > 0)
        add_label(e, &t, hidden);
      e->at += 2;
    } else if (isascii(*e->at) && isalpha((unsigned char)*e->at)) {
      add_label(e, &t, *e->at);
    } else if (*e->at != ' ') {
      reject(e, "has a character that is no label");
    }
  }
  return t;
}

static term parse_operand(equation *e, pt_shape shape) {
  term t = parse_term(e, shape.rank);
  if (t.rank != shape.rank)
    reject(e, pt_format(e->node->ctx, "does not suit an operand of %s",
                        pt_shape_text(e->node->ctx, shape)));
  for (int i = 0; i < t.rank; i++) {
    int64_t *extent = &e->extents[t.labels[i]];
    if (e->uses[t.labels[i]]++ == 0 || *extent == 1)
      *extent = shape.dims[i];
    else if (shape.dims[i] != 1 && shape.dims[i] != *extent)
      reject(e, "gives one label to axes of different sizes");
  }
  return t;
}

/* Without an arrow: the ellipsis, then the letters that occur once, in order. */
static term parse_result(equation *e) {
  term t = {0};
  if (strncmp(e->at, "->", 2) == 0) {
    e->at += 2;
    t = parse_term(e, -1);
  } else {
    for (int label = e->ellipsis_rank - 1; label >= 0; label--)
      add_label(e, &t, label);
    for (int label = 'A'; label < LABEL_COUNT; label++)
      if (e->uses[label] == 1)
        add_label(e, &t, label);
  }
  if (*e->at)
    reject(e, "has more terms than the node has inputs");
  return t;
}

static void import_einsum(pt_onnx_node *node) {
  equation e = {.node = node, .text = pt_onnx_string(node, "equation", "")};
  e.at = e.text;
  pt_type type = pt_onnx_input(node, 0)->type;
  term operands[MAX_OPERANDS];
  for (int i = 0; i < node->input_count; i++) {
    if (i > 0 && *e.at++ != ',')
      reject(&e, "has fewer terms than the node has inputs");
    operands[i] = parse_operand(&e, pt_onnx_input(node, i)->shape);
  }
  term result = parse_result(&e);

  pt_expr *variables[LABEL_COUNT] = {0}, *counters[LABEL_COUNT], *value = NULL;
  pt_shape shape = {.rank = result.rank};
  for (int i = 0; i < result.rank; i++) {
    int label = result.labels[i];
    if (!e.uses[label] || variables[label])
      reject(&e, "has a label in its result that is new or repeated");
    shape.dims[i] = e.extents[label];
    variables[label] = pt_axis(node->graph, i, shape.dims[i]);
  }
  int summed = 0;
  for (int label = 0; label < LABEL_COUNT; label++)
    if (e.uses[label] && !variables[label]) {
      variables[label] = counters[summed] = pt_counter(node->graph, summed, e.extents[label]);
      summed++;
    }
  for (int i = 0; i < node->input_count; i++) {
    pt_index from = {.rank = operands[i].rank};
    for (int k = 0; k < from.rank; k++)
      from.at[k] = variables[operands[i].labels[k]];
    pt_expr *factor = pt_load_broadcast(pt_onnx_input(node, i), from);
    value = value ? pt_mul(value, factor) : factor;
  }
  while (summed > 0)
    value = pt_reduce(PT_OP_REDUCE_SUM, counters[--summed], value);
  pt_onnx_output(node, 0, pt_compute(type, shape, value));
}

static const pt_onnx_operator operators[] = {
    {"Einsum", import_einsum, MAX_OPERANDS, "equation", 0}};

PT_ONNX_FAMILY(pt_onnx_einsum, "Matrix products", "ai.onnx", operators);
