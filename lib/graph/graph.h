/* A model as tensors and the nodes that compute them, all in the context's memory. Shapes are
 * static, every node has one output, and nodes are listed in an order in which they can run.
 *
 * The rest of this folder: type.h and range.h (values), expr.h (the rule for one element), and for
 * passes traverse.h, match.h, linear.h, segments.h, interval.h (reading rules), rewrite.h and
 * origin.h (changing the graph), loop.h and verify.h. */
#ifndef PT_GRAPH_GRAPH_H
#define PT_GRAPH_GRAPH_H

#include "graph/expr.h"
#include "support/map.h"

#include <stdio.h>

typedef struct pt_node pt_node;
typedef struct pt_graph_loop pt_graph_loop;
typedef PT_LIST(pt_tensor *) pt_tensor_list;
typedef PT_LIST(pt_node *) pt_node_list;

/* real = (stored - zero) * scale, with one pair for the tensor or one for each index of `axis`. */
typedef struct {
  int64_t count; /* 0: not quantized */
  int axis;
  const double *scales;
  const int64_t *zeros;
} pt_quantization;

/* The tensor of the user's model that this one holds. Seen with this tensor's elements in
 * row-major order, its axes come in `order`: {0,2,3,1} for an NCHW tensor kept channels-last. */
typedef struct {
  const char *name; /* NULL: none */
  pt_shape shape;
  int order[PT_MAX_RANK];
  /* Unless it is NULL, of each `channel_count` elements in that order only these are left. */
  const pt_tensor *kept_channels;
  int64_t channel_count;
  /* Unless it is NULL, all that describes a whole window, of which this tensor has some frames. */
  const struct pt_timeline *timeline;
} pt_source;

struct pt_tensor {
  pt_graph *graph;
  int id; /* below graph->tensor_count */
  pt_type type;
  pt_shape shape;
  pt_range range;
  pt_quantization quantization;
  pt_source source;

  pt_node *producer; /* NULL for inputs, states and constants that have their data */
  /* Known at compile time. Folding is lazy, so that passes can still see how a weight was made:
   * read the data through pt_data. */
  bool is_constant;
  const void *data;
  pt_graph_loop *varies_with; /* the innermost loop on whose step it depends, or NULL */

  /* 1, 2 or 4 where the device holds the elements in that many bits, the first in the low bits;
   * the last dimension then fills whole bytes. 0: as wide as the type. */
  int packed_bits;

  /* Nodes that read it, plus one for each output or state that it is. See pt_sweep. */
  int use_count;
  pt_tensor *replacement; /* during pt_rewrite */
};

typedef enum {
  /* output[axes] = value. Maps, reindexing, windows and reductions are all of this kind. */
  PT_NODE_COMPUTE,
  /* As COMPUTE, where the value (the epilogue) also reads the sum of a convolution. */
  PT_NODE_CONV,
  /* Starts as a copy of `input`. Then, for each point of the domain in row-major order, if
   * `condition` holds: output[target] = value. All three may load the output as it then stands. */
  PT_NODE_UPDATE,
  /* The bytes of `input` in another shape. */
  PT_NODE_VIEW,
  /* The border of a loop; see loop.h. */
  PT_NODE_CARRY_IN,
  PT_NODE_STEP,
  PT_NODE_CARRY_OUT,
  PT_NODE_COLLECT,
} pt_node_kind;

/* sum[n,y,x,o] = the sum over i, j, c of weights[o,i,j,c] *
 *   input[n, y*stride[0] + i*dilation[0] - pad[0], x*stride[1] + j*dilation[1] - pad[1], first + c]
 * where `first` is the first channel of o's group, and `pad_value` stands outside the input.
 * Fully connected layers are 1x1 convolutions, and 1-D ones have a height of 1. */
typedef struct {
  pt_tensor *weights;
  int64_t stride[2], dilation[2], pad[2], groups;
  int64_t pad_value;
  pt_expr *sum; /* the variable: i32, or i64 where the range needs it; f32; f64 */
} pt_conv;

