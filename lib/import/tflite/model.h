/* The file as a whole: its subgraphs, their tensors, and how one is run symbolically. */
#ifndef PT_IMPORT_TFLITE_MODEL_H
#define PT_IMPORT_TFLITE_MODEL_H

#include "import/tflite/operator.h"

typedef struct {
  pt_flat_vector tensors, inputs, outputs, operators;
  pt_tflite_tensor **declared; /* read on first use, so that every call shares the constants */
  const char **operator_names; /* likewise, so that every call gives its nodes the same origins */
  pt_flat_table *palettes; /* for each tensor: how the file's metadata says that it is compressed */
} pt_tflite_subgraph;

struct pt_tflite_model {
  pt_context *ctx;
  pt_graph *graph;
  pt_flat_buffer file;
  pt_flat_vector codes, buffers, subgraph_tables, signatures;
  pt_flat_buffer compression; /* TFLite Micro's metadata; or empty */
  pt_tflite_subgraph **subgraphs;

  PT_LIST(pt_tflite_variable *) variables;
  pt_map resources;        /* by name */
  pt_map contents;         /* by resource: which scale its values have */
  pt_map list_parts;       /* by tensor; see lists.c */
  pt_kept_operators *kept; /* NULL: every operator is translated */
  bool is_as_declared;     /* whether the inputs have the shapes that the file gives them */
  pt_expr *running;        /* whether the operator at hand runs at all */
  bool initializing;       /* inside CALL_ONCE */
  int nesting, translated;
};

/* One call of a subgraph. */
typedef struct {
  pt_tflite_model *model;
  pt_tflite_subgraph *subgraph;
  pt_map tensors; /* from the declared tensor to this call's copy */
} pt_tflite_frame;

pt_tflite_model *pt_tflite_open(pt_graph *graph, pt_bytes bytes);
pt_tflite_subgraph *pt_tflite_subgraph_at(pt_tflite_model *model, int64_t index);
/* signature.c. That of the signature which the options choose, or the first if there are none. */
pt_tflite_subgraph *pt_tflite_main_subgraph(pt_tflite_model *model,
                                            const pt_import_options *options);
const char *pt_tflite_tensor_name(const pt_tflite_subgraph *subgraph, int64_t index);
/* The converter joins the names of all that it fused with semicolons. This is the first of them. */
const char *pt_tflite_short_name(const pt_tflite_subgraph *subgraph, int64_t index);
/* Has -1 for each dynamic dimension; it is empty if there is none. */
pt_flat_vector pt_tflite_shape_signature(const pt_tflite_subgraph *subgraph, int64_t index);
/* The tensor's buffer, as the file holds it. It is empty if the tensor is computed. */
pt_bytes pt_tflite_stored_bytes(const pt_tflite_model *model, const pt_tflite_subgraph *subgraph,
                                int64_t index);
pt_tflite_tensor *pt_tflite_declared(pt_tflite_model *model, pt_tflite_subgraph *subgraph,
                                     int64_t index);

pt_tflite_tensor *pt_tflite_frame_tensor(pt_tflite_frame *frame, int64_t index);
pt_tensor *pt_tflite_value(pt_context *ctx, const pt_tflite_tensor *tensor);

/* For a tensor that decides a shape: fails, naming the inputs to bind, unless it is constant. */
void pt_tflite_require_constant(pt_context *ctx, const pt_tflite_tensor *deciding);

/* Translates the operators of the main subgraph that the wanted tensors need, and marks the tensors
 * that those read. Reports every operator that cannot be translated before it fails. */
void pt_tflite_run_main(pt_tflite_frame *frame, bool *wanted);

/* lists.c. Whether the operator is part of a write to a list in a loop, and is now dealt with. */
bool pt_tflite_translate_list(const pt_tflite_op *op);

typedef PT_LIST(pt_tflite_tensor *) pt_tflite_tensor_list;
pt_tflite_tensor_list pt_tflite_call(pt_tflite_model *model, int64_t subgraph,
                                     pt_tflite_tensor_list arguments);

#endif
