/* What evaluate.c and fold.c share. */
#ifndef PT_OPS_INTERPRETER_H
#define PT_OPS_INTERPRETER_H

#include "ops/evaluate.h"

enum { PT_EVALUATION_BATCH = 256 };

/* As pt_evaluator_create, where `source` gives the data of every tensor, constant or not. */
pt_evaluator *pt_evaluator_create_with(pt_expr *e, pt_data_source *source, void *user);

#endif
