#include "workbench/data/sources.h"

#include "workbench/data/folders.h"
#include "workbench/data/terminals.h"
#include "workbench/files/files.h"

pt_sample_sources pt_parse_sources(pt_context *ctx, pt_text_list arguments) {
  pt_sample_sources sources = {0};
  for (int i = 0; i < arguments.count; i++) {
    pt_sample_source source = {0};
    source.path = pt_split_data_argument(ctx, arguments.items[i], &source.name);
    source.is_folder = pt_is_folder(source.path);
    PT_PUSH(ctx, sources, source);
  }
  return sources;
}

pt_data_files pt_first_samples(pt_context *ctx, pt_sample_sources sources) {
  pt_data_files files = {0};
  for (int i = 0; i < sources.count; i++) {
    pt_data_file file = {.is_raw = true};
    if (!sources.items[i].is_folder)
      file = pt_read_input_file(ctx, sources.items[i].path);
    file.array.shape = pt_axes_from(file.array.shape, 1);
    file.array.name = sources.items[i].name;
    PT_PUSH(ctx, files, file);
  }
  return files;
}

/* A folder may have more pictures than a process may map files, so they wait for their turn. */
static pt_data_file read_entry(pt_context *ctx, const char *path) {
  pt_data_file file = {.path = path, .is_raw = true, .medium = PT_MEDIUM_PICTURE};
  if (pt_find_choice(PT_RECORDING_EXTENSIONS, pt_extension_of(path)) >= 0)
    file.medium = PT_MEDIUM_RECORDING;
  else if (pt_find_choice(PT_PICTURE_EXTENSIONS, pt_extension_of(path)) < 0)
    return pt_read_data_file(ctx, path);
  pt_protect_file(ctx, path);
  return file;
}

static void add_files(pt_workbench *w, int index, pt_sample_source source, pt_source_files *files) {
  pt_context *ctx = w->ctx;
  if (!source.is_folder) {
    PT_PUSH(ctx, *files, (pt_source_file){.data = pt_read_input_file(ctx, source.path)});
    return;
  }
  const char *model_path = ctx->file, *labels = w->settings.labels;
  ctx->file = NULL;
  bool order_matters = labels && pt_find_choice("csv|tsv", pt_extension_of(labels)) < 0;
  pt_folder_entries entries = pt_samples_in_folder(ctx, source.path, index, order_matters);
  for (int i = 0; i < entries.count; i++) {
    pt_folder_entry entry = entries.items[i];
    PT_PUSH(ctx, *files,
            (pt_source_file){.data = read_entry(ctx, entry.path),
                             .class_name = entry.class_name,
                             .opens_folder =
                                 i == 0 || entry.class_name != entries.items[i - 1].class_name});
  }
  ctx->file = model_path;
}

/* For each source, the position of its input. */
static const int *assign(pt_workbench *w, const pt_graph *graph, pt_sample_sources sources,
                         const char *flag) {
  pt_terminal_list inputs = graph->inputs;
  int *positions = PT_NEW_ARRAY(w->ctx, int, sources.count);
  bool *is_named = PT_NEW_ARRAY(w->ctx, bool, inputs.count);
  const char *repeated = NULL;
  int unnamed_count = 0;
  for (int i = 0; i < sources.count; i++) {
    if (!sources.items[i].name) {
      unnamed_count++;
      continue;
    }
    positions[i] = pt_input_named(graph, inputs, sources.items[i].name);
    if (is_named[positions[i]])
      repeated = sources.items[i].name;
    is_named[positions[i]] = true;
  }
  PT_LIST(int) others = {0};
  for (int k = 0; k < inputs.count; k++)
    if (!is_named[k])
      PT_PUSH(w->ctx, others, k);
  if (unnamed_count < others.count)
    PT_FAIL_WITH(w, PT_EXIT_USAGE, "%s %sgives no data for input '%s'", flag,
                 repeated ? pt_format(w->ctx, "names '%s' twice, but ", repeated) : "",
                 inputs.items[others.items[unnamed_count]].name);
  if (unnamed_count > 0 && (others.count == 0 || unnamed_count % others.count != 0))
    PT_FAIL_WITH(w, PT_EXIT_USAGE,
                 "%s has %d paths without a name for %d inputs; write each as INPUT=PATH", flag,
                 unnamed_count, others.count);
  for (int i = 0, next = 0; others.count > 0 && i < sources.count; i++)
    if (!sources.items[i].name)
      positions[i] = others.items[next++ % others.count];
  return positions;
}

pt_source_files *pt_read_sources(pt_workbench *w, pt_compilation *c, pt_sample_sources sources,
                                 const char *flag) {
  const pt_graph *graph = pt_compile_import(c);
  const int *positions = assign(w, graph, sources, flag);
  pt_source_files *by_input = PT_NEW_ARRAY(c->ctx, pt_source_files, graph->inputs.count);
  for (int i = 0; i < sources.count; i++)
    add_files(w, positions[i], sources.items[i], &by_input[positions[i]]);
  return by_input;
}
