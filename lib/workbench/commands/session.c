/* Runs one compiled model for another program, such as Python's Session, through standard input and
 * output. docs/reference/command-line.md has the messages. */
#include "workbench/commands/command.h"
#include "workbench/data/npy.h"
#include "workbench/data/terminals.h"
#include "workbench/files/interrupt.h"
#include "workbench/print/summary.h"
#include "workbench/run/live.h"
#include "workbench/scratch.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

/* One request and its reply. Its memory goes with the scratch context. */
typedef struct {
  pt_workbench *w;
  const pt_compilation *compiled;
  pt_live_board *board;
  bool has_ended;

  pt_context scratch;
  pt_compilation compilation; /* in that context */
  const cJSON *request;
  pt_bytes *arrays; /* for each of its inputs that has no path */
  cJSON *reply;
  pt_run run;
} session_exchange;

/* False at the end of the input. */
static bool receive(void *data, size_t size_bytes) {
  enum { SIGNAL_CHECK_MILLISECONDS = 100 };
  for (size_t done = 0; done < size_bytes;) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, SIGNAL_CHECK_MILLISECONDS) <= 0) {
      if (pt_is_interrupted())
        return false;
      continue;
    }
    ssize_t count = read(STDIN_FILENO, (char *)data + done, size_bytes - done);
    if (count <= 0)
      return false;
    done += (size_t)count;
  }
  return true;
}

/* Its data is NULL if the input ends before it. */
static pt_bytes receive_part(pt_context *ctx) {
  uint32_t size_bytes;
  if (!receive(&size_bytes, sizeof size_bytes))
    return (pt_bytes){0};
  uint8_t *data = pt_alloc(ctx, size_bytes, 1);
  if (!receive(data, size_bytes))
    pt_fail(ctx, "a request ends within a part of %" PRIu32 " bytes", size_bytes);
  return (pt_bytes){.data = data, .size = size_bytes};
}

static void send_part(pt_bytes part) {
  fwrite(&(uint32_t){(uint32_t)part.size}, sizeof(uint32_t), 1, stdout);
  fwrite(part.data, 1, part.size, stdout);
}

static void send_message(pt_context *ctx, const cJSON *object, pt_array_list arrays) {
  char *text = cJSON_PrintUnformatted(object);
  if (!text)
    pt_fail(ctx, "out of memory: cannot write a reply");
  send_part((pt_bytes){.data = (uint8_t *)text, .size = strlen(text)});
  cJSON_free(text);
  for (int i = 0; i < arrays.count; i++)
    send_part(pt_write_npy(ctx, arrays.items[i]));
  fflush(stdout);
}

static const char *text_in(const cJSON *object, const char *key) {
  return cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
}

static bool receive_request(session_exchange *x) {
  pt_context *ctx = &x->scratch;
  pt_bytes text = receive_part(ctx);
  if (!text.data)
    return false;
  x->request = pt_json_owned(ctx, cJSON_ParseWithLength((const char *)text.data, text.size));
  const cJSON *inputs = cJSON_GetObjectItem(x->request, "inputs");
  if (!cJSON_IsArray(inputs))
    pt_fail(ctx, "expected a request to be a JSON object with a list of \"inputs\"");
  x->arrays = PT_NEW_ARRAY(ctx, pt_bytes, cJSON_GetArraySize(inputs));
  pt_bytes *array = x->arrays;
  for (const cJSON *input = inputs->child; input; input = input->next, array++) {
    if (text_in(input, "path"))
      continue;
    *array = receive_part(ctx);
    if (!pt_is_npy(*array))
      pt_fail(ctx, "expected a .npy array for each input of a request that has no \"path\"");
  }
  return true;
}

static void fit_request(void *argument) {
  session_exchange *x = argument;
  pt_context *ctx = &x->scratch;
  pt_data_files files = {0};
  const cJSON *inputs = cJSON_GetObjectItem(x->request, "inputs");
  for (const cJSON *input = inputs->child; input; input = input->next) {
    const char *path = text_in(input, "path");
    pt_data_file file = {.path = pt_format(ctx, "input_%d", files.count)};
    if (path)
      file = pt_read_input_file(ctx, path);
    else
      file.array = pt_read_npy(ctx, x->arrays[files.count]);
    file.array.name = text_in(input, "name");
    PT_PUSH(ctx, files, file);
  }
  const pt_settings *settings = &x->w->settings;
  pt_reading reading = {.layout = settings->data_layout, .floats = settings->float_data};
  x->run = (pt_run){.inputs = pt_fit_files(x->w, &x->compilation,
                                           pt_files_by_input(&x->compilation, files), reading),
                    .keeps_state = !cJSON_IsTrue(cJSON_GetObjectItem(x->request, "reset"))};
}

