/* Einsum, as one rule. Each label of the result becomes an axis, each other label the counter of a
 * sum, and the term is the product of the operands at their labels. */
#include "import/onnx/operator.h"

#include <ctype.h>
#include <string.h>

/* A label is a letter, or below PT_MAX_RANK one of an ellipsis's axes, counted from its end. */
enum { LABEL_COUNT = 128, MAX_OPERANDS = 32 };

typedef struct {
  int rank, labels[PT_MAX_RANK];
} subscripts;

typedef struct {
  const pt_onnx_node *node;
  const char *text, *at;
  int64_t extents[LABEL_COUNT];
  int uses[LABEL_COUNT];
  int ellipsis_rank;
} einsum_parser;

static _Noreturn void reject(const einsum_parser *parser, const char *reason) {
  pt_fail(parser->node->ctx, "equation '%s' %s", parser->text, reason);
}

static void add_label(const einsum_parser *parser, subscripts *term, int label) {
  if (term->rank == PT_MAX_RANK)
    reject(parser, "has a term with too many axes");
  term->labels[term->rank++] = label;
}

/* `rank` is the operand's, or -1 for the result. */
static subscripts parse_term(einsum_parser *parser, int rank) {
  size_t length = strcspn(parser->at, ",-");
  int letters = 0;
  for (size_t i = 0; i < length; i++)
    if (isalpha((unsigned char)parser->at[i]))
      letters++;
  subscripts term = {0};
  for (const char *end = parser->at + length; parser->at < end; parser->at++) {
    if (strncmp(parser->at, "...", 3) == 0) {
      int hidden = rank < 0 ? parser->ellipsis_rank : rank - letters;
      parser->ellipsis_rank = hidden > parser->ellipsis_rank ? hidden : parser->ellipsis_rank;
      for (int label = hidden - 1; label >= 0; label--)
        add_label(parser, &term, label);
      parser->at += 2;
    } else if (isascii(*parser->at) && isalpha((unsigned char)*parser->at)) {
      add_label(parser, &term, *parser->at);
    } else if (*parser->at != ' ') {
      reject(parser, "has a character that is no label");
    }
  }
  return term;
}

static subscripts parse_operand(einsum_parser *parser, pt_shape shape) {
  subscripts term = parse_term(parser, shape.rank);
  if (term.rank != shape.rank)
    reject(parser, pt_format(parser->node->ctx, "does not suit an operand of %s",
                             pt_shape_text(parser->node->ctx, shape)));
  for (int i = 0; i < term.rank; i++) {
    int64_t *extent = &parser->extents[term.labels[i]];
    parser->uses[term.labels[i]]++;
    if (parser->uses[term.labels[i]] == 1 || *extent == 1)
      *extent = shape.dims[i];
    else if (shape.dims[i] != 1 && shape.dims[i] != *extent)
      reject(parser, "gives one label to axes of different sizes");
  }
  return term;
}

/* Without an arrow: the ellipsis, then the letters that occur once, in order. */
static subscripts parse_result(einsum_parser *parser) {
  subscripts term = {0};
  if (strncmp(parser->at, "->", 2) == 0) {
    parser->at += 2;
    term = parse_term(parser, -1);
  } else {
    for (int label = parser->ellipsis_rank - 1; label >= 0; label--)
      add_label(parser, &term, label);
    for (int label = 'A'; label < LABEL_COUNT; label++)
      if (parser->uses[label] == 1)
        add_label(parser, &term, label);
  }
  if (*parser->at)
    reject(parser, "has more terms than the node has inputs");
  return term;
}

static void import_einsum(pt_onnx_node *node) {
  einsum_parser parser = {.node = node, .text = pt_onnx_string(node, "equation", "")};
  parser.at = parser.text;
  pt_type type = pt_onnx_input(node, 0)->type;
  subscripts operands[MAX_OPERANDS];
  for (int i = 0; i < node->input_count; i++) {
    if (i > 0 && *parser.at != ',')
      reject(&parser, "has fewer terms than the node has inputs");
    if (i > 0)
      parser.at++;
    operands[i] = parse_operand(&parser, pt_onnx_input(node, i)->shape);
  }
  subscripts result = parse_result(&parser);

  pt_expr *variables[LABEL_COUNT] = {0}, *counters[LABEL_COUNT], *value = NULL;
  pt_shape shape = {.rank = result.rank};
  for (int i = 0; i < result.rank; i++) {
    int label = result.labels[i];
    if (!parser.uses[label] || variables[label])
      reject(&parser, "has a label in its result that is new or repeated");
    shape.dims[i] = parser.extents[label];
    variables[label] = pt_axis(node->graph, i, shape.dims[i]);
  }
  int summed = 0;
  for (int label = 0; label < LABEL_COUNT; label++)
    if (parser.uses[label] && !variables[label]) {
      variables[label] = counters[summed] = pt_counter(node->graph, summed, parser.extents[label]);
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
