/* The importer's own state. A graph or function is first prepared as a body: its nodes ordered and
 * matched with operators. Running a body in a scope then builds the Graph, once for each call. */
#ifndef PT_IMPORT_ONNX_MODEL_H
#define PT_IMPORT_ONNX_MODEL_H

#include "import/onnx/operator.h"
#include "import/onnx/tensor.h"

enum { PT_ONNX_NEWEST_OPSET = 29 };

typedef PT_LIST(const char *) pt_onnx_names;

/* A tensor, a sequence, or neither: an optional that is empty. */
typedef struct pt_onnx_value {
  pt_tensor *tensor;
  bool is_sequence;
  pt_tensor_list items;
  /* In a loop's body: the items of the steps before come first, and can only be added to. */
  bool continues;
  const struct pt_onnx_value *appended_to;
  pt_tensor *stacked; /* NULL, or all items along a new first axis */
} pt_onnx_value;

typedef struct {
  pt_onnx_stored dense;
  const Onnx__SparseTensor *sparse;
  pt_onnx_value *value; /* once it has been read */
} pt_onnx_initializer;

/* A node. One with neither operator nor function is unsupported. */
typedef struct {
  const Onnx__Node *proto;
  pt_origin origin;
  int64_t opset; /* 0 if the file declares none for its domain */
  const pt_onnx_operator *row;
  struct pt_onnx_body *function;
  pt_onnx_names reads; /* its inputs, and what its attributes take from the graph */
} pt_onnx_step;

typedef struct pt_onnx_body {
  const Onnx__Graph *graph;
  const Onnx__Function *function;
  pt_onnx_names inputs, outputs;
  pt_map initializers;
  PT_LIST(pt_onnx_step *) steps; /* those that the outputs need, in an order that can run */
  pt_onnx_names captures;        /* what they read from enclosing graphs */
  pt_map needed;                 /* every name that they read */
  bool prepared;
} pt_onnx_body;

/* That the declared opset is wrong in one direction. Each origin is the first such node, if any. */
typedef struct {
  pt_origin witness;   /* shows it */
  pt_origin dependent; /* would then mean something else */
  int changes_at;      /* the opset in which the latter's meaning changed */
} pt_onnx_doubt;

typedef struct {
  pt_context *ctx;
  pt_graph *graph;
  const Onnx__Model *proto;
  pt_onnx_storage storage;
  pt_map functions;   /* bodies, by domain, name and overload */
  pt_map subgraphs;   /* bodies, by their attribute */
  pt_map constants;   /* tensors, by their attribute */
  pt_map bounds;      /* by tensor; see bounded.h */
  pt_map followed;    /* the nodes that the bounds have been taken through */
  pt_map inner_names; /* of the nodes inside functions, by their text */
  pt_map warnings;    /* those already given */
  pt_onnx_doubt too_low, too_high;
  int64_t steps_run;
} pt_onnx_model;

typedef struct pt_onnx_scope {
  pt_onnx_model *model;
  const pt_onnx_body *body;
  struct pt_onnx_scope *outer; /* whose names a subgraph can see */
  const pt_onnx_node *call;    /* inside a function: the node that gives it its attributes */
  const char *call_name;       /* and that node's name */
  const Onnx__Function *function;
  int depth;
  pt_map values;
} pt_onnx_scope;

/* import.c. As pt_import_onnx, for a caller that needs the file's own nodes and names too. */
pt_onnx_scope *pt_import_onnx_scope(pt_context *ctx, pt_model_file file,
                                    const pt_import_options *options);

/* body.c. Reports each unsupported node, and goes on. `outputs` overrides the graph's, if any. */
pt_onnx_body *pt_onnx_prepare(pt_onnx_model *model, pt_bytes graph, pt_onnx_names outputs);
int64_t pt_onnx_find_opset(Onnx__Opset *const *opsets, size_t count, const char *domain,
                           int64_t absent);

/* opset.c. The opset of an operator's node; fails if it is missing or too new. */
int64_t pt_onnx_opset_of(const pt_onnx_model *model, const pt_onnx_step *step);
/* Records a node that the declared opset does not have: in this form, or at all. */
void pt_onnx_doubt_opset(const pt_onnx_node *node, bool is_too_low);
void pt_onnx_check_arrival(const pt_onnx_node *node);
/* After the last node: fails if some node's meaning rests on an opset that is in doubt. */
void pt_onnx_settle_opset(const pt_onnx_model *model);

/* table.c */
extern const pt_onnx_family *const pt_onnx_families[]; /* ends with NULL */
/* NULL if the operator or one of the attributes is unknown. */
const pt_onnx_operator *pt_onnx_find_operator(const Onnx__Node *node);
void pt_onnx_report_unsupported(pt_context *ctx, const Onnx__Node *node);
const char *pt_onnx_domain(const char *declared);
/* The position of `word` in a list separated by spaces, or -1. */
int pt_onnx_find_word(const char *list, const char *word);

/* scope.c */
pt_onnx_value *pt_onnx_wrap(pt_tensor *tensor);
pt_onnx_value *pt_onnx_lookup(pt_onnx_scope *scope, const char *name); /* NULL if undefined */
/* The main graph. After a node fails it goes on with those that do not depend on it. */
void pt_onnx_run_main(pt_onnx_scope *scope);
/* Imports the graph in a node's attribute once more, and returns its outputs. */
const pt_onnx_body *pt_onnx_subgraph(const pt_onnx_node *node, const char *attribute);
pt_onnx_value **pt_onnx_call(const pt_onnx_node *node, const pt_onnx_body *body,
                             pt_onnx_value *const *inputs, int input_count);

/* node.c */
pt_onnx_value *pt_onnx_input_value(const pt_onnx_node *node, int index);
void pt_onnx_output_value(pt_onnx_node *node, int index, pt_onnx_value *value);
void pt_onnx_warn_once(const pt_onnx_node *node, const char *message);

/* attribute.c. Inside a function, a reference leads to the caller's attribute. */
const Onnx__Attribute *pt_onnx_attribute(const pt_onnx_node *node, const char *name);

/* inputs.c. Defines the main graph's inputs, and returns what pt_bind_inputs does. */
bool pt_onnx_bind_inputs(pt_onnx_scope *scope, const pt_import_options *options);
void pt_onnx_check_output(const Onnx__Port *port, const pt_terminal *output);

#endif
