/* Stands in for a model with one input and one output of four floats, and misbehaves as it is told
 * by the first byte of its input. */
#include <pantile/model.h>

#ifndef RUN
#define RUN misbehave
#endif

enum { BEHAVE, WRITE_AFTER, WRITE_BEFORE, WRITE_AFTER_L1, READ_DIRT, FAULT, HANG, REFUSE };
enum { TENSOR_BYTES = 16, ARENA_BYTES = 35, L1_BYTES = 48 };

pantile_status misbehave(const pantile_context *context) {
  volatile uint8_t *arena = context->arena.base, *l1 = context->l1.base;
  switch (arena[0]) {
  case WRITE_AFTER:
    arena[ARENA_BYTES] = 0;
    break;
  case WRITE_BEFORE:
    arena[-1] = 0;
    break;
  case WRITE_AFTER_L1:
    l1[L1_BYTES + 3] = 0;
    break;
  case READ_DIRT:
    arena[0] = arena[TENSOR_BYTES];
    break;
  case FAULT:
    __builtin_trap();
  case HANG:
    while (arena[0] == HANG)
      ;
    break;
  case REFUSE:
    return PANTILE_ERROR_SHORT;
  default:
    break;
  }
  return PANTILE_OK;
}

static pantile_status reset(const pantile_context *context) {
  (void)context;
  return PANTILE_OK;
}

/* 1 + 2 x 200 + 1 instructions. */
pantile_status counted(const pantile_context *context);
__asm__(".text\n.globl counted\n.type counted, %function\ncounted:\n"
#if defined __riscv
        "li a0, 200\n1: addi a0, a0, -1\nbnez a0, 1b\nret"
#elif defined __aarch64__
        "mov w0, 200\n1: subs w0, w0, 1\nb.ne 1b\nret"
#elif defined __thumb__
        "movs r0, 200\n1: subs r0, 1\nbne 1b\nbx lr"
#endif
);

static const pantile_tensor tensor = {.bytes = TENSOR_BYTES};
static const pantile_tensor *const tensors[] = {&tensor};

const pantile_model impostor = {.arena_bytes = ARENA_BYTES,
                                .l1_bytes = L1_BYTES,
                                .input_count = 1,
                                .output_count = 1,
                                .inputs = tensors,
                                .outputs = tensors,
                                .run = RUN,
                                .reset = reset};
