/* Reads a handwritten digit on GAP8's cluster, from a GAP SDK application. */
#include "digits.h"
#include "pantile_pmsis.h"

#include <stdio.h>

/* Ink from 0 to 16. */
static const uint8_t picture[8 * 8] = {0, 1, 8, 10, 14, 10, 0, 0, 0, 12, 10, 6,  6,  16, 2,  0,
                                       0, 3, 0, 0,  7,  14, 1, 0, 0, 0,  0,  0,  9,  11, 0,  0,
                                       0, 0, 0, 0,  2,  16, 1, 0, 0, 0,  0,  0,  0,  8,  12, 0,
                                       0, 0, 4, 0,  2,  11, 9, 0, 0, 0,  12, 16, 14, 12, 4,  0};

static PANTILE_ALIGNED uint8_t arena[DIGITS_ARENA_BYTES];

static int read_digit(struct pi_device *cluster, uint8_t *l1) {
  pantile_context context = PANTILE_CONTEXT(arena);
  context.l1 = (pantile_region){l1 + -(uintptr_t)l1 % PANTILE_ALIGNMENT, DIGITS_L1_BYTES};
  for (int i = 0; i < DIGITS_INPUT_0_COUNT; i++)
    digits_input_0(&context)[i] = picture[i] / 16.0F;

  pantile_pmsis_job job = {.struct_bytes = sizeof job,
                           .run = digits_run,
                           .context = &context,
                           .main_stack_bytes = DIGITS_MAIN_STACK_BYTES,
                           .worker_stack_bytes = DIGITS_WORKER_STACK_BYTES,
                           .cluster = cluster};
  pantile_status status = pantile_pmsis_run(&job);
  if (status != PANTILE_OK) {
    printf("the model failed with status %d\n", (int)status);
    return 1;
  }
  printf("this is a %d\n", (int)*digits_output_1(&context));
  return 0;
}

static void application(void) {
  struct pi_device cluster;
  struct pi_cluster_conf settings;
  pi_cluster_conf_init(&settings);
  pi_open_from_conf(&cluster, &settings);
  uint32_t l1_bytes = DIGITS_L1_BYTES + PANTILE_ALIGNMENT;
  uint8_t *l1 = pi_cluster_open(&cluster) ? NULL : pi_cl_l1_malloc(&cluster, l1_bytes);
  if (!l1) {
    printf("no cluster, or too little L1\n");
    pmsis_exit(1);
    return;
  }
  int status = read_digit(&cluster, l1);
  pi_cl_l1_free(&cluster, l1, (int)l1_bytes);
  pi_cluster_close(&cluster);
  pmsis_exit(status);
}

int main(void) { return pmsis_kickoff((void *)application); }
