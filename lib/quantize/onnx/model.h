/* An ONNX model as its file has it: the user's own nodes and tensors, which the quantizer annotates
 * and writes again. Shapes, types and the data of constants come from importing the file.
 *
 *   model.c      reads it
 *   inline.h     expands its functions first
 *   operators.c  says what each node does to its data
 *   respell.c    gives nodes the form that ONNX Runtime needs between quantizers
 *   writer.h     makes the messages of a new file */
#ifndef PT_QUANTIZE_ONNX_MODEL_H
#define PT_QUANTIZE_ONNX_MODEL_H

#include "import/import.h"
#include "import/onnx/wire.h"

typedef struct pt_file_node pt_file_node;
typedef PT_LIST(pt_file_node *) pt_file_nodes;

typedef struct {
  const char *name;
  int id;                 /* its position in the model's list */
  pt_tensor *imported;    /* NULL for a sequence or an optional */
  pt_file_node *producer; /* NULL for inputs and initializers */
  /* Of a run-time tensor, those that read more than its shape. */
  pt_file_nodes readers;
  bool is_output;
  bool is_state;    /* either end of one */
  bool is_captured; /* by a subgraph */
  float *changed;   /* a constant's new elements; the file then has it as an initializer */
} pt_file_tensor;

typedef PT_LIST(pt_file_tensor *) pt_file_tensors;

/* What a node does to its data, as far as rounding is concerned. */
typedef enum {
  PT_KIND_OTHER,  /* has no integer form, or no data */
  PT_KIND_CHOOSE, /* decides by comparing: TopK, ArgMax, suppression */

  PT_KIND_WEIGHTED, /* convolutions, dense and recurrent layers */
  PT_KIND_PRODUCT,  /* the same of two run-time tensors */
  PT_KIND_LOOKUP,   /* rows of a table, by run-time indices */
  PT_KIND_REDUCE,   /* sums and means along axes */
  PT_KIND_MIX,      /* softmax, normalizations, average pools, interpolation */

  /* Element by element. */
  PT_KIND_AFFINE, /* with constants */
  PT_KIND_CLAMP,  /* the ReLUs and Clip */
  PT_KIND_CURVE,  /* any other function of one tensor */
  PT_KIND_SUM,
  PT_KIND_COMBINE, /* any other function of several */

  /* Each element of the result is one of the data's. */
  PT_KIND_REARRANGE, /* all of them */
  PT_KIND_SELECT,    /* some, by position */
  PT_KIND_EXTREME,   /* some, by value */
  PT_KIND_JOIN,      /* those of several tensors */
} pt_operator_kind;

struct pt_file_node {
  const Onnx__Node *proto;
  pt_origin origin;
  int id;
  pt_file_tensors inputs, outputs; /* NULL where one is left out */
  pt_file_tensors captures;        /* what its subgraphs read from outside */
  pt_operator_kind kind;
  pt_file_tensors data; /* the run-time float32 inputs that it computes on, once each */
};

typedef struct {
  pt_file_tensor *input, *output;
  bool is_stated; /* by --state or the file; otherwise only its shape and name suggest it */
} pt_file_state;

typedef struct {
  pt_context *ctx;
  const Onnx__Model *proto; /* without its graph */
  pt_graph *graph;          /* as imported */
  const char *name;
  int64_t opset;
  pt_file_nodes nodes; /* those that the outputs need, in an order that can run */
  pt_file_tensors tensors, inputs, outputs;
  PT_LIST(pt_file_state) states;
  pt_map by_name;
} pt_file_model;

pt_file_model *pt_read_file_model(pt_context *ctx, pt_model_file file,
                                  const pt_import_options *options);

bool pt_is_operator(const pt_file_node *node, const char *names); /* separated by spaces */
const Onnx__Attribute *pt_file_attribute(const pt_file_node *node, const char *name);
int64_t pt_integer_attribute(const pt_file_node *node, const char *name, int64_t absent);
pt_file_tensor *pt_file_input(const pt_file_node *node, int slot); /* NULL if it is left out */

/* Each takes NULL too. */
bool pt_is_float_data(const pt_file_tensor *tensor);
bool pt_is_float_constant(const pt_file_tensor *tensor);

/* Of a float constant, with any change. */
float pt_constant_element(const pt_file_tensor *constant, int64_t index);

/* The one node that reads the tensor, if nothing else needs it; or NULL. */
pt_file_node *pt_sole_reader(const pt_file_tensor *tensor);

/* The elements of a float constant that is the node's input, to be changed for this node alone. If
 * the input is left out, it becomes `count` zeros. */
float *pt_change_constant(pt_file_model *model, pt_file_node *node, int slot, int64_t count);

/* Makes the constant an input of this node alone, under that name or one like it. */
pt_file_tensor *pt_add_private_constant(pt_file_model *model, pt_file_node *node, int slot,
                                        const char *wish, pt_tensor *imported);

/* respell.c. It may raise the opset. */
void pt_respell_nodes(pt_file_model *model);

/* operators.c: sets `kind` and `data`. */
void pt_classify_node(pt_context *ctx, pt_file_node *node);
/* The first of a weighted layer's or a look-up's inputs that holds weights. */
int pt_weights_slot(const pt_file_node *node);
bool pt_is_recurrent(const pt_file_node *node);
/* Whether its operator keeps it between -1 and 1. */
bool pt_is_within_one(const pt_file_tensor *tensor);
/* Whether the node raises its data to the second power, or a higher one. */
bool pt_squares(const pt_file_node *node);
/* For an Einsum it is only a guess. */
int64_t pt_file_node_macs(const pt_file_node *node);
double pt_file_model_macs(const pt_file_model *model);

static inline pt_file_tensor *pt_result_of(const pt_file_node *node) {
  return node->outputs.items[0];
}

static inline bool pt_is_elementwise(const pt_file_node *node) {
  return node->kind >= PT_KIND_AFFINE && node->kind <= PT_KIND_COMBINE;
}

static inline bool pt_moves_elements(const pt_file_node *node) {
  return node->kind >= PT_KIND_REARRANGE;
}

#endif
