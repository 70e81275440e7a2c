#include "../digits/zero.h"

#include <pantile/plugin.h>
#include <stdio.h>

/* __has_include puts the model into clang's dependency file, so a new model rebuilds this. */
#if __has_include("../digits/model.onnx")
PANTILE_MODEL(digits, "../digits/model.onnx");
#endif

int main(void) {
  pantile_context context = digits_context();
  draw_zero(digits_input_0(&context));
  if (digits_run(&context) != PANTILE_OK)
    return 1;
  const int64_t *digit = digits_output_1(&context);
  printf("the digit is %d\n", (int)*digit);
  return 0;
}
