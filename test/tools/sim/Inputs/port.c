/* Checks the port's copies, batches and forks against plain loops. Prints how many cases were
 * wrong. */
#include "guest.h"

typedef struct {
  uint32_t row_bytes, rows, stride, l1_offset, l2_offset;
} copy_case;

static const copy_case copies[] = {
    {1, 1, 0, 3, 1},     {7, 5, 7, 1, 2},         {13, 9, 31, 2, 3},     {32767, 1, 0, 0, 0},
    {32768, 1, 0, 1, 0}, {50001, 1, 0, 0, 3},     {100, 500, 100, 0, 0}, {101, 480, 333, 3, 1},
    {5, 7, 32767, 0, 1}, {5, 7, 32776, 1, 0},     {3, 4, 70000, 0, 0},   {20000, 2, 40001, 0, 0},
    {1, 40, 9000, 2, 0}, {33000, 1, 70000, 0, 0}, {128, 256, 130, 0, 0}, {17000, 3, 17001, 1, 2}};

static bool copy_is_right(const copy_case *test, bool inward, uint32_t *seed) {
  uint8_t *l1 = (uint8_t *)pt_board_l1().base + 4 + test->l1_offset;
  uint8_t *l2 = (uint8_t *)pt_board_ram().base + 4 + test->l2_offset;
  uint32_t size_bytes = test->rows * test->row_bytes;
  uint8_t *l2_end = l2 + (test->rows - 1) * test->stride + test->row_bytes;
  for (uint32_t i = 0; i < size_bytes; i++) {
    l1[i] = next_random(seed);
    l2[i / test->row_bytes * test->stride + i % test->row_bytes] = ~l1[i];
  }
  l1[-1] = l1[size_bytes] = l2[-1] = *l2_end = 0xA5;
  uint32_t batch = pantile_port_batch_open(NULL);
  if (inward)
    pantile_port_copy_in(NULL, batch, l1, l2, test->row_bytes, test->rows, test->stride);
  else
    pantile_port_copy_out(NULL, batch, l1, l2, test->row_bytes, test->rows, test->stride);
  pantile_port_batch_wait(NULL, batch);
  for (uint32_t i = 0; i < size_bytes; i++)
    if (l1[i] != l2[i / test->row_bytes * test->stride + i % test->row_bytes])
      return false;
  return l1[-1] == 0xA5 && l1[size_bytes] == 0xA5 && l2[-1] == 0xA5 && *l2_end == 0xA5;
}

/* One batch of many more copies than the DMA has counters or room in its queue. Every `period`th is
 * 2-D, and the directions are mixed. */
static bool batch_is_right(uint32_t period, uint32_t *seed) {
  enum { COPIES = 50, ROW_BYTES = 6, ROWS = 20, COPY_BYTES = ROW_BYTES * ROWS };
  uint8_t(*l1)[ROWS][ROW_BYTES] = pt_board_l1().base;
  uint8_t(*l2)[2 * COPY_BYTES] = pt_board_ram().base;
  uint8_t strides[COPIES];
  uint32_t batch = pantile_port_batch_open(NULL);
  for (uint32_t copy = 0; copy < COPIES; copy++) {
    strides[copy] = (copy + 1) % period ? ROW_BYTES : 2 * ROW_BYTES;
    for (uint32_t row = 0; row < ROWS; row++) {
      for (uint32_t i = 0; i < ROW_BYTES; i++) {
        l1[copy][row][i] = next_random(seed);
        l2[copy][row * strides[copy] + i] = ~l1[copy][row][i];
      }
    }
  }
  for (uint32_t copy = 0; copy < COPIES; copy++) {
    if (next_random(seed) % 3)
      pantile_port_copy_in(NULL, batch, l1[copy], l2[copy], ROW_BYTES, ROWS, strides[copy]);
    else
      pantile_port_copy_out(NULL, batch, l1[copy], l2[copy], ROW_BYTES, ROWS, strides[copy]);
  }
  pantile_port_batch_wait(NULL, batch);
  for (uint32_t copy = 0; copy < COPIES; copy++)
    for (uint32_t row = 0; row < ROWS; row++)
      for (uint32_t i = 0; i < ROW_BYTES; i++)
        if (l1[copy][row][i] != l2[copy][row * strides[copy] + i])
          return false;
  return read_register(DMA_STATUS) == 0;
}

typedef struct {
  uint32_t cores, own[CLUSTER_CORES], neighbours[CLUSTER_CORES];
} fork_data;

/* Later cores take longer, so that only the barrier makes their values visible in time. */
static void pass_round(void *argument, uint32_t core) {
  fork_data *data = argument;
  for (volatile uint32_t delay = 0; delay < 20 * core; delay++) {
  }
  data->own[core] = 100 * data->cores + core;
  pantile_port_barrier(NULL);
  data->neighbours[core] = data->own[(core + 1) % data->cores];
}

static bool fork_is_right(uint32_t cores) {
  fork_data *data = pt_board_l1().base;
  data->cores = cores;
  for (volatile uint32_t core = 0; core < CLUSTER_CORES; core++)
    data->neighbours[core] = 0;
  pantile_port_fork(NULL, cores, pass_round, data);
  for (uint32_t core = 0; core < CLUSTER_CORES; core++)
    if (data->neighbours[core] != (core < cores ? 100 * cores + (core + 1) % cores : 0))
      return false;
  return true;
}

int pt_harness_main(const pantile_model *model) {
  (void)model;
  uint32_t seed = 1, wrong = 0;
  for (size_t i = 0; i < 2 * COUNT_OF(copies); i++)
    wrong += !copy_is_right(&copies[i / 2], i % 2, &seed);
  print_result("wrong copies", wrong);
  wrong = 0;
  for (uint32_t period = 1; period <= 13; period++)
    wrong += !batch_is_right(period, &seed);
  print_result("wrong batches", wrong);
  wrong = 0;
  for (int round = 0; round < 60; round++)
    wrong += !fork_is_right(round < 20 ? 2 : 1 + next_random(&seed) % CLUSTER_CORES);
  print_result("wrong forks", wrong);
  return 0;
}
