/* What the fuzz targets for the two model formats share. */
#ifndef PT_FUZZ_MODEL_H
#define PT_FUZZ_MODEL_H

#include "support/file.h"

/* libFuzzer's own mutation. Returns the new size. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size_bytes, size_t room_bytes);

/* Takes a model as far as its plan, for a target that its size picks. */
void pt_fuzz_compile(pt_bytes model);

/* A number below `count`. */
size_t pt_fuzz_below(unsigned *seed, size_t count);

/* A small number, or one near a power of two, of either sign. */
int64_t pt_fuzz_number(unsigned *seed);

#endif
