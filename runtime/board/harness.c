/* Runs any model, through its table, on the inputs of a job. */
#include "board/harness.h"

#include <pantile/port.h>

#include <stddef.h>

typedef struct {
  const pantile_model *model;
  pantile_context context;
  pt_observer observer;
} session;

static bool provide(pantile_region *region, pt_region_kind kind, uint32_t bytes) {
  if (bytes > 0)
    *region = (pantile_region){pt_region_create(kind, bytes), bytes};
  return bytes == 0 || region->base;
}

static bool provide_external(session *s, const pt_job *job) {
  const pantile_model *model = s->model;
  pantile_region ram = {0}, image = {(void *)(uintptr_t)job->image_address, 0};
  if (job->flags & PT_JOB_MAPPED_EXTERNAL) {
    if (!provide(&ram, PT_REGION_EXTERNAL_RAM, model->external_ram_bytes) ||
        !provide(&image, PT_REGION_IMAGE, model->image_bytes))
      return false;
    pt_channel_read(image.base, image.bytes);
  }
  s->context.external_ram =
      (pantile_external_region){(uintptr_t)ram.base, model->external_ram_bytes};
  s->context.image = (pantile_external_region){(uintptr_t)image.base, model->image_bytes};
  return true;
}

static const pantile_buffer *create_buffers(const pantile_tensor *const *tensors, uint32_t count,
                                            pt_region_kind kind) {
  pantile_buffer *buffers = pt_region_create(PT_REGION_HARNESS, count * sizeof *buffers);
  for (uint32_t i = 0; buffers && i < count; i++) {
    buffers[i] = (pantile_buffer){.base = pt_region_create(kind, tensors[i]->bytes),
                                  .bytes = tensors[i]->bytes};
    if (!buffers[i].base)
      return NULL;
  }
  return buffers;
}

static bool prepare(session *s, const pt_job *job) {
  const pantile_model *model = s->model;
  pantile_context *context = &s->context;
  context->struct_bytes = sizeof *context;
  context->port = pt_board_port();
  if (!provide(&context->arena, PT_REGION_ARENA, model->arena_bytes) ||
      !provide(&context->l1, PT_REGION_L1, model->l1_bytes) ||
      !provide(&context->state, PT_REGION_STATE, model->state_bytes) || !provide_external(s, job))
    return false;
  if (model->external_io) {
    context->inputs = create_buffers(model->inputs, model->input_count, PT_REGION_INPUT);
    context->outputs = create_buffers(model->outputs, model->output_count, PT_REGION_OUTPUT);
    if (!context->inputs || !context->outputs)
      return false;
  }
  if (!(job->flags & (PT_JOB_PROFILE | PT_JOB_CAPTURE)))
    return true;
  context->observer = pt_observe;
  context->observer_user = &s->observer;
  return pt_observer_create(&s->observer, job->flags, model->layer_count);
}

static void *address_of(const session *s, const pantile_tensor *tensor,
                        const pantile_buffer *buffers, uint32_t which) {
  /* A model of empty tensors has no arena. */
  uint8_t *arena = s->context.arena.base;
  return buffers ? buffers[which].base : arena ? arena + tensor->arena_offset : NULL;
}

/* Between the job's files and a tensor in external RAM, through memory that the bus can reach. */
static void relay_external(const session *s, const pantile_tensor *tensor, bool is_input) {
  static PANTILE_ALIGNED uint8_t piece[512];
  void *port = s->context.port;
  for (uint32_t done = 0; done < tensor->bytes; done += sizeof piece) {
    uint32_t bytes = tensor->bytes - done < sizeof piece ? tensor->bytes - done : sizeof piece;
    uintptr_t address = s->context.external_ram.address + tensor->arena_offset + done;
    if (is_input) {
      pt_channel_read(piece, bytes);
      pantile_port_external_write(port, piece, address, bytes, 1, 0);
    } else {
      pantile_port_external_read(port, PANTILE_EXTERNAL_RAM, piece, address, bytes, 1, 0);
    }
    pantile_port_external_wait(port);
    if (!is_input)
      pt_channel_write(piece, bytes);
  }
}

