/* Protobuf messages, unpacked into the context's memory.
 *
 * protobuf-c copies every field that it unpacks, and would copy the weights once for each message
 * around them. So the one large field of a message is taken out beforehand, and stays in the file.
 */
#ifndef PT_IMPORT_ONNX_WIRE_H
#define PT_IMPORT_ONNX_WIRE_H

#include "support/file.h"
#include "support/list.h"

#include "onnx.pb-c.h"

typedef PT_LIST(pt_bytes) pt_span_list;

/* The field that is named `borrowed` is not copied: each occurrence is added to `spans` instead,
 * pointing into `bytes`. NULL if the message is malformed. */
void *pt_onnx_unpack(pt_context *ctx, const ProtobufCMessageDescriptor *descriptor, pt_bytes bytes,
                     const char *borrowed, pt_span_list *spans);

static inline pt_bytes pt_onnx_bytes(ProtobufCBinaryData field) {
  return (pt_bytes){field.data, field.len};
}

/* Moves past one field; false if it is damaged. `payload` is set for those that have a length. */
bool pt_onnx_read_field(pt_bytes *rest, uint64_t *number, pt_bytes *payload);

#endif
