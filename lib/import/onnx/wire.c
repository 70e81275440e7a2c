#include "import/onnx/wire.h"

#include <string.h>

static bool skip(pt_bytes *rest, uint64_t size) {
  if (size > rest->size)
    return false;
  *rest = (pt_bytes){rest->data + size, rest->size - size};
  return true;
}

static bool read_varint(pt_bytes *rest, uint64_t *value) {
  *value = 0;
  for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
    uint8_t byte = rest->data[0];
    skip(rest, 1);
    *value |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80)
      return true;
  }
  return false;
}

bool pt_onnx_read_field(pt_bytes *rest, uint64_t *number, pt_bytes *payload) {
  uint64_t tag, value;
  if (!read_varint(rest, &tag))
    return false;
  *number = tag >> 3;
  switch (tag & 7) {
  case PROTOBUF_C_WIRE_TYPE_VARINT:
    return read_varint(rest, &value);
  case PROTOBUF_C_WIRE_TYPE_64BIT:
    return skip(rest, 8);
  case PROTOBUF_C_WIRE_TYPE_32BIT:
    return skip(rest, 4);
  case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
    if (!read_varint(rest, &value))
      return false;
    *payload = (pt_bytes){rest->data, value};
    return skip(rest, value);
  default:
    return false;
  }
}

static void *allocate(void *ctx, size_t size_bytes) { return pt_alloc(ctx, size_bytes, 1); }
static void release(void *ctx, void *memory) { pt_free(ctx, memory); }

/* Goes through the fields, and copies those that are not borrowed if there is somewhere to. */
static bool sift(pt_context *ctx, pt_bytes rest, uint32_t borrowed, pt_span_list *spans,
                 uint8_t *kept, size_t *kept_bytes) {
  *kept_bytes = 0;
  while (rest.size > 0) {
    pt_bytes field = rest, payload = {0};
    uint64_t number;
    if (!pt_onnx_read_field(&rest, &number, &payload) || number == 0)
      return false;
    field.size -= rest.size;
    if (number != borrowed || !payload.data) {
      if (kept)
        memcpy(kept + *kept_bytes, field.data, field.size);
      *kept_bytes += field.size;
    } else if (kept) {
      PT_PUSH(ctx, *spans, payload);
    }
  }
  return true;
}

void *pt_onnx_unpack(pt_context *ctx, const ProtobufCMessageDescriptor *descriptor, pt_bytes bytes,
                     const char *borrowed, pt_span_list *spans) {
  uint32_t number = protobuf_c_message_descriptor_get_field_by_name(descriptor, borrowed)->id;
  size_t kept_bytes;
  if (!sift(ctx, bytes, number, spans, NULL, &kept_bytes))
    return NULL;
  uint8_t *kept = pt_alloc(ctx, kept_bytes, 1);
  sift(ctx, bytes, number, spans, kept, &kept_bytes);
  ProtobufCAllocator allocator = {.alloc = allocate, .free = release, .allocator_data = ctx};
  void *message = protobuf_c_message_unpack(descriptor, &allocator, kept_bytes, kept);
  pt_free(ctx, kept);
  return message;
}
