/* The driver's side of runtime/board/job.h. */
#include "support/arithmetic.h"
#include "support/stream.h"
#include "workbench/data/array.h"
#include "workbench/run/execute.h"

#include <stdlib.h>
#include <string.h>

/* The harness's empty function sets a result and returns. */
enum { EMPTY_FUNCTION_INSTRUCTIONS = 2 };

static void put(pt_stream *stream, const void *data, size_t size_bytes) {
  if (size_bytes > 0)
    fwrite(data, 1, size_bytes, stream->file);
}

static void put_run(pt_stream *stream, pt_batch batch, int index) {
  const pt_run *run = &batch.runs[index];
  pt_job_run header = {.resets = index == 0 || !run->keeps_state};
  put(stream, &header, sizeof header);
  for (int i = 0; i < run->inputs.count; i++)
    put(stream, run->inputs.items[i].data, pt_array_bytes(run->inputs.items[i]));
  for (int i = 0; batch.flags & PT_JOB_REPLACE && i < batch.compilation->plan->layers.count; i++) {
    pt_bytes given = run->replacements ? run->replacements[i] : (pt_bytes){0};
    put(stream, &(uint32_t){(uint32_t)given.size}, sizeof(uint32_t));
    put(stream, given.data, given.size);
  }
}

/* Every repetition has its own inputs in one file, and its results in the other. */
static void check_repeat(pt_batch batch, int repeat) {
  enum { RECORD_BYTES = 256, MAX_REPEATED_BYTES = 1 << 30 };
  const pt_graph *graph = batch.compilation->plan->graph;
  int64_t run_bytes = RECORD_BYTES;
  for (int i = 0; i < graph->inputs.count; i++)
    run_bytes += pt_tensor_bytes(graph->inputs.items[i].tensor);
  for (int i = 0; i < graph->outputs.count; i++)
    run_bytes += pt_tensor_bytes(graph->outputs.items[i].tensor);
  int64_t most = pt_max64(MAX_REPEATED_BYTES / run_bytes / batch.run_count, 1);
  if (repeat > most)
    pt_fail(batch.compilation->ctx, "--repeat %d takes over 1 GiB of data; the most is %" PRId64,
            repeat, most);
}

pt_bytes pt_write_job(pt_batch batch, int repeat) {
  check_repeat(batch, repeat);
  const pt_plan *plan = batch.compilation->plan;
  const pt_board *board = plan->machine->target.board;
  pt_stream *stream = pt_stream_create(batch.compilation->ctx);
  pt_job job = {batch.flags | (board->has_external_devices ? 0 : PT_JOB_MAPPED_EXTERNAL),
                (uint32_t)batch.run_count * (uint32_t)repeat, board->image_address};
  put(stream, &job, sizeof job);
  if (!board->has_external_devices && plan->l3_flash_bytes > 0)
    put(stream, pt_plan_image(plan).data, (size_t)plan->l3_flash_bytes);
  for (int round = 0; round < repeat; round++)
    for (int i = 0; i < batch.run_count; i++)
      put_run(stream, batch, i);
  return pt_stream_bytes(stream);
}

typedef struct {
  pt_context *ctx;
  const pt_plan *plan;
  pt_bytes rest;
  uint32_t ticks_per_hundred;
  int64_t empty_time;
} reader;

static _Noreturn void damaged(const reader *r) {
  pt_fail(r->ctx, "the run on %s ended without all of its results", r->plan->machine->target.name);
}

static pt_bytes take(reader *r, size_t size_bytes) {
  if (r->rest.size < size_bytes)
    damaged(r);
  r->rest = (pt_bytes){r->rest.data + size_bytes, r->rest.size - size_bytes};
  return (pt_bytes){r->rest.data - size_bytes, size_bytes};
}

static int64_t field(const reader *r, pt_bytes content, pt_type type, int index) {
  if (content.size < (size_t)(index + 1) * (size_t)pt_type_bytes(type))
    damaged(r);
  return pt_scalar_read(type, content.data, index).i;
}

static int64_t time_field(const reader *r, pt_bytes content, int index) {
  if (r->ticks_per_hundred == 0)
    damaged(r);
  return (field(r, content, PT_I64, index) * 100 + r->ticks_per_hundred / 2) / r->ticks_per_hundred;
}

static const char *region_name(const reader *r, uint32_t kind) {
  static const char *const names[] = {"the arena", "L1",       "the state", "external RAM",
                                      "the image", "an input", "an output", "the harness's data"};
  if (kind >= PT_COUNT(names))
    damaged(r);
  return names[kind];
}

