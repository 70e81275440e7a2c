/* A model file to a Graph. Formats, opsets and exporters' quirks end here.
 *
 *   onnx/, tflite/   an importer for each format; both build their nodes with lib/ops
 *   inputs.h         settles the inputs' shapes and binds constants, for both
 *   states.h         lists the inputs and outputs that are states, for both
 *   loops.h          keeps the loops of a file as loops, for both
 *   names.h          names for operators that the file names badly
 *   foreign.h        says what a file is, if it is no model */
#ifndef PT_IMPORT_IMPORT_H
#define PT_IMPORT_IMPORT_H

#include "graph/graph.h"
#include "support/file.h"

/* A tensor outside any graph: the content of a .npy or .pb file, or the result of a run. */
typedef struct {
  const char *name; /* may be NULL */
  pt_type type;
  pt_shape shape;
  const void *data;
} pt_array;

typedef PT_LIST(pt_array) pt_array_list;

typedef struct {
  const char *name; /* NULL: the input in this entry's position */
  pt_shape shape;
} pt_shape_binding;

typedef struct {
  const char *name;
  int64_t size;
} pt_dim_binding;

typedef struct {
  PT_LIST(pt_shape_binding) shapes; /* --shape */
  PT_LIST(pt_dim_binding) dims;     /* --dim */
  pt_array_list constants;          /* --const: inputs bound by name */
  pt_text_list outputs;             /* --outputs */
  const char *signature;            /* --signature */
  bool signature_is_optional;   /* a file that has none may ignore it: it is for the other model */
  pt_state_pair_list states;    /* --state */
  bool ignores_recorded_states; /* --state none */
  /* The data that the model is about to get, by name or else by position. It settles dimensions
   * that are still dynamic. Positions count the inputs of states only if all inputs have data. */
  pt_array_list samples;
  bool samples_start_states; /* otherwise their values are ignored */
  bool unrolls_subgraphs;    /* and computes both sides of a branch */
} pt_import_options;

typedef struct {
  pt_bytes bytes;
  const char *folder; /* where external data may lie; NULL forbids it */
  const char *name;
} pt_model_file;

/* Tells the format by the content. Reports every unsupported node before it fails. Tensors of the
 * model carry their names. */
pt_graph *pt_import(pt_context *ctx, pt_model_file file, const pt_import_options *options);

/* A model may take more memory to read for each file that it has. */
void pt_allow_for_file(pt_context *ctx, pt_bytes file);

/* The size of `count` elements in a file. Both formats keep two 4-bit elements in a byte. */
int64_t pt_bytes_in_file(pt_type type, int64_t count);

/* A file's elements as the compiler keeps them: a byte for each nibble, and 0 or 1 in a bool. */
const void *pt_unpack_elements(pt_context *ctx, pt_type type, const uint8_t *stored, int64_t count);

/* A serialized ONNX TensorProto, as test cases hold them. */
pt_array pt_read_tensor_proto(pt_context *ctx, pt_bytes bytes);

#endif
