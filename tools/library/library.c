/* libpantile: the pipeline, with every target, behind the public interface. */
#include "compile/compile.h"
#include "support/stack.h"
#include "targets.h"

#include <locale.h>
#include <pantile/compiler.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(PT_NOTE == PANTILE_SEVERITY_NOTE && PT_WARNING == PANTILE_SEVERITY_WARNING &&
                   PT_ERROR == PANTILE_SEVERITY_ERROR,
               "severities are passed on as they are");

struct pantile_compilation {
  pt_context ctx;
  pantile_diagnostic_handler *handler;
  void *user;
  pt_compilation *model;
  locale_t locale;
  pt_caller *caller; /* during a call */
};

/* The arguments and the result of one call. */
typedef struct {
  pantile_compilation *compilation;
  const char *text;
  const char *const *options;
  pt_bytes bytes;
  int64_t figure;
  void (*work)(void *);
  bool succeeded;
} library_call;

typedef struct {
  const pantile_compilation *compilation;
  pt_severity severity;
  const char *file, *message;
} diagnostic;

static void deliver(void *argument) {
  const diagnostic *d = argument;
  if (d->compilation->handler)
    d->compilation->handler(d->compilation->user, (int32_t)d->severity, d->file, d->message);
}

/* The handler runs on the caller's thread, and so has its locale, locks and thread-local data. */
static void pass_on(void *user, pt_severity severity, const char *file, const char *message) {
  const pantile_compilation *compilation = user;
  pt_call_back(
      compilation->caller, deliver,
      &(diagnostic){
          .compilation = compilation, .severity = severity, .file = file, .message = message});
}

/* In the C locale, since options and headers have decimal points wherever the caller lives. */
static void attempt(pt_caller *caller, void *argument) {
  library_call *request = argument;
  pantile_compilation *compilation = request->compilation;
  pt_caller *outer = compilation->caller; /* a handler may ask for a figure */
  compilation->caller = caller;
  uselocale(compilation->locale);
  request->succeeded = pt_attempt(&compilation->ctx, request->work, request);
  compilation->ctx.origin = (pt_origin){0};
  compilation->caller = outer;
}

static bool perform(void (*work)(void *), library_call *request) {
  if (!request->compilation)
    return false;
  request->work = work;
  if (pt_on_large_stack(attempt, request) != 0)
    deliver(&(diagnostic){.compilation = request->compilation,
                          .severity = PT_ERROR,
                          .message = "cannot start a thread: out of memory, or too many threads"});
  return request->succeeded;
}

/* A library has no business on standard error. */
static void print_as_note(pt_context *ctx, const char *text) {
  pass_on(ctx->handler_user, PT_NOTE, ctx->file, text);
}

static pt_options parse_options(pt_context *ctx, const char *const *words) {
  pt_text_list copies = {0};
  for (; words && *words; words++)
    PT_PUSH(ctx, copies, pt_format(ctx, "%s", *words));
  pt_options options = pt_default_options();
  options.passes.print = print_as_note;
  pt_flag_group groups[PT_OPTION_TABLES];
  for (int i = 0; i < PT_OPTION_TABLES; i++)
    groups[i] = (pt_flag_group){.table = &pt_option_flags[i], .settings = &options};
  if (copies.count == 0)
    return options;
  pt_text_list rest = pt_parse_arguments(ctx, groups, PT_COUNT(groups), copies.items, copies.count);
  if (rest.count > 0)
    pt_fail(ctx, "unexpected argument '%s'", rest.items[0]);
  return options;
}

static void plan(void *argument) {
  const library_call *request = argument;
  pt_context *ctx = &request->compilation->ctx;
  pt_options options = parse_options(ctx, request->options);
  const pt_machine *machine = pt_choose_machine(ctx, pt_all_targets(), &options);
  pt_model_file file = request->text ? pt_open_model(ctx, pt_format(ctx, "%s", request->text))
                                     : (pt_model_file){.bytes = request->bytes, .name = "model"};
  request->compilation->model = pt_compilation_create(ctx, machine, &options, file);
  pt_compile_plan(request->compilation->model);
}

static pantile_compilation *start(library_call request, pantile_diagnostic_handler *handler,
                                  void *user) {
  pantile_compilation *compilation = calloc(1, sizeof *compilation);
  if (!compilation) {
    if (handler)
      handler(user, PANTILE_SEVERITY_ERROR, NULL, "out of memory");
    return NULL;
  }
  request.compilation = compilation;
  compilation->handler = handler;
  compilation->user = user;
  compilation->locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  pt_context_init(&compilation->ctx, pass_on, compilation);
  if (perform(plan, &request))
    return compilation;
  pantile_release(compilation);
  return NULL;
}

pantile_compilation *pantile_compile_file(const char *path, const char *const *options,
                                          pantile_diagnostic_handler *handler, void *user) {
  return start((library_call){.text = path ? path : "", .options = options}, handler, user);
}

pantile_compilation *pantile_compile_memory(const void *model, size_t model_bytes,
                                            const char *const *options,
                                            pantile_diagnostic_handler *handler, void *user) {
  pt_bytes bytes = {.data = model ? model : "", .size = model ? model_bytes : 0};
  return start((library_call){.bytes = bytes, .options = options}, handler, user);
}

static void emit(void *argument) {
  library_call *request = argument;
  pt_compilation *c = request->compilation->model;
  int form = pt_find_choice(PT_EMIT_CHOICES, request->text);
  if (form >= 0)
    request->bytes = pt_compile_emit(c, (pt_emit)form);
  else if (strcmp(request->text, "header") == 0)
    request->bytes = pt_compile_header(c);
  else if (strcmp(request->text, "image") == 0)
    request->bytes = pt_plan_image(c->plan);
  else
    pt_fail(c->ctx, "unknown form '%s'", request->text);
  if (request->bytes.size == 0)
    request->bytes.data = (const uint8_t *)"";
}

const void *pantile_emit(pantile_compilation *compilation, const char *form, size_t *size_bytes) {
  library_call request = {.compilation = compilation, .text = form ? form : ""};
  perform(emit, &request);
  if (size_bytes)
    *size_bytes = request.bytes.size;
  return request.bytes.data;
}

static void find_figure(void *argument) {
  library_call *request = argument;
  pt_compilation *c = request->compilation->model;
  if (pt_is_object_figure(request->text))
    pt_compile_object(c);
  pt_figure_list figures = pt_compile_figures(c);
  for (int i = 0; i < figures.count; i++)
    if (strcmp(request->text, figures.items[i].key) == 0)
      request->figure = figures.items[i].value;
  pt_free(c->ctx, figures.items);
  if (request->figure < 0)
    pt_fail(c->ctx, "unknown figure '%s'", request->text);
}

int64_t pantile_figure(pantile_compilation *compilation, const char *key) {
  library_call request = {.compilation = compilation, .text = key ? key : "", .figure = -1};
  perform(find_figure, &request);
  return request.figure;
}

static void release(pt_caller *caller, void *ctx) {
  (void)caller;
  pt_context_release(ctx);
}

void pantile_release(pantile_compilation *compilation) {
  if (!compilation)
    return;
  /* LLVM takes nested constants apart by recursion. */
  if (pt_on_large_stack(release, &compilation->ctx) != 0)
    pt_context_release(&compilation->ctx);
  freelocale(compilation->locale);
  free(compilation);
}

const char *pantile_version(void) { return PT_VERSION; }