static _Noreturn void report_failure(const reader *r, pt_record record, pt_bytes content) {
  const char *target = r->plan->machine->target.name;
  switch (record.kind) {
  case PT_RECORD_NO_ROOM:
    pt_error(r->ctx,
             "the board that runs %s has %" PRId64 " bytes left for %s, which needs %" PRId64,
             target, field(r, content, PT_U32, 1), region_name(r, record.which),
             field(r, content, PT_U32, 0));
    pt_note(r->ctx, "compile for less memory, with --l1, --l2 or --ram");
    pt_abandon(r->ctx);
  case PT_RECORD_STATUS:
    pt_fail(r->ctx, "on %s the model returned the status %" PRIu32, target, record.which);
  case PT_RECORD_OVERRUN:
    pt_fail(r->ctx, "on %s the model wrote outside %s, at offset %" PRId64, target,
            region_name(r, record.which), field(r, content, PT_I32, 0));
  case PT_RECORD_CHANGED_INPUT:
    pt_fail(r->ctx, "on %s the model changed an input that it may only read", target);
  default:
    damaged(r);
  }
}

static void keep_output(const reader *r, pt_run *run, uint32_t which, pt_bytes content) {
  pt_terminal_list outputs = r->plan->graph->outputs;
  if (which >= (uint32_t)outputs.count ||
      (int64_t)content.size != pt_tensor_bytes(outputs.items[which].tensor))
    damaged(r);
  run->outputs[which] = content;
}

static uint32_t layer_of(const reader *r, pt_record record) {
  if (record.which >= (uint32_t)r->plan->layers.count)
    damaged(r);
  return record.which;
}

static void read_run(reader *r, pt_run *run) {
  const pt_plan *plan = r->plan;
  bool counts_instructions = plan->machine->target.board->timer_unit == PT_COUNTS_INSTRUCTIONS;
  run->outputs = PT_NEW_ARRAY(r->ctx, pt_bytes, plan->graph->outputs.count);
  run->layer_outputs = PT_NEW_ARRAY(r->ctx, pt_bytes, plan->layers.count);
  run->layer_times = PT_NEW_ARRAY(r->ctx, pt_layer_time, plan->layers.count);
  for (;;) {
    pt_record record;
    memcpy(&record, take(r, sizeof record).data, sizeof record);
    pt_bytes content = take(r, record.bytes);
    switch (record.kind) {
    case PT_RECORD_TIMER:
      r->ticks_per_hundred = record.which;
      if (counts_instructions)
        r->empty_time = time_field(r, content, 0) - EMPTY_FUNCTION_INSTRUCTIONS;
      break;
    case PT_RECORD_OUTPUT:
      keep_output(r, run, record.which, content);
      break;
    case PT_RECORD_LAYER_OUTPUT:
      run->layer_outputs[layer_of(r, record)] = content;
      break;
    case PT_RECORD_LAYER_TIME:
      run->layer_times[layer_of(r, record)] =
          (pt_layer_time){(uint64_t)time_field(r, content, 0), (uint64_t)time_field(r, content, 1)};
      break;
    case PT_RECORD_RUN:
      run->time = time_field(r, content, 0) - r->empty_time;
      run->instructions = counts_instructions ? run->time : -1;
      return;
    default:
      report_failure(r, record, content);
    }
  }
}

static void check_agreement(const reader *r, const pt_run *first, const pt_run *again, int round) {
  pt_terminal_list outputs = r->plan->graph->outputs;
  for (int i = 0; i < outputs.count; i++)
    if (memcmp(first->outputs[i].data, again->outputs[i].data, first->outputs[i].size) != 0)
      pt_fail(r->ctx, "on %s, run %d gave another output '%s' than the first, from the same input",
              r->plan->machine->target.name, round + 1, outputs.items[i].name);
}

/* The report has a line for the harness's empty function, and then one for each run. Its cycles
 * tell how often the board's timer, which has 32 bits, wrapped. */
static void read_report(pt_batch batch, const char *report) {
  for (int i = 0; i < batch.run_count && (report = strchr(report, '\n')); i++) {
    pt_run *run = &batch.runs[i];
    int64_t cycles;
    if (sscanf(++report, "cycles %" SCNd64 " instructions %" SCNd64, &cycles, &run->instructions) ==
        2)
      run->time = cycles - (uint32_t)(cycles - run->time);
  }
}

void pt_read_results(pt_batch batch, int repeat, pt_bytes results, const char *report) {
  reader r = {.ctx = batch.compilation->ctx, .plan = batch.compilation->plan, .rest = results};
  for (int i = 0; i < batch.run_count; i++)
    read_run(&r, &batch.runs[i]);
  for (int round = 1; round < repeat; round++) {
    for (int i = 0; i < batch.run_count; i++) {
      pt_run again;
      read_run(&r, &again);
      check_agreement(&r, &batch.runs[i], &again, round);
      /* A real machine's first run pays for its page faults, and any may be interrupted. */
      if (r.plan->machine->target.board->is_native && again.time < batch.runs[i].time)
        batch.runs[i].time = again.time;
    }
  }
  if (report)
    read_report(batch, report);
}
