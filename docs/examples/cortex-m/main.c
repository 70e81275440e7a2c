#include "../digits/zero.h"
#include "digits.h"

#include <stdio.h>

static PANTILE_ALIGNED uint8_t arena[DIGITS_ARENA_BYTES];

int main(void) {
  pantile_context context = PANTILE_CONTEXT(arena);
  draw_zero(digits_input_0(&context));
  if (digits_run(&context) != PANTILE_OK)
    return 1;
  printf("the digit is %d\n", (int)*digits_output_1(&context));
  return 0;
}
