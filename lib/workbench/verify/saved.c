/* A reference from a folder of .npy and .pb files. */
#include "passes/interface/states.h"
#include "support/os.h"
#include "workbench/files/files.h"
#include "workbench/verify/reference.h"

static void read_matching(pt_reference *reference, const char *folder, const char *pattern) {
  pt_context *ctx = reference->ctx;
  pt_path_list paths = pt_list_folder(ctx, folder, pattern);
  for (int i = 0; i < paths.count; i++) {
    pt_reference_tensor tensor = {.array = pt_read_data_file(ctx, paths.items[i]).array,
                                  .path = paths.items[i]};
    if (tensor.array.name && *tensor.array.name)
      pt_reference_add(reference, tensor);
    tensor.array.name = pt_without_extension(ctx, pt_base_name(tensor.path));
    pt_reference_add(reference, tensor);
  }
}

/* As a test case or `run --output-dir` numbers them. */
static const pt_reference_tensor *find_terminal(const pt_reference *reference, const char *kind,
                                                int index, const char *name) {
  const pt_reference_tensor *found = pt_reference_find(reference, name);
  return found ? found
               : pt_map_get_text(&reference->tensors,
                                 pt_format(reference->ctx, "%s_%d", kind, index));
}

void pt_read_saved_tensors(pt_reference *reference, const char *folder) {
  read_matching(reference, folder, "*.npy");
  read_matching(reference, folder, "*.pb");
  pt_terminal_list outputs = reference->graph->outputs;
  for (int i = 0; i < outputs.count; i++)
    pt_reference_alias(reference, outputs.items[i].name,
                       find_terminal(reference, "output",
                                     pt_imported_output_position(reference->graph, i),
                                     outputs.items[i].name));
}

pt_data_files pt_saved_inputs(const pt_reference *reference, const char *folder) {
  const pt_graph *graph = reference->graph;
  pt_terminal_list inputs = graph->file_inputs.count > 0 ? graph->file_inputs : graph->inputs;
  pt_data_files files = {0};
  for (int i = 0; i < inputs.count; i++) {
    const pt_reference_tensor *found = find_terminal(reference, "input", i, inputs.items[i].name);
    if (!found)
      pt_fail(reference->ctx,
              "'%s' does not hold the input '%s' that its tensors were made from; give --input",
              folder, inputs.items[i].name);
    pt_data_file file = {.path = found->path, .array = found->array};
    file.array.name = NULL;
    PT_PUSH(reference->ctx, files, file);
  }
  return files;
}
