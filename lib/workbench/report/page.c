/* The page's sections, in order. */
#include "workbench/report/page.h"

#include "support/stream.h"
#include "workbench/files/outputs.h"
#include "workbench/print/summary.h"

#include <string.h>

const char *pt_html(pt_context *ctx, const char *text) {
  enum { ENTITY_BYTES = sizeof "&#60;" - 1 };
  text = pt_printable(ctx, text);
  char *escaped = pt_alloc(ctx, strlen(text) + 1, ENTITY_BYTES);
  for (char *next = escaped; *text; text++)
    next += sprintf(next, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
  return escaped;
}

static const pt_layer_time *estimated_times(const pt_plan *plan) {
  pt_layer_time *times = PT_NEW_ARRAY(plan->graph->ctx, pt_layer_time, plan->layers.count);
  for (int i = 0; i < plan->layers.count; i++)
    times[i].work = (uint64_t)plan->layers.items[i].estimated_cycles;
  return times;
}

static pt_page gather_facts(pt_report report, FILE *out) {
  const pt_compilation *c = report.compilation;
  pt_page page = {.ctx = c->ctx,
                  .out = out,
                  .compilation = c,
                  .plan = c->plan,
                  .verdict = report.verdict,
                  .rows = report.verdict ? report.verdict->rows : pt_plan_rows(c->plan),
                  .time_unit = report.times ? pt_time_unit(c->machine) : "estimated cycles"};
  const pt_layer_time *times = report.times ? report.times : estimated_times(c->plan);
  page.times = PT_NEW_ARRAY(c->ctx, pt_layer_time, page.rows.count);
  for (int i = 0; i < page.rows.count; i++) {
    page.times[i] = pt_row_time(&page.rows.items[i], times);
    page.run_time += (int64_t)(page.times[i].work + page.times[i].wait);
  }
  page.constant_bytes = pt_constant_bytes_by_row(c->plan, page.rows);
  return page;
}

static void write_heading(const pt_page *page) {
  pt_context *ctx = page->ctx;
  const pt_compilation *c = page->compilation;
  const char *title =
      pt_html(ctx, pt_format(ctx, "%s on %s", c->program.name, c->machine->target.name));
  fprintf(page->out,
          "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<title>%s</title>\n<style>\n%s</style>\n<h1>%s</h1>\n",
          title, pt_page_style, title);
  fprintf(page->out,
          "<p>%s, %s MACs. Point at a mark for its layer, and press a column's heading to sort by "
          "it.</p>\n",
          pt_row_count_text(ctx, page->rows), pt_grouped(ctx, c->macs));
}

static void write_errors(const pt_page *page) {
  const pt_verdict *verdict = page->verdict;
  fprintf(page->out,
          "<h2>Error over tolerance</h2>\n<p>Against %s: <b class=first>accumulated</b>, and each "
          "layer's <b class=second>own</b> when it is fed the reference's input.",
          pt_html(page->ctx, verdict->reference));
  int first = verdict->first_failed_row;
  if (first >= 0)
    fprintf(page->out, " <b class=bad>Layer %d, %s, is the first that goes wrong.</b>", first,
            pt_html(page->ctx, page->rows.items[first].name));
  fputs("</p>\n", page->out);
  pt_plot_errors(page);
}

static void write_costs(const pt_page *page, bool is_measured) {
  fprintf(page->out, "<h2>Cost by layer</h2>\n<p>In %s%s.</p>\n", page->time_unit,
          is_measured ? ": <b class=first>working</b>, and <b class=second>waiting for copies</b>"
                      : "; <code>pantile profile</code> measures them");
  pt_plot_costs(page);
  fputs("<h2>Sums by operator</h2>\n<p>An operator that was fused into another counts as that "
        "one.</p>\n",
        page->out);
  pt_write_operator_table(page);
}

static void write_memory(const pt_page *page, pt_space space, const char *name,
                         int64_t size_bytes) {
  if (size_bytes == 0)
    return;
  fprintf(page->out,
          "<h2>%s over time</h2>\n<p>%s bytes: <b class=first>tensors</b>, and "
          "<b class=third>tiles and scratch</b>.%s</p>\n",
          name, pt_grouped(page->ctx, size_bytes),
          page->verdict ? " Every layer is kept whole here, so that it can be compared." : "");
  pt_plot_memory(page, space, size_bytes);
}

pt_bytes pt_report_page(pt_report report) {
  pt_stream *stream = pt_stream_create(report.compilation->ctx);
  pt_page page = gather_facts(report, stream->file);
  write_heading(&page);
  if (page.verdict)
    write_errors(&page);
  write_costs(&page, report.times != NULL);
  pt_write_flash(&page);
  write_memory(&page, PT_SPACE_ARENA, "The arena", page.plan->arena_bytes);
  write_memory(&page, PT_SPACE_L1, "L1", page.plan->l1_bytes);
  write_memory(&page, PT_SPACE_EXTERNAL_RAM, "External RAM", page.plan->l3_ram_bytes);
  fputs("<h2>Layers</h2>\n", page.out);
  pt_write_layer_table(&page);
  fprintf(page.out, "<script>\n%s</script>\n</html>\n", pt_page_script);
  return pt_stream_bytes(stream);
}

void pt_write_report(pt_workbench *w, pt_report report) {
  if (w->settings.report)
    pt_write_only_output(w, w->settings.report, pt_report_page(report));
}
