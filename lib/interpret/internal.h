/* What the files behind interpret.h share. */
#ifndef PT_INTERPRET_INTERNAL_H
#define PT_INTERPRET_INTERNAL_H

#include "interpret/interpret.h"

/* 2 KiB of values for each step. Chosen by judgement, not measured. */
enum { PT_EVALUATION_BATCH = 256 };

/* As pt_evaluator_create, where `source` gives the data of every tensor, constant or not. */
pt_evaluator *pt_evaluator_create_with(pt_expr *e, pt_data_source *source, void *user);

static inline int64_t pt_unpacked_bytes(const pt_tensor *tensor) {
  return pt_tensor_count(tensor) * pt_type_bytes(tensor->type);
}

#endif
