/* Where the bytes of flash go: code, each operator's constants, and the rest. */
#include "workbench/report/page.h"

/* The bytes of a constant the first time that it is asked about, and 0 for anything else. */
static int64_t take_bytes(const pt_storage *storage, bool *is_taken) {
  bool is_constant = storage->space == PT_SPACE_CONSTANT || storage->space == PT_SPACE_IMAGE;
  if (!is_constant || is_taken[storage->id])
    return 0;
  is_taken[storage->id] = true;
  return storage->bytes;
}

static int64_t weight_count(const pt_plan *plan, int layer) {
  const pt_node *node = plan->layers.items[layer].kernel->node;
  return node->kind == PT_NODE_CONV ? pt_tensor_count(node->conv.weights) : 0;
}

/* The layers of a weight stream share one array, which is divided by their numbers of weights. */
static void divide_stream(const pt_plan *plan, const pt_group *group, int64_t stream_bytes,
                          int64_t *bytes_by_layer) {
  int64_t weights_left = 0;
  for (int i = group->first; i <= group->last; i++)
    weights_left += weight_count(plan, i);
  for (int i = group->first; i <= group->last && weights_left > 0; i++) {
    int64_t share = stream_bytes * weight_count(plan, i) / weights_left;
    bytes_by_layer[i] += share;
    stream_bytes -= share;
    weights_left -= weight_count(plan, i);
  }
}

int64_t *pt_constant_bytes_by_row(const pt_plan *plan, pt_layer_rows rows) {
  pt_context *ctx = plan->graph->ctx;
  bool *is_taken = PT_NEW_ARRAY(ctx, bool, plan->storages.count);
  int64_t *by_layer = PT_NEW_ARRAY(ctx, int64_t, plan->layers.count);
  for (int i = 0; i < plan->layers.count; i++) {
    const pt_layer *layer = &plan->layers.items[i];
    for (int k = 1; k < layer->kernel->operands.count; k++)
      by_layer[i] += take_bytes(layer->places[k].home.storage, is_taken);
  }
  for (int i = 0; i < plan->groups.count; i++) {
    const pt_group *group = &plan->groups.items[i];
    if (group->weight_stream)
      divide_stream(plan, group, take_bytes(group->weight_stream->weights, is_taken), by_layer);
  }
  int64_t *by_row = PT_NEW_ARRAY(ctx, int64_t, rows.count);
  for (int i = 0; i < rows.count; i++)
    for (int k = 0; k < rows.items[i].kernels.count; k++)
      by_row[i] += by_layer[rows.items[i].kernels.items[k]];
  return by_row;
}

static void write_part(const pt_page *page, const char *name, int64_t bytes, int64_t total_bytes) {
  if (bytes <= 0)
    return;
  fputs("\n<tr>", page->out);
  pt_write_text_cell(page, name);
  pt_write_number_cell(page, bytes);
  pt_write_share_cell(page, bytes, total_bytes);
}

static void write_introduction(const pt_page *page, int64_t object_bytes) {
  const pt_plan *plan = page->plan;
  fprintf(page->out, "<h2>Flash</h2>\n<p>%s bytes in the object",
          pt_grouped(page->ctx, object_bytes));
  if (!page->compilation->object.bytes.data)
    fputs(", without the code, which was not generated", page->out);
  if (plan->l3_flash_bytes > 0)
    fprintf(page->out, ", and %s in external flash", pt_grouped(page->ctx, plan->l3_flash_bytes));
  fputs(". A layer's constants are its weights, biases, scales and tables.", page->out);
  if (plan->options.observed)
    fputs(" This build reports each layer, so a plain one differs a little.", page->out);
  fputs("</p>\n", page->out);
}

void pt_write_flash(const pt_page *page) {
  const pt_object *object = &page->compilation->object;
  int64_t object_bytes =
      object->bytes.data ? object->code_bytes + object->const_bytes : page->plan->const_bytes;
  int64_t total_bytes = object_bytes + page->plan->l3_flash_bytes;
  write_introduction(page, object_bytes);

  pt_begin_html_table(page, "lrr", "part|bytes|share");
  write_part(page, "code", object->code_bytes, total_bytes);
  int64_t other_bytes = total_bytes - object->code_bytes;
  pt_operator_sums sums = pt_sum_by_operator(page);
  for (int i = 0; i < sums.count; i++) {
    pt_operator_sum sum = sums.items[i];
    write_part(page, pt_format(page->ctx, "constants of %s", sum.op), sum.constant_bytes,
               total_bytes);
    other_bytes -= sum.constant_bytes;
  }
  write_part(page, "other constants: schedules, descriptors, test data and padding", other_bytes,
             total_bytes);
  fputs("\n<tfoot>", page->out);
  write_part(page, "total", total_bytes, total_bytes);
  pt_end_html_table(page);
}
