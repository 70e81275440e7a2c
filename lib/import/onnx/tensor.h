/* The data of TensorProto messages, wherever and however it is stored. */
#ifndef PT_IMPORT_ONNX_TENSOR_H
#define PT_IMPORT_ONNX_TENSOR_H

#include "import/import.h"
#include "import/onnx/wire.h"

/* Where external data comes from. */
typedef struct {
  pt_context *ctx;
  const char *folder; /* NULL forbids it */
  pt_map files;       /* those that are mapped already, by their true path */
} pt_onnx_storage;

/* A message that has been unpacked, but whose data has not been looked at. */
typedef struct {
  const Onnx__Tensor *proto;
  pt_bytes raw;
} pt_onnx_stored;

/* From a TensorProto.DataType code. `what` starts the message for a type that is not supported. */
pt_type pt_onnx_element_type(pt_context *ctx, int64_t code, const char *what);
/* The reverse. */
int pt_onnx_element_number(pt_type type);

pt_onnx_stored pt_onnx_unpack_tensor(pt_context *ctx, pt_bytes bytes);
/* Raw and external data are borrowed where their form allows. */
pt_array pt_onnx_read_tensor(pt_onnx_storage *storage, pt_onnx_stored stored);
pt_array pt_onnx_read_sparse(pt_onnx_storage *storage, const Onnx__SparseTensor *sparse);

/* `size_bytes` of a file inside the model's folder. */
pt_bytes pt_onnx_external_data(pt_onnx_storage *storage, const Onnx__Tensor *tensor,
                               size_t size_bytes);

#endif
