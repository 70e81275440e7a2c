/* Fuzzes the ONNX importer, the passes and the planner. Changed bytes seldom leave a protobuf
 * readable, so most mutations change one field and write the lengths around it anew. */
#include "model.h"

#include "import/onnx/model.h"
#include "import/onnx/wire.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { OPERATOR_FIELD = 4, MOST_GROWTH_BYTES = 32 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
  pt_fuzz_compile((pt_bytes){data, size_bytes});
  return 0;
}

typedef struct {
  uint64_t number;
  pt_bytes whole, payload;
} field;

static void put(FILE *out, pt_bytes bytes) { fwrite(bytes.data, 1, bytes.size, out); }

static void put_varint(FILE *out, uint64_t value) {
  for (; value >= 0x80; value >>= 7)
    fputc((int)(value & 0x7F) | 0x80, out);
  fputc((int)value, out);
}

/* Large fields hold more of the model, and are picked more often. False if this is no message. */
static bool pick_field(unsigned *seed, pt_bytes rest, field *picked) {
  size_t total_weight = 0;
  *picked = (field){0};
  while (rest.size > 0) {
    field next = {.whole = rest};
    if (!pt_onnx_read_field(&rest, &next.number, &next.payload) || next.number == 0)
      return false;
    next.whole.size -= rest.size;
    size_t weight = next.whole.size < 200 ? next.whole.size + 8 : 200;
    total_weight += weight;
    if (pt_fuzz_below(seed, total_weight) < weight)
      *picked = next;
  }
  return picked->whole.data != NULL;
}

static const char *some_operator(unsigned *seed) {
  size_t count = 0;
  while (pt_onnx_families[count])
    count++;
  const pt_onnx_family *family = pt_onnx_families[pt_fuzz_below(seed, count)];
  return family->operators[pt_fuzz_below(seed, (size_t)family->count)].name;
}

/* A name, or a tensor's data. */
static void mutate_leaf(unsigned *seed, field leaf, FILE *out) {
  size_t size_bytes = leaf.payload.size;
  if (leaf.number == OPERATOR_FIELD && size_bytes > 0 && isupper(leaf.payload.data[0])) {
    fputs(some_operator(seed), out);
    return;
  }
  uint8_t *bytes = memcpy(malloc(size_bytes + MOST_GROWTH_BYTES), leaf.payload.data, size_bytes);
  int64_t number = pt_fuzz_number(seed);
  if (size_bytes > 0 && size_bytes % sizeof number == 0 && pt_fuzz_below(seed, 2))
    memcpy(bytes + pt_fuzz_below(seed, size_bytes / sizeof number) * sizeof number, &number,
           sizeof number);
  else
    size_bytes = LLVMFuzzerMutate(bytes, size_bytes, size_bytes + (size_bytes < 4 ? 2 : 0));
  put(out, (pt_bytes){bytes, size_bytes});
  free(bytes);
}

static bool mutate_message(unsigned *seed, pt_bytes message, FILE *out);

static void mutate_payload(unsigned *seed, field picked, FILE *out) {
  char *bytes;
  size_t size_bytes;
  FILE *payload = open_memstream(&bytes, &size_bytes);
  if (!mutate_message(seed, picked.payload, payload))
    mutate_leaf(seed, picked, payload);
  fclose(payload);
  put_varint(out, picked.number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
  put_varint(out, size_bytes);
  fwrite(bytes, 1, size_bytes, out);
  free(bytes);
}

static void mutate_field(unsigned *seed, field picked, FILE *out) {
  size_t choice = pt_fuzz_below(seed, picked.payload.data ? 40 : 8);
  if (choice < 2) {
    for (size_t copies = 2 * choice; copies > 0; copies--)
      put(out, picked.whole);
  } else if (picked.payload.data) {
    mutate_payload(seed, picked, out);
  } else if ((picked.whole.data[0] & 7) == PROTOBUF_C_WIRE_TYPE_32BIT) {
    float real = (float)pt_fuzz_number(seed) / (float)pt_fuzz_number(seed);
    put(out, (pt_bytes){picked.whole.data, picked.whole.size - sizeof real});
    fwrite(&real, sizeof real, 1, out);
  } else {
    put_varint(out, picked.number << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
    put_varint(out, (uint64_t)pt_fuzz_number(seed));
  }
}

static bool mutate_message(unsigned *seed, pt_bytes message, FILE *out) {
  field picked;
  if (!pick_field(seed, message, &picked))
    return false;
  size_t start = (size_t)(picked.whole.data - message.data), end = start + picked.whole.size;
  put(out, (pt_bytes){message.data, start});
  mutate_field(seed, picked, out);
  put(out, (pt_bytes){message.data + end, message.size - end});
  return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t room_bytes, unsigned seed) {
  char *bytes;
  size_t new_bytes;
  FILE *out = open_memstream(&bytes, &new_bytes);
  bool is_mutated =
      pt_fuzz_below(&seed, 8) && mutate_message(&seed, (pt_bytes){data, size_bytes}, out);
  fclose(out);
  if (is_mutated && new_bytes <= room_bytes)
    memcpy(data, bytes, new_bytes);
  else
    new_bytes = LLVMFuzzerMutate(data, size_bytes, room_bytes);
  free(bytes);
  return new_bytes;
}
