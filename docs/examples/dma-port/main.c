#include "../digits/zero.h"
#include "digits.h"

#include <stdio.h>

/* Whole cache lines, so that nothing else shares one with what the engine writes. */
static __attribute__((aligned(32))) uint8_t arena[(DIGITS_ARENA_BYTES + 31) / 32 * 32];
/* On a real part, place this in the TCM with a section attribute. */
static PANTILE_ALIGNED uint8_t l1[DIGITS_L1_BYTES];

int main(void) {
  pantile_context context = PANTILE_CONTEXT(arena);
  context.l1 = (pantile_region){l1, sizeof l1};
  draw_zero(digits_input_0(&context));
  if (digits_run(&context) != PANTILE_OK)
    return 1;
  printf("the digit is %d\n", (int)*digits_output_1(&context));
  return 0;
}
