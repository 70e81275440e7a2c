/* The levels of the generic loops of loops.h: which there are, in what order, and which one the
 * cores share. */
#ifndef PT_CODEGEN_LEVELS_H
#define PT_CODEGEN_LEVELS_H

#include "codegen/translator.h"
#include "codegen/transposition.h"

typedef struct {
  int axis;       /* whose variable counts; the axes merged into it stay at 0 */
  int64_t extent; /* of the largest box */
  int64_t unit;   /* divides both bounds */
  bool merged;
  LLVMValueRef begin, end;
} pt_loop_level;

typedef struct {
  pt_translator translator;
  const pt_tensor *output;
  pt_index position;
  pt_loop_level levels[PT_MAX_RANK]; /* the innermost first */
  int depth;
  uint32_t unrolled; /* the axes that have no level, since the body holds all their indices */
} pt_loop_nest;

/* Fills in the nest's levels, its depth and its unrolled axes. */
void pt_arrange_levels(pt_loop_nest *nest, pt_expr *rule);

/* Shares the level that divides most evenly, the outer of near equals. False if there is none. */
bool pt_share_level(pt_loop_nest *nest);

/* Whether innermost loops are offered to the target's hook. */
bool pt_has_own_loops(const pt_builder *b);

/* The rule as a transposition of the innermost level and this one. */
pt_transposition pt_level_transposition(const pt_loop_nest *nest, pt_expr *rule, int level);
/* Of the squares in which those two levels are transposed; 1 for none. */
int pt_square_side(const pt_loop_nest *nest, pt_expr *rule, int level);

#endif
