/* libpantile: the pipeline, with every target, behind the public interface. */
#include "compile/compile.h"
#include "targets.h"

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
  pt_compilation *pipeline;
};

/* The arguments and the result of one call. */
typedef struct {
  pantile_compilation *compilation;
  const char *text;
  const char *const *options;
  pt_bytes bytes;
  int64_t figure;
} call;

static void pass_on(void *user, pt_severity severity, const char *file, const char *message) {
  const pantile_compilation *compilation = user;
  if (compilation->handler)
    compilation->handler(compilation->user, (int32_t)severity, file, message);
}

static pt_options parse_options(pt_context *ctx, const char *const *words) {
  pt_text_list copies = {0};
  for (; words && *words; words++)
    PT_PUSH(ctx, copies, pt_format(ctx, "%s", *words));
  pt_options options = pt_default_options();
  pt_flag_group groups[] = {
      {&pt_machine_flags, &options}, {&pt_model_flags, &options}, {&pt_toolchain_flags, &options}};
  if (copies.count == 0)
    return options;
  pt_text_list rest = pt_parse_arguments(ctx, groups, PT_COUNT(groups), copies.items, copies.count);
  if (rest.count > 0)
    pt_fail(ctx, "unexpected argument '%s'", rest.items[0]);
  return options;
}

static void plan(void *argument) {
  const call *request = argument;
  pt_context *ctx = &request->compilation->ctx;
  pt_options options = parse_options(ctx, request->options);
  const pt_machine *machine = pt_choose_machine(ctx, pt_all_targets(), &options);
  pt_model_file file = request->text ? pt_open_model(ctx, pt_format(ctx, "%s", request->text))
                                     : (pt_model_file){.bytes = request->bytes, .name = "model"};
  request->compilation->pipeline = pt_compilation_create(ctx, machine, &options, file);
  pt_compile_plan(request->compilation->pipeline);
}

static pantile_compilation *start(call request, pantile_diagnostic_handler *handler, void *user) {
  pantile_compilation *compilation = request.compilation = calloc(1, sizeof *compilation);
  if (!compilation) {
    if (handler)
      handler(user, PANTILE_SEVERITY_ERROR, NULL, "out of memory");
    return NULL;
  }
  compilation->handler = handler;
  compilation->user = user;
  pt_context_init(&compilation->ctx, pass_on, compilation);
  if (pt_attempt(&compilation->ctx, plan, &request))
    return compilation;
  pantile_release(compilation);
  return NULL;
}

pantile_compilation *pantile_compile_file(const char *path, const char *const *options,
                                          pantile_diagnostic_handler *handler, void *user) {
  return start((call){.text = path ? path : "", .options = options}, handler, user);
}

pantile_compilation *pantile_compile_memory(const void *model, size_t model_bytes,
                                            const char *const *options,
                                            pantile_diagnostic_handler *handler, void *user) {
  pt_bytes bytes = model ? (pt_bytes){model, model_bytes} : (pt_bytes){(const uint8_t *)"", 0};
  return start((call){.bytes = bytes, .options = options}, handler, user);
}

static void emit(void *argument) {
  static const char *const names[] = {
      [PT_EMIT_OBJECT] = "obj", [PT_EMIT_GRAPH] = "graph", [PT_EMIT_PLAN] = "plan",
      [PT_EMIT_LLVM] = "llvm",  [PT_EMIT_BITCODE] = "bc",  [PT_EMIT_ASSEMBLY] = "asm"};
  call *request = argument;
  pt_compilation *c = request->compilation->pipeline;
  int form = 0;
  while (form < PT_COUNT(names) && strcmp(request->text, names[form]) != 0)
    form++;
  if (form < PT_COUNT(names))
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
  call request = {.compilation = compilation, .text = form};
  pt_attempt(&compilation->ctx, emit, &request);
  *size_bytes = request.bytes.size;
  return request.bytes.data;
}

static void find_figure(void *argument) {
  call *request = argument;
  pt_compilation *c = request->compilation->pipeline;
  if (strcmp(request->text, "code_bytes") == 0 || strcmp(request->text, "const_bytes") == 0)
    pt_compile_object(c);
  const struct {
    const char *key;
    int64_t value;
  } figures[] = {{"macs", c->macs},
                 {"code_bytes", c->object.code_bytes},
                 {"const_bytes", c->object.const_bytes},
                 {"arena_bytes", c->plan->arena_bytes},
                 {"l1_bytes", c->plan->l1_bytes},
                 {"state_bytes", c->plan->state_bytes},
                 {"l3_ram_bytes", c->plan->l3_ram_bytes},
                 {"l3_flash_bytes", c->plan->l3_flash_bytes}};
  for (int i = 0; i < PT_COUNT(figures); i++)
    if (strcmp(request->text, figures[i].key) == 0)
      request->figure = figures[i].value;
  if (request->figure < 0)
    pt_fail(c->ctx, "unknown figure '%s'", request->text);
}

int64_t pantile_figure(pantile_compilation *compilation, const char *key) {
  call request = {.compilation = compilation, .text = key, .figure = -1};
  pt_attempt(&compilation->ctx, find_figure, &request);
  return request.figure;
}

void pantile_release(pantile_compilation *compilation) {
  if (compilation)
    pt_context_release(&compilation->ctx);
  free(compilation);
}

const char *pantile_version(void) { return PT_VERSION; }
