#include "workbench/commands/command.h"
#include "workbench/commands/idle_flags.h"
#include "workbench/data/terminals.h"
#include "workbench/files/files.h"
#include "workbench/files/make_rule.h"
#include "workbench/files/outputs.h"
#include "workbench/print/summary.h"
#include "workbench/report/report.h"
#include "workbench/run/self_test.h"

#include <string.h>
#include <unistd.h>

static bool is_text(pt_emit emit) { return emit != PT_EMIT_OBJECT && emit != PT_EMIT_BITCODE; }

static const char *with_extension(pt_context *ctx, const char *path, const char *extension) {
  return pt_format(ctx, "%s%s", pt_without_extension(ctx, path), extension);
}

/* NULL for standard output. */
static const char *choose_path(pt_workbench *w, const pt_compilation *c) {
  const pt_settings *settings = &w->settings;
  const char *path = settings->output;
  if (!path && !is_text(settings->emit))
    return pt_format(w->ctx, "%s.%s", c->program.name,
                     settings->emit == PT_EMIT_OBJECT ? "o" : "bc");
  if (path && strcmp(path, "-") != 0 && strcmp(path, "/dev/stdout") != 0)
    return path;
  if (settings->json)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "--json needs standard output for itself; give -o FILE");
  if (!is_text(settings->emit) && isatty(STDOUT_FILENO))
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "the output is not text; give -o FILE, or --emit asm");
  return NULL;
}

/* NULL for each that is not written. */
typedef struct {
  const char *main, *header, *image, *report, *rule;
} output_paths;

/* Code comes with its header and, if weights lie in external flash, their image. Nothing is put
 * beside a device or a pipe. */
static output_paths choose_paths(pt_workbench *w, const pt_compilation *c) {
  const pt_settings *settings = &w->settings;
  output_paths paths = {
      .main = choose_path(w, c), .report = settings->report, .rule = settings->dependency_file};
  if (!paths.main && (paths.rule || settings->write_dependencies))
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "%s needs a file for its rule to name; give -o FILE",
                 paths.rule ? "-MF" : "-MD");
  if (!paths.main || pt_is_special_file(paths.main)) {
    if (!paths.rule)
      pt_warn_of_idle_flag(w, "-MD", "unless -o names a regular file; -MF says where to write");
    return paths;
  }
  if (settings->emit != PT_EMIT_GRAPH && settings->emit != PT_EMIT_PLAN) {
    paths.header = with_extension(w->ctx, paths.main, ".h");
    paths.image = with_extension(w->ctx, paths.main, ".flash.bin");
  }
  if (!paths.rule && settings->write_dependencies)
    paths.rule = with_extension(w->ctx, paths.main, ".d");
  return paths;
}

/* Before the long work. Only the plan tells whether there is an image. */
static void check_paths(pt_workbench *w, output_paths paths) {
  const char *certain[] = {paths.main, paths.header, paths.report, paths.rule};
  pt_output_files files = {0};
  for (int i = 0; i < PT_COUNT(certain); i++)
    if (certain[i])
      pt_add_output(w, &files, certain[i], (pt_bytes){0});
}

static pt_output_files gather_files(pt_workbench *w, pt_compilation *c, output_paths paths,
                                    pt_bytes content) {
  pt_output_files files = {0};
  if (paths.main)
    pt_add_output(w, &files, paths.main, content);
  if (paths.header)
    pt_add_output(w, &files, paths.header, pt_compile_header(c));
  if (paths.image && c->plan->l3_flash_bytes > 0)
    pt_add_output(w, &files, paths.image, pt_plan_image(c->plan));
  if (paths.report) {
    pt_compile_plan(c);
    pt_add_output(w, &files, paths.report, pt_report_page((pt_report){.compilation = c}));
  }
  if (paths.rule)
    pt_add_output(w, &files, paths.rule, pt_make_rule(w->ctx, paths.main));
  return files;
}

static void summarize(pt_workbench *w, const pt_compilation *c, pt_output_files files) {
  cJSON *json = w->outcome->json;
  pt_json_sizes(json, c);
  pt_json_text(w->ctx, json, "name", c->program.name);
  pt_json_terminals(json, c->graph);
  cJSON *paths = cJSON_AddArrayToObject(json, "files");
  for (int i = 0; i < files.count; i++)
    pt_json_text(w->ctx, paths, NULL, files.items[i].path);
  if (!c->plan)
    return;
  if (w->settings.json) {
    cJSON *layers = cJSON_AddArrayToObject(json, "layers");
    pt_layer_rows rows = pt_plan_rows(c->plan);
    for (int i = 0; i < rows.count; i++)
      pt_json_planned_row(layers, c->plan, &rows.items[i]);
    return;
  }
  pt_print_sizes(c);
  for (int i = 0; i < files.count; i++)
    printf("%s%s%s", i ? ", " : "wrote ", pt_printable(w->ctx, files.items[i].path),
           i == files.count - 1 ? "\n" : "");
}

static void compile(pt_workbench *w) {
  w->options.plan.observed = w->settings.profile;
  if (w->settings.inputs.count > 0 && !w->settings.self_test)
    PT_FAIL_WITH(w, PT_EXIT_USAGE,
                 "`compile` takes --input only with --self-test; --const binds an input");
  if (!w->settings.self_test)
    pt_warn_of_idle_flag(w, "--seed", "on `compile` without --self-test");
  pt_data_files inputs = pt_read_inputs(w);
  pt_compilation *c = pt_workbench_open(w, w->operands.items[0], inputs);
  output_paths paths = choose_paths(w, c);
  pt_compile_import(c); /* which reads the external data */
  check_paths(w, paths);
  if (w->settings.self_test)
    pt_add_self_test(w, c, inputs);
  if (w->settings.emit == PT_EMIT_GRAPH)
    pt_workbench_optimize(w, c);
  else
    pt_workbench_plan(w, c);
  pt_bytes content = pt_compile_emit(c, w->settings.emit);
  pt_output_files files = gather_files(w, c, paths, content);
  pt_progress(w->outcome, NULL);

  pt_write_outputs(w->ctx, NULL, files);
  if (paths.main)
    summarize(w, c, files);
  else
    fwrite(content.data, 1, content.size, stdout);
}

static const pt_flag flags[] = {
    {"-o", "FILE", pt_set_text, PT_SETTING(output),
     "X.o, with X.h beside it; - is standard output"},
    {"--emit", PT_EMIT_CHOICES, pt_set_choice, PT_SETTING(emit), "what to write"},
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
    .flags = {&(const pt_flag_table){"Output", flags, PT_COUNT(flags)}, &pt_input_flags,
              &pt_media_flags},
    .run = compile,
};
