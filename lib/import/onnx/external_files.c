/* Finds every file that a model names for its tensors, whether the tensors are needed or not. It
 * walks the wire format and unpacks nothing, so a large model costs no memory. */
#include "import/external_files.h"

#include "import/onnx/wire.h"
#include "support/limits.h"
#include "support/map.h"

#include <string.h>

typedef enum { MODEL, FUNCTION, GRAPH, NODE, ATTRIBUTE, SPARSE_TENSOR, TENSOR, ENTRY } message_kind;

/* The fields that lead from a model to a tensor's entries, with their names in ONNX's own schema.
 */
static const struct {
  message_kind outer;
  uint32_t field;
  message_kind inner;
} nestings[] = {
    {MODEL, 7, GRAPH},              /* graph */
    {MODEL, 25, FUNCTION},          /* functions */
    {FUNCTION, 7, NODE},            /* node */
    {FUNCTION, 11, ATTRIBUTE},      /* attribute_proto */
    {GRAPH, 1, NODE},               /* node */
    {GRAPH, 5, TENSOR},             /* initializer */
    {GRAPH, 15, SPARSE_TENSOR},     /* sparse_initializer */
    {NODE, 5, ATTRIBUTE},           /* attribute */
    {ATTRIBUTE, 5, TENSOR},         /* t */
    {ATTRIBUTE, 6, GRAPH},          /* g */
    {ATTRIBUTE, 10, TENSOR},        /* tensors */
    {ATTRIBUTE, 11, GRAPH},         /* graphs */
    {ATTRIBUTE, 22, SPARSE_TENSOR}, /* sparse_tensor */
    {ATTRIBUTE, 23, SPARSE_TENSOR}, /* sparse_tensors */
    {SPARSE_TENSOR, 1, TENSOR},     /* values */
    {SPARSE_TENSOR, 2, TENSOR},     /* indices */
    {TENSOR, 13, ENTRY},            /* external_data */
};

/* A subgraph lies in an attribute, in a node, in a graph. */
enum { MAX_MESSAGE_DEPTH = 3 * (PT_MAX_NESTING + 3) };

typedef struct {
  pt_context *ctx;
  pt_path_list locations;
  pt_map seen;
} location_search;

static void read_entry(location_search *search, pt_bytes rest) {
  enum { KEY = 1, VALUE = 2 };
  static const char wanted[] = "location";
  pt_bytes key = {0}, value = {0}, payload = {0};
  uint64_t field;
  while (pt_onnx_read_field(&rest, &field, &payload)) {
    if (field == KEY)
      key = payload;
    if (field == VALUE)
      value = payload;
  }
  if (key.size != strlen(wanted) || memcmp(key.data, wanted, key.size) != 0 || value.size == 0 ||
      pt_map_get_bytes(&search->seen, value.data, value.size))
    return;
  char *location = memcpy(pt_alloc(search->ctx, value.size + 1, 1), value.data, value.size);
  pt_map_put_bytes(search->ctx, &search->seen, value.data, value.size, location);
  PT_PUSH(search->ctx, search->locations, location);
}

static void walk(location_search *search, message_kind kind, pt_bytes rest, int depth) {
  if (kind == ENTRY) {
    read_entry(search, rest);
    return;
  }
  while (depth < MAX_MESSAGE_DEPTH) {
    pt_bytes payload = {0};
    uint64_t field;
    if (!pt_onnx_read_field(&rest, &field, &payload) || field == 0)
      return;
    for (int i = 0; i < PT_COUNT(nestings); i++)
      if (nestings[i].outer == kind && nestings[i].field == field)
        walk(search, nestings[i].inner, payload, depth + 1);
  }
}

pt_path_list pt_external_files(pt_context *ctx, pt_bytes model) {
  location_search search = {.ctx = ctx};
  walk(&search, MODEL, model, 0);
  pt_map_clear(ctx, &search.seen);
  return search.locations;
}
