/* Firmware without a C library, as C or C++. It succeeds if the model reads the drawn digit. */
#include "../../../../docs/examples/digits/zero.h"

#ifdef WITH_PLUGIN
#include <pantile/plugin.h>
PANTILE_MODEL(digits, "../../../../docs/examples/digits/" WITH_PLUGIN ".onnx",
              "--input-type uint8:0.0625 --outputs digit");
#else
#include "digits.h"
static PANTILE_ALIGNED uint8_t arena[DIGITS_ARENA_BYTES];
static pantile_context digits_context(void) {
  pantile_context context = PANTILE_CONTEXT(arena);
  return context;
}
#endif

#ifdef __cplusplus
extern "C" int app(void);
#endif

int app(void) {
  pantile_context context = digits_context();
  uint8_t *picture = (uint8_t *)digits_input_0(&context);
  int64_t *digit = (int64_t *)digits_output_0(&context);
  *digit = -1;
  for (int i = 0; i < 64; i++)
    picture[i] = zero[i];
  return digits_run(&context) != PANTILE_OK || *digit != 0;
}
