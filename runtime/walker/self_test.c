/* Runs a model on an embedded input, and compares each layer's checksum with an embedded one. */
#include "checksum.h"
#include "walker.h"

#include <stdbool.h>

typedef struct {
  const uint32_t *checksums;
  int32_t result;
} self_test_state;

static void compare(void *user, uint32_t event, uint32_t layer, void *output, uint32_t bytes) {
  self_test_state *c = user;
  if (event == PANTILE_EVENT_DONE && output && c->result == PANTILE_SELF_TEST_PASSED &&
      pt_layer_checksum(output, bytes) != c->checksums[layer])
    c->result = (int32_t)layer;
}

/* `run` checks the memory too, but only after this has written to it. */
static bool write_input(const pantile_context *context, const pantile_model *model, uint32_t index,
                        const uint8_t *data) {
  const pantile_tensor *tensor = model->inputs[index];
  pantile_buffer buffer = {.base = context->arena.base, .bytes = context->arena.bytes};
  uint32_t offset = tensor->arena_offset;
  if (tensor->in_external_ram)
    return false;
  if (model->external_io) {
    if (!context->inputs)
      return false;
    buffer = context->inputs[index];
    offset = 0;
  }
  uint32_t column = 0;
  for (uint32_t i = 0; i < tensor->bytes; i++) {
    if (!buffer.base || offset >= buffer.bytes)
      return false;
    ((uint8_t *)buffer.base)[offset++] = data[i];
    column++;
    if (buffer.row_stride && column == tensor->row_bytes) {
      offset += buffer.row_stride - column;
      column = 0;
    }
  }
  return true;
}

/* An assignment may call a memcpy that goes by bytes, and GAP8's cluster cannot read the
 * controller's stack that way. */
static void copy_context(pantile_context *to, const pantile_context *from) {
  for (uint32_t i = 0; i < sizeof *to / sizeof(pt_word); i++)
    ((pt_word *)to)[i] = ((const volatile pt_word *)from)[i];
}

int32_t pt_walker_self_test(const pantile_context *given, const pantile_model *model,
                            const uint8_t *inputs, const uint32_t *checksums) {
  if (model->reset(given) != PANTILE_OK)
    return PANTILE_SELF_TEST_NOT_RUN;
  for (uint32_t i = 0; i < model->input_count; i++) {
    if (!write_input(given, model, i, inputs))
      return PANTILE_SELF_TEST_NOT_RUN;
    inputs += model->inputs[i]->bytes;
  }

  self_test_state c = {.checksums = checksums, .result = PANTILE_SELF_TEST_PASSED};
  pantile_context context;
  copy_context(&context, given);
  context.observer = compare;
  context.observer_user = &c;
  return model->run(&context) == PANTILE_OK ? c.result : PANTILE_SELF_TEST_NOT_RUN;
}
