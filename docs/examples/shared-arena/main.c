/* Two models take turns in one arena. A run overwrites what the other left there, so each answer is
 * read before the next input is written. */
#include "../digits/zero.h"
#include "exact.h"
#include "quick.h"

#include <stdio.h>

static PANTILE_ALIGNED uint8_t
    arena[QUICK_ARENA_BYTES > EXACT_ARENA_BYTES ? QUICK_ARENA_BYTES : EXACT_ARENA_BYTES];

int main(void) {
  pantile_context context = PANTILE_CONTEXT(arena);

  draw_zero(quick_input_0(&context));
  if (quick_run(&context) != PANTILE_OK)
    return 1;
  printf("in int8 the digit is %d\n", (int)*quick_output_1(&context));

  draw_zero(exact_input_0(&context));
  if (exact_run(&context) != PANTILE_OK)
    return 1;
  printf("in float the digit is %d\n", (int)*exact_output_1(&context));
  return 0;
}
