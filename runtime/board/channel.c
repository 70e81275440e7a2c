/* The job's files, through semihosting. */
#include "board/harness.h"

enum { MODE_READ = 1, MODE_WRITE = 5 };

static intptr_t job, results;
static bool failed;

static intptr_t open_file(const char *name, uintptr_t length, uintptr_t mode) {
  uintptr_t parameters[] = {(uintptr_t)name, mode, length};
  intptr_t handle = pt_board_semihost(PT_SEMIHOST_OPEN, parameters);
  failed |= handle < 0;
  return handle;
}

/* The call returns how many bytes it did not move. A pipe may move them in several parts. */
static void transfer(uintptr_t operation, intptr_t handle, const void *data, uint32_t bytes) {
  for (uintptr_t left = bytes; left > 0 && !failed;) {
    uintptr_t parameters[] = {(uintptr_t)handle, (uintptr_t)data + bytes - left, left};
    uintptr_t unmoved = (uintptr_t)pt_board_semihost(operation, parameters);
    failed = unmoved >= left;
    left = unmoved;
  }
}

void pt_channel_open(void) {
  job = open_file(PT_JOB_FILE, sizeof PT_JOB_FILE - 1, MODE_READ);
  results = open_file(PT_RESULTS_FILE, sizeof PT_RESULTS_FILE - 1, MODE_WRITE);
}

bool pt_channel_close(void) {
  uintptr_t handle = (uintptr_t)results;
  return !failed && pt_board_semihost(PT_SEMIHOST_CLOSE, &handle) == 0;
}

void pt_channel_read(void *data, uint32_t bytes) { transfer(PT_SEMIHOST_READ, job, data, bytes); }

void pt_channel_write(const void *data, uint32_t bytes) {
  transfer(PT_SEMIHOST_WRITE, results, data, bytes);
}

void pt_channel_record(pt_record_kind kind, uint32_t which, const void *data, uint32_t bytes) {
  pt_record record = {.kind = kind, .which = which, .bytes = bytes};
  pt_channel_write(&record, sizeof record);
  pt_channel_write(data, bytes);
}
