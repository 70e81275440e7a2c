/* One plan from a draft, for given limits: the stages of stages.h, in order. */
#ifndef PT_PLAN_ARRANGE_H
#define PT_PLAN_ARRANGE_H

#include "plan/stages.h"

/* A draft, and what all plans from it share. */
typedef struct {
  const pt_plan *draft;
  pt_groupings *groupings[2]; /* without chains, and with */
  pt_map tilings;
} pt_variant;

const pt_groupings *pt_variant_groupings(pt_variant *variant, bool with_chains);

typedef struct {
  int64_t tensor_bytes;   /* the arena's peak, without staging */
  int64_t constant_bytes; /* in the object */
  int64_t staging_bytes;  /* for one layer's tiles of external operands */
  bool with_chains, may_spill;
} pt_limits;

/* The result may exceed the limits. *peak is what the tensors would take with no gaps. */
pt_plan *pt_arrange(pt_variant *variant, pt_limits limits, int64_t *peak);

#endif
