#include "support/stream.h"
#include "workbench/report/report.h"
#include "workbench/self_test.h"
#include "workbench/summary.h"
#include "workbench/system.h"
#include "workbench/terminals.h"

#include <string.h>
#include <unistd.h>

static bool is_text(pt_emit emit) { return emit != PT_EMIT_OBJECT && emit != PT_EMIT_BITCODE; }

static const char *with_extension(pt_context *ctx, const char *path, const char *extension) {
  const char *dot = strrchr(basename(path), '.');
  return pt_format(ctx, "%.*s%s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path,
                   extension);
}

/* NULL for standard output. */
static const char *choose_path(pt_workbench *w, const pt_compilation *c) {
  const pt_settings *settings = &w->settings;
  const char *path = settings->output;
  if (!path && !is_text(settings->emit))
    return pt_format(w->ctx, "%s.%s", c->program.name,
                     settings->emit == PT_EMIT_OBJECT ? "o" : "bc");
  if (path && strcmp(path, "-") != 0)
    return path;
  if (settings->json)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "--json needs standard output for itself; give -o FILE");
  if (!is_text(settings->emit) && isatty(STDOUT_FILENO))
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "the output is not text; give -o FILE, or --emit asm");
  return NULL;
}

/* Code comes with its header and, if weights lie in external flash, their image. */
static void add_companions(pt_workbench *w, pt_compilation *c, pt_output_files *files,
                           const char *path) {
  pt_add_output(w, c, files, with_extension(w->ctx, path, ".h"), pt_compile_header(c));
  if (c->plan->l3_flash_bytes > 0)
    pt_add_output(w, c, files, with_extension(w->ctx, path, ".flash.bin"), pt_plan_image(c->plan));
}

/* As Make reads a file's name. */
static void print_for_make(const char *path, FILE *out) {
  for (; *path; path++) {
    if (strchr(" \t#$:", *path))
      fputc(*path == '$' ? '$' : '\\', out);
    fputc(*path, out);
  }
}

static void add_dependency_file(pt_workbench *w, const pt_compilation *c, pt_output_files *files,
                                const char *path) {
  pt_stream *stream = pt_stream_create(w->ctx);
  print_for_make(path, stream->file);
  fputs(": ", stream->file);
  print_for_make(w->operands.items[0], stream->file);
  for (int i = 0; i < c->dependencies.count; i++) {
    fputs(" \\\n  ", stream->file);
    print_for_make(c->dependencies.items[i], stream->file);
  }
  fputc('\n', stream->file);
  const char *named = w->settings.dependency_file;
  pt_add_output(w, c, files, named ? named : with_extension(w->ctx, path, ".d"),
                pt_stream_bytes(stream));
}

static void summarize(pt_workbench *w, const pt_compilation *c, pt_output_files files) {
  cJSON *json = w->outcome->json;
  pt_json_sizes(json, c);
  pt_json_text(w->ctx, json, "name", c->program.name);
  pt_json_terminals(json, c->graph);
  cJSON *paths = cJSON_AddArrayToObject(json, "files");
  for (int i = 0; i < files.count; i++)
    cJSON_AddItemToArray(paths, cJSON_CreateString(pt_printable(w->ctx, files.items[i].path)));
  if (!c->plan)
    return;
  cJSON *layers = cJSON_AddArrayToObject(json, "layers");
  for (int i = 0; w->settings.json && i < c->plan->layers.count; i++)
    pt_json_planned_layer(layers, &c->plan->layers.items[i]);
  if (w->settings.json)
    return;
  pt_print_sizes(c);
  for (int i = 0; i < files.count; i++)
    printf("%s%s%s", i ? ", " : "wrote ", files.items[i].path, i == files.count - 1 ? "\n" : "");
}

static void compile(pt_workbench *w) {
  pt_emit emit = w->settings.emit;
  w->options.plan.observed = w->settings.profile;
  if (w->settings.inputs.count > 0 && !w->settings.self_test)
    PT_FAIL_WITH(w, PT_EXIT_USAGE,
                 "`compile` takes --input only with --self-test; --const binds an input");
  pt_data_files inputs = pt_read_inputs(w);
  pt_compilation *c = pt_workbench_open(w, w->operands.items[0], pt_samples_of(w->ctx, inputs));
  const char *path = choose_path(w, c);
  if (w->settings.self_test)
    pt_add_self_test(w, c, inputs);
  pt_progress(w->outcome, "compiling");
  pt_bytes content = pt_compile_emit(c, emit);
  pt_progress(w->outcome, NULL);

  pt_output_files files = {0};
  if (path)
    pt_add_output(w, c, &files, path, content);
  if (path && emit != PT_EMIT_GRAPH && emit != PT_EMIT_PLAN && !pt_is_special_file(path))
    add_companions(w, c, &files, path);
  if (w->settings.report) {
    pt_compile_plan(c);
    pt_add_output(w, c, &files, w->settings.report, pt_report_page((pt_report){.compilation = c}));
  }
  if (path && (w->settings.write_dependencies || w->settings.dependency_file))
    add_dependency_file(w, c, &files, path);
  pt_write_outputs(w->ctx, files);
  if (path)
    summarize(w, c, files);
  else
    fwrite(content.data, 1, content.size, stdout);
}

static const pt_flag flags[] = {
    {"-o", "FILE", pt_set_text, PT_SETTING(output),
     "X.o, with X.h beside it; - is standard output"},
    {"--emit", "obj|graph|plan|llvm|bc|asm", pt_set_choice, PT_SETTING(emit), "what to write"},
    {"-MD", NULL, pt_set_true, PT_SETTING(write_dependencies),
     "also X.d: the files that were read, for Make and Ninja"},
    {"-MF", "FILE", pt_set_text, PT_SETTING(dependency_file), "the same, under this name"},
    {"--profile", NULL, pt_set_true, PT_SETTING(profile),
     "tell the context's observer of every layer"},
    {"--self-test", NULL, pt_set_true, PT_SETTING(self_test),
     "embed an input and each layer's checksum, for NAME_self_test"},
    PT_REPORT_FLAG,
};

const pt_command pt_compile_command = {
    .name = "compile",
    .operands = "MODEL",
    .summary = "write an object file and its header",
    .flags = {&(const pt_flag_table){"Output", flags, PT_COUNT(flags)}, &pt_input_flags},
    .run = compile,
};
