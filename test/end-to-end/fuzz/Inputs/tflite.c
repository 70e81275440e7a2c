/* Fuzzes the TFLite importer, the passes and the planner. */
#include "model.h"

#include "import/tflite/tflite.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
  pt_bytes model = {data, size_bytes};
  if (!pt_is_tflite(model))
    return -1;
  pt_fuzz_compile(model);
  return 0;
}

/* A flatbuffer is made of aligned words, and survives little that moves them. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t room_bytes, unsigned seed) {
  int32_t word = (int32_t)pt_fuzz_number(&seed);
  if (size_bytes < sizeof word || pt_fuzz_below(&seed, 3) == 0)
    return LLVMFuzzerMutate(data, size_bytes, room_bytes);
  size_t word_count = size_bytes / sizeof word;
  memcpy(data + pt_fuzz_below(&seed, word_count) * sizeof word, &word, sizeof word);
  return size_bytes;
}
