/* What an ONNX operator's importer sees. A family of operators is one file with one table, and has
 * one line in table.c. Everything here fails (pt_fail) with the node's name when it cannot deliver.
 */
#ifndef PT_IMPORT_ONNX_OPERATOR_H
#define PT_IMPORT_ONNX_OPERATOR_H

#include "graph/graph.h"
#include "ops/shape.h"
#include "ops/window.h"

/* One node of the model, while it is being imported. */
typedef struct pt_onnx_node {
  pt_context *ctx;
  pt_graph *graph;
  int64_t opset;                 /* that the file declares for the node's domain, or 1 */
  int variant;                   /* from the operator's row */
  int input_count, output_count; /* up to the last one that has a name */
  bool handles_bounds;           /* set by an operator that minds the counts of bounded.h itself */

  const struct Onnx__Node *proto;
  struct pt_onnx_scope *scope;
  struct pt_onnx_value **inputs, **outputs;
} pt_onnx_node;

enum { PT_ONNX_VARIADIC = INT32_MAX };

/* Lists of names are separated by spaces. A node takes the first row of its name and domain that
 * lists every attribute that it has, so a dialect's attributes can have a row of their own. */
typedef struct {
  const char *name;
  void (*import)(pt_onnx_node *node);
  int max_inputs;
  const char *attributes;
  int variant; /* tells apart the operators that share a function */
} pt_onnx_operator;

typedef struct {
  const char *title;   /* the heading in the manual */
  const char *domains; /* the default domain is spelled ai.onnx */
  const pt_onnx_operator *operators;
  int count;
} pt_onnx_family;

#define PT_ONNX_FAMILY(symbol, title, domains, table)                                              \
  const pt_onnx_family symbol = {title, domains, table, PT_COUNT(table)}

/* Inputs. A model that feeds a "constant" one at run time is told to bind it with --const. */
pt_tensor *pt_onnx_input(const pt_onnx_node *node, int index);
pt_tensor *pt_onnx_optional(const pt_onnx_node *node, int index); /* NULL if absent */
pt_tensor *pt_onnx_constant(const pt_onnx_node *node, int index);
pt_tensor *pt_onnx_input_of_rank(const pt_onnx_node *node, int index, int lowest, int highest);
/* The one element of an input, which need not be constant; `absent` if there is no such input. */
pt_expr *pt_onnx_scalar(const pt_onnx_node *node, int index, pt_expr *absent);
/* The same, of a constant. */
int64_t pt_onnx_constant_int(const pt_onnx_node *node, int index);
double pt_onnx_constant_real(const pt_onnx_node *node, int index);

/* Outputs. Each one that the model needs must be set; setting another does nothing. */
bool pt_onnx_wants(const pt_onnx_node *node, int index);
void pt_onnx_output(pt_onnx_node *node, int index, pt_tensor *tensor);

/* Attributes. An int serves where a float is expected, and so does a tensor of one element. */
bool pt_onnx_has(const pt_onnx_node *node, const char *name);
void pt_onnx_expect_attribute(const pt_onnx_node *node, const char *name);
int64_t pt_onnx_int(const pt_onnx_node *node, const char *name, int64_t absent);
int64_t pt_onnx_required_int(const pt_onnx_node *node, const char *name);
double pt_onnx_float(const pt_onnx_node *node, const char *name, double absent);
const char *pt_onnx_string(const pt_onnx_node *node, const char *name, const char *absent);
/* The position of a string attribute among `choices`; the first is the default. */
int pt_onnx_choice(const pt_onnx_node *node, const char *name, const char *choices);
/* A tensor, a number or a list of numbers, as a constant; NULL if absent. */
pt_tensor *pt_onnx_tensor(const pt_onnx_node *node, const char *name);
/* An element type, given by its TensorProto.DataType code. */
pt_type pt_onnx_type(const pt_onnx_node *node, const char *name, pt_type absent);

typedef struct {
  int count;
  const int64_t *items; /* NULL if absent */
} pt_onnx_list;

pt_onnx_list pt_onnx_ints(const pt_onnx_node *node, const char *name);
pt_onnx_list pt_onnx_constant_ints(const pt_onnx_node *node,
                                   int index); /* the input may be absent */
/* Whether the node is older than an opset that changed its meaning. Ask only where the two meanings
 * differ for this node: the model is refused if its opset turns out to be false. */
bool pt_onnx_is_before(const pt_onnx_node *node, int opset);

/* An attribute that became input `index` in opset `since`. Takes whichever form the node has, and
 * warns once if the file declares an opset with the other. */
pt_tensor *pt_onnx_moved(const pt_onnx_node *node, const char *name, int index, int since);
pt_onnx_list pt_onnx_moved_ints(const pt_onnx_node *node, const char *name, int index, int since);

uint32_t pt_onnx_axis_set(const pt_onnx_node *node, pt_onnx_list axes, int rank); /* a bit each */
/* The same for a reduction, where no axes mean all, unless noop_with_empty_axes is set. */
uint32_t pt_onnx_axes_to_reduce(const pt_onnx_node *node, pt_onnx_list axes, int rank);
pt_shape pt_onnx_shape(const pt_onnx_node *node, pt_onnx_list dims);
void pt_onnx_expect_floats(const pt_tensor *input);
/* Fails unless the tensor has this shape, or broadcasts to it. `what` names it in the message. */
void pt_onnx_expect_shape(const pt_tensor *tensor, pt_shape shape, const char *what);
void pt_onnx_expect_broadcast(const pt_tensor *tensor, pt_shape shape, const char *what);

/* [N, C, space...] to [N, space..., C], which also suits a convolution's weights; and back. */
pt_tensor *pt_onnx_channels_last(pt_tensor *x);
pt_tensor *pt_onnx_channels_first(pt_tensor *x);

/* From kernel_shape, strides, dilations, pads, auto_pad and ceil_mode. `x` and `weights` are
 * channels-last; a pool has no weights. */
pt_window pt_onnx_window(const pt_onnx_node *node, const pt_tensor *x, const pt_tensor *weights);

#endif