typedef struct {
  pt_shape domain;
  pt_index target;
  pt_expr *condition;
  /* The condition says that the target lies inside the tensor, which the format demands. Where it
   * fails and the tensor is a state, the run returns PANTILE_ERROR_POSITION. */
  bool is_checked;
  /* The last axis holds the steps of a round, and the one before it counts the rounds. A step whose
   * condition fails ends its round. If it is the round's first, no further round is made. */
  bool ends_early;
} pt_update;

/* The step that follows one whose condition has failed. Both count through the whole domain. */
int64_t pt_step_after_failure(const pt_update *update, int64_t step);

/* What a COMPUTE node completes, for passes that know a better way to get the same from `input`. */
typedef enum {
  PT_ROLE_NONE,
  PT_ROLE_QUANTIZE,         /* by the role's quantization, saturating to the output's range */
  PT_ROLE_DEQUANTIZE,       /* by the role's quantization */
  PT_ROLE_SOFTMAX,          /* along the axis */
  PT_ROLE_NORMALIZE,        /* zero mean and unit variance over the axes */
  PT_ROLE_NORMALIZE_BY_RMS, /* a mean square of 1 over the axes */
} pt_role_kind;

typedef struct {
  pt_role_kind kind;
  pt_tensor *input; /* one that the node's value loads */
  pt_quantization quantization;
  uint32_t axes; /* a bit for each */
  double epsilon;
} pt_role;

/* Whether it quantizes or dequantizes. */
static inline bool pt_is_conversion(pt_role_kind kind) {
  return kind == PT_ROLE_QUANTIZE || kind == PT_ROLE_DEQUANTIZE;
}

struct pt_node {
  pt_node_kind kind;
  pt_origin origin;
  pt_tensor *output;
  pt_tensor *input; /* CONV, UPDATE, VIEW */
  pt_expr *value;   /* all but VIEW; of the output's type */
  pt_conv conv;
  pt_update update;
  pt_role role;
  const struct pt_attention *attention; /* NULL unless a COMPUTE node is made of stages */
  pt_graph_loop *loop;                  /* whose border it is; NULL for every other kind of node */
  pt_node *partner;                     /* a CARRY_IN's CARRY_OUT, and the reverse */
  bool is_backward;                     /* COLLECT: the first step has the last position */
  pt_graph_loop *within;                /* the loop that it runs in, as of pt_nest_loops; or NULL */
  /* Layouts and fusion leave it as it is, and move no work into it or out of it. */
  bool stays_whole;
  /* A convolution's sum, or the rule, must not use vectors that flush subnormal numbers. */
  bool sum_keeps_subnormals, rule_keeps_subnormals;
  pt_tensor_list reads; /* every other tensor that the fields above name, once each */
};

typedef enum { PT_LAYOUT_UNKNOWN, PT_LAYOUT_CHANNELS_FIRST, PT_LAYOUT_CHANNELS_LAST } pt_layout;

/* An input or output of the model. */
typedef struct {
  const char *name;
  pt_tensor *tensor;
  pt_quantization quantization;
  pt_layout layout;
  /* Of a float input: the whole numbers that the file says it holds; else not integral. */
  pt_range declared_values;
  /* For an output of bounded size: the output, a scalar, that counts the valid entries along
   * `count_axis`. 0 for none, so it follows the outputs that the model declares. */
  int count_output, count_axis;
} pt_terminal;

/* An input and an output of the file that are the two ends of one state. */
typedef struct {
  const char *input, *output;
  bool is_recorded; /* by the file, not by --state */
  /* Among the inputs and outputs as they were imported; known once the ends are joined. */
  int input_position, output_position;
} pt_state_pair;

typedef PT_LIST(pt_state_pair) pt_state_pair_list;

/* Memory that lasts from one run to the next. */
typedef struct {
  pt_tensor *current, *next;
  pt_tensor *initial;        /* a constant: what reset writes */
  const pt_state_pair *pair; /* NULL unless the file spells it as an input and an output */
  /* Of a history: the next run finds in `current` the elements of `next` from this one on, in
   * row-major order. The last so many are then undefined, and the run must write them. */
  int64_t advance;
  bool is_status; /* one word: whether the run has met a position outside a state */
} pt_state;

typedef PT_LIST(pt_terminal) pt_terminal_list;