static void read_input(const session *s, uint32_t which) {
  const pantile_tensor *tensor = s->model->inputs[which];
  if (tensor->in_external_ram)
    relay_external(s, tensor, true);
  else
    pt_channel_read(address_of(s, tensor, s->context.inputs, which), tensor->bytes);
}

static void write_output(const session *s, uint32_t which) {
  const pantile_tensor *tensor = s->model->outputs[which];
  pt_channel_write(&(pt_record){PT_RECORD_OUTPUT, which, tensor->bytes}, sizeof(pt_record));
  if (tensor->in_external_ram)
    relay_external(s, tensor, false);
  else
    pt_channel_write(address_of(s, tensor, s->context.outputs, which), tensor->bytes);
}

static uint32_t checksum(const pantile_buffer *buffers, uint32_t count) {
  uint32_t sum = 0;
  for (uint32_t i = 0; buffers && i < count; i++)
    for (uint32_t j = 0; j < buffers[i].bytes; j++)
      sum = sum * 31 + ((const uint8_t *)buffers[i].base)[j];
  return sum;
}

static bool is_ok(pantile_status status) {
  if (status != PANTILE_OK)
    pt_channel_record(PT_RECORD_STATUS, (uint32_t)status, NULL, 0);
  return status == PANTILE_OK;
}

static pantile_status do_nothing(const pantile_context *context) {
  (void)context;
  return PANTILE_OK;
}

/* The same instructions surround every function that is timed. A meter knows it by name. */
__attribute__((noinline)) static pantile_status
pt_timed_call(pantile_status (*volatile run)(const pantile_context *),
              const pantile_context *context, uint64_t *time) {
  pt_board_timer_start();
  pantile_status status = run(context);
  *time = pt_board_timer_stop();
  return status;
}

static bool run_once(session *s, uint32_t index) {
  const pantile_model *model = s->model;
  const pantile_context *context = &s->context;
  pt_job_run run = {0};
  pt_channel_read(&run, sizeof run);
  if (run.resets && !is_ok(model->reset(context)))
    return false;
  pt_regions_soil(index);
  for (uint32_t i = 0; i < model->input_count; i++)
    read_input(s, i);
  uint32_t inputs_before = checksum(context->inputs, model->input_count);

  uint64_t time;
  if (context->observer)
    pt_observer_begin(&s->observer);
  pantile_status status = pt_timed_call(model->run, context, &time);
  if (!pt_regions_are_whole())
    return false;
  if (!is_ok(status))
    return status == PANTILE_ERROR_POSITION;
  if (checksum(context->inputs, model->input_count) != inputs_before) {
    pt_channel_record(PT_RECORD_CHANGED_INPUT, 0, NULL, 0);
    return false;
  }
  if (context->observer)
    pt_observer_end(&s->observer, time);
  for (uint32_t i = 0; i < model->output_count; i++)
    write_output(s, i);
  pt_channel_record(PT_RECORD_RUN, index, &time, sizeof time);
  return true;
}

/* Whatever the model does wrong is in the results. The status is that of the files. */
int pt_harness_main(const pantile_model *model) {
  session s = {.model = model};
  pt_job job = {0};
  pt_channel_open();
  pt_channel_read(&job, sizeof job);

  uint64_t overhead;
  pt_timed_call(do_nothing, NULL, &overhead);
  pt_channel_record(PT_RECORD_TIMER, pt_board_ticks_per_hundred, &overhead, sizeof overhead);

  bool goes_on = prepare(&s, &job);
  for (uint32_t i = 0; goes_on && i < job.run_count; i++)
    goes_on = run_once(&s, i);
  return pt_channel_close() ? 0 : 1;
}