static void add_to_reply(void *user, pt_severity severity, const char *file, const char *message) {
  session_exchange *x = user;
  if (severity == PT_NOTE)
    return;
  const char *key = severity == PT_ERROR ? "errors" : "warnings";
  cJSON *list = cJSON_GetObjectItem(x->reply, key);
  pt_json_text(&x->scratch, list ? list : cJSON_AddArrayToObject(x->reply, key), NULL,
               file ? pt_format(&x->scratch, "%s: %s", file, message) : message);
}

/* Data that does not fit is the request's fault, and the session goes on. */
static bool accept_request(session_exchange *x) {
  x->scratch.handler = add_to_reply;
  x->scratch.handler_user = x;
  bool fits = pt_attempt(&x->scratch, fit_request, x);
  x->scratch.handler = x->w->ctx->handler;
  x->scratch.handler_user = x->w->ctx->handler_user;
  return fits;
}

static pt_array_list run_request(session_exchange *x) {
  pt_compilation *c = &x->compilation;
  if (!pt_run_live(x->board, c, &x->run)) {
    add_to_reply(x, PT_ERROR, NULL,
                 "the run returned PANTILE_ERROR_POSITION: its inputs give a position outside a "
                 "cache");
    return (pt_array_list){0};
  }
  pt_json_time(x->reply, c, &x->run);
  pt_array_list outputs = pt_declared_outputs(c, x->run.outputs);
  pt_lay_out_outputs(x->w, c, outputs);
  cJSON *items = cJSON_AddArrayToObject(x->reply, "outputs");
  for (const pt_array *output = outputs.items; output < outputs.items + outputs.count; output++)
    pt_json_tensor(c->ctx, pt_json_item(items), output->name, output->type, output->shape);
  return outputs;
}

static void answer(void *argument) {
  session_exchange *x = argument;
  x->has_ended = !receive_request(x);
  if (x->has_ended)
    return;
  x->compilation = *x->compiled;
  x->compilation.graph = pt_copy(&x->scratch, x->compiled->graph, sizeof(pt_graph));
  x->compilation.ctx = x->compilation.graph->ctx = &x->scratch;
  x->reply = pt_json_owned(&x->scratch, cJSON_CreateObject());
  pt_array_list outputs = {0};
  if (accept_request(x))
    outputs = run_request(x);
  send_message(&x->scratch, x->reply, outputs);
}

static void serve(pt_live_board *board, void *argument) {
  session_exchange *x = argument;
  pt_context *ctx = x->w->ctx;
  x->board = board;
  pt_progress(x->w->outcome, NULL);
  pt_json_sizes(x->w->outcome->json, x->compiled);
  pt_json_terminals(x->w->outcome->json, x->compiled->graph);
  send_message(ctx, x->w->outcome->json, (pt_array_list){0});
  while (!x->has_ended && !pt_is_interrupted())
    pt_with_scratch_context(ctx, &x->scratch, answer, x);
}

static void hold_session(pt_workbench *w) {
  if (isatty(STDOUT_FILENO) || w->settings.json)
    PT_FAIL_WITH(w, PT_EXIT_USAGE,
                 "`session` writes binary messages for a program, such as Python's "
                 "pantile.Session; `run --sequence` and `eval` take many samples from files");
  pt_check_data_layout(w);
  pt_compilation *c = pt_workbench_open(w, w->operands.items[0], (pt_data_files){0});
  pt_with_live_board(w, c, serve, &(session_exchange){.w = w, .compiled = c});
}

static const pt_flag flags[] = {PT_DATA_LAYOUT_FLAG, PT_FLOAT_DATA_FLAG, PT_TIMEOUT_FLAG};

const pt_command pt_session_command = {
    .name = "session",
    .operands = "MODEL",
    .summary = "compile once, and run each input that another program sends",
    .flags = {&(const pt_flag_table){"Inputs and runs", flags, PT_COUNT(flags)}, &pt_media_flags},
    .only_runs = true,
    .run = hold_session,
};
