/* Stands in for the generated header when the linter reads the GAP8 example. */
#include <pantile/model.h>

enum {
  DIGITS_ARENA_BYTES = 1024,
  DIGITS_L1_BYTES = 1024,
  DIGITS_MAIN_STACK_BYTES = 1024,
  DIGITS_WORKER_STACK_BYTES = 1024,
  DIGITS_INPUT_0_COUNT = 64,
};
float *digits_input_0(const pantile_context *context);
int64_t *digits_output_1(const pantile_context *context);
pantile_status digits_run(const pantile_context *context);
