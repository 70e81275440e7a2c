/* ONNX models.
 *
 * The importer goes over a graph twice. First it prepares it: it finds the nodes that the outputs
 * need, orders them, and matches each with a row of a table. Then it runs them symbolically: each
 * row's function takes graph tensors and adds the nodes that compute its results.
 *
 *   wire.h       protobuf messages
 *   tensor.h     the data of tensors, in the file or beside it
 *   model.h      the two stages, and calls of subgraphs and functions
 *   bounded.h    tensors whose size depends on the data
 *   operator.h   what a row's function sees of its node
 *   operators/   the functions, with a file for each family */
#ifndef PT_IMPORT_ONNX_ONNX_H
#define PT_IMPORT_ONNX_ONNX_H

#include "import/import.h"

/* As pt_import. The format has no signature, so this is also what refuses a foreign file. */
pt_graph *pt_import_onnx(pt_context *ctx, pt_model_file file, const pt_import_options *options);

#endif