struct pt_graph {
  pt_context *ctx;
  const char *name;
  pt_terminal_list inputs, outputs;
  /* Empty, unless an input that test data and other runtimes still have has become a constant or a
   * state. Then these are the inputs in the file's order, with a constant in that one's place. */
  pt_terminal_list file_inputs;
  pt_state_pair_list state_pairs;
  PT_LIST(pt_state) states;
  pt_node_list nodes;
  pt_graph_loop *open_loop; /* the one whose step is being built */
  bool unrolls_loops;       /* and computes both sides of a branch */
  bool unrolls_subgraphs;   /* the same, but not for recurrent layers */
  bool keeps_subgraphs;     /* some subgraph of the file has become a loop or a branch */
  /* Its format prescribes every rounding, as TFLite's does, so floats may not be approximated. */
  bool has_fixed_arithmetic;
  bool has_quantizers; /* as imported */
  /* As in NEMO, QuantLab and Deeploy, whole numbers in floats never round, however large. */
  bool has_exact_floats;
  int tensor_count;
  /* What pt_data has spent, and the size of the constants that were given to it. */
  double folding_steps, given_bytes;
  pt_map expressions;
};

pt_graph *pt_graph_create(pt_context *ctx, const char *name);

/* A tensor that no node computes: an input or a state. */
pt_tensor *pt_tensor_create(pt_graph *graph, pt_type type, pt_shape shape);
/* Borrows `data`, which must last as long as the context. */
pt_tensor *pt_constant(pt_graph *graph, pt_type type, pt_shape shape, const void *data);
/* Gives a constant its data, which tightens its range, and detaches it from its producer. */
void pt_tensor_set_data(pt_tensor *tensor, const void *data);
/* Says which tensor of the user's model this is, unless it has a name already. */
void pt_tensor_name(pt_tensor *tensor, const char *name);
int64_t pt_tensor_count(const pt_tensor *tensor);
int64_t pt_tensor_bytes(const pt_tensor *tensor); /* on the device */
/* The last dimension; 1 for a scalar. */
int64_t pt_tensor_channels(const pt_tensor *tensor);
/* The first tensor behind any views. */
pt_tensor *pt_behind_views(pt_tensor *tensor);

/* Each of these appends a node, with the context's origin, and returns its output. */

/* `value` is a rule over pt_axes(shape), and is cast to `type`. */
pt_tensor *pt_compute(pt_type type, pt_shape shape, pt_expr *value);
pt_tensor *pt_view(pt_tensor *input, pt_shape shape);
/* The bare sum, of the given NHWC shape; conv.sum is filled in. Fusion adds the epilogue. */
pt_tensor *pt_conv_sum(pt_tensor *input, pt_conv conv, pt_shape shape);
/* Another convolution with `model`'s input, weights and geometry, and this epilogue. */
pt_tensor *pt_conv_with_epilogue(const pt_node *model, pt_type type, pt_expr *value);
/* Completes `output`, which came from pt_tensor_create so that the rules could load it. They range
 * over pt_axes(update.domain). The condition may be NULL, and the target is clamped. */
void pt_update_tensor(pt_tensor *output, pt_tensor *initial, pt_update update, pt_expr *value);
/* Any node, from its fields. */
pt_tensor *pt_append_node(pt_node fields);

/* Makes any node a view of `input`. */
void pt_node_become_view(pt_node *node, pt_tensor *input);
/* Call after changing a node's fields: recomputes `reads` and whether its output is constant. */
void pt_node_refresh(pt_node *node);
/* The part of that which sets the output's `varies_with`. */
void pt_follow_variation(const pt_node *node);

/* The whole rule for an element of a COMPUTE, CONV or VIEW node, over the output's axes. */
pt_expr *pt_node_rule(const pt_node *node);

/* Whether any tap of a convolution lies outside its input. */
bool pt_conv_has_padding(const pt_node *node);
/* Whether the node is a 1x1 convolution that takes each of one row of pixels: a dense layer. */
bool pt_is_dense_layer(const pt_node *node);

/* Multiply-accumulates in all steps, with taps on padding counted. Capped, so that no graph's total
 * overflows. */
int64_t pt_node_macs(const pt_node *node);

void pt_graph_print(const pt_graph *graph, FILE *out);

#endif
