/* Loads a model that was linked as a shared library and runs the harness on it, in a process that
 * may crash without taking the driver along. */
#include "board/board.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Only the pages that are touched cost anything. */
#define RAM_BYTES 0xFFFF0000U

const uint32_t pt_board_ticks_per_hundred = 100;

static void *ram;
static uint64_t started;

pantile_region pt_board_ram(void) { return (pantile_region){ram, RAM_BYTES}; }
pantile_region pt_board_l1(void) { return (pantile_region){NULL, 0}; }
void *pt_board_port(void) { return NULL; }

static uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void pt_board_timer_start(void) { started = nanoseconds(); }
uint64_t pt_board_timer_read(void) { return nanoseconds() - started; }
uint64_t pt_board_timer_stop(void) { return pt_board_timer_read(); }

intptr_t pt_board_semihost(uintptr_t operation, const uintptr_t *parameters) {
  enum { FIRST_WRITING_MODE = 4 };
  if (operation == PT_SEMIHOST_OPEN)
    return open((const char *)parameters[0],
                parameters[1] < FIRST_WRITING_MODE ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC, 0600);
  int file = (int)parameters[0];
  if (operation == PT_SEMIHOST_CLOSE)
    return close(file);
  void *data = (void *)parameters[1];
  size_t bytes = parameters[2];
  return (intptr_t)bytes -
         (operation == PT_SEMIHOST_READ ? read(file, data, bytes) : write(file, data, bytes));
}

int main(void) {
  void *library = dlopen("./program.elf", RTLD_NOW);
  const pantile_model *model = library ? dlsym(library, "pt_board_model") : NULL;
  if (!model) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  ram = mmap(NULL, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
             -1, 0);
  if (ram == MAP_FAILED) {
    perror("cannot map memory for the model");
    return 1;
  }
  return pt_harness_main(model);
}
