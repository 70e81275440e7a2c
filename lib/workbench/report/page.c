#include "support/stream.h"
#include "workbench/files/outputs.h"
#include "workbench/print/summary.h"
#include "workbench/report/report.h"

#include <string.h>

static const char style[] =
    ":root { color-scheme: light dark; --paper: #fff; --ink: #1c2430; --faint: #5c6878;\n"
    "  --rule: #dde2e8; --first: #2468b8; --second: #e08a1e; --third: #8a96a6; --bad: #c8322b }\n"
    "@media (prefers-color-scheme: dark) { :root { --paper: #14181e; --ink: #e4e8ee;\n"
    "  --faint: #9aa6b6; --rule: #303844; --first: #5ea2f0; --bad: #f0685e } }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);\n"
    "  max-width: 1000px; margin: 24px auto; padding: 0 16px }\n"
    "h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere }\n"
    "h2 { font-size: 17px; margin: 22px 0 2px }\n"
    "p { margin: 2px 0 6px; color: var(--faint); overflow-wrap: anywhere }\n"
    "svg { width: 100%; display: block } text { font-size: 12px; fill: var(--faint) }\n"
    "line { stroke: var(--rule) } line.limit { stroke: var(--bad); stroke-dasharray: 5 4 }\n"
    ".first { fill: var(--first); color: var(--first) } .third { fill: var(--third); color: "
    "var(--third) }\n"
    ".second { fill: var(--second); color: var(--second) } .bad { fill: var(--bad); color: "
    "var(--bad) }\n"
    ".block { stroke: var(--paper); stroke-width: .4; fill-opacity: .8 }\n"
    "rect:hover, circle:hover { fill: var(--ink) } rect.bad { fill-opacity: .15 }\n"
    ".rows { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-size: 13px }\n"
    "th, td { padding: 3px 6px; border-bottom: 1px solid var(--rule); text-align: right;\n"
    "  font-variant-numeric: tabular-nums }\n"
    ".text { text-align: left } td.name { text-align: left; overflow-wrap: anywhere; min-width: "
    "12em }\n";

const char *pt_html(pt_context *ctx, const char *text) {
  enum { ENTITY_BYTES = sizeof "&#60;" - 1 };
  text = pt_printable(ctx, text);
  char *escaped = pt_alloc(ctx, strlen(text) + 1, ENTITY_BYTES);
  for (char *next = escaped; *text; text++)
    next += sprintf(next, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
  return escaped;
}

pt_layer_time pt_report_time(const pt_report *report, int layer) {
  if (report->times)
    return report->times[layer];
  return (pt_layer_time){
      .work = (uint64_t)report->compilation->plan->layers.items[layer].estimated_cycles};
}

const char *pt_report_time_unit(const pt_report *report) {
  return report->times ? pt_time_unit(report->compilation->machine) : "estimated cycles";
}

static void write_heading(const pt_compilation *c, FILE *out) {
  pt_context *ctx = c->ctx;
  const char *title =
      pt_html(ctx, pt_format(ctx, "%s on %s", c->program.name, c->machine->target.name));
  fprintf(out,
          "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<title>%s</title>\n<style>\n%s</style>\n<h1>%s</h1>\n",
          title, style, title);
  fprintf(out, "<p>%d layers, %s MACs", c->plan->layers.count, pt_grouped(ctx, c->macs));
  if (c->object.bytes.data)
    fprintf(out, "; %s bytes of code and %s of constants", pt_grouped(ctx, c->object.code_bytes),
            pt_grouped(ctx, c->object.const_bytes));
  fputs(". Point at a mark for its layer.</p>\n", out);
}

static void write_errors(const pt_report *report, FILE *out) {
  const pt_plan *plan = report->compilation->plan;
  pt_context *ctx = report->compilation->ctx;
  fprintf(out,
          "<h2>Error over tolerance</h2>\n<p>Against %s: <b class=first>accumulated</b>, and each "
          "layer's <b class=second>own</b> when it is fed the reference's input.",
          pt_html(ctx, report->reference));
  for (int i = 0; i < plan->layers.count; i++) {
    if (report->checks[i].fault) {
      fprintf(out, " <b class=bad>Layer %d, %s, is the first that goes wrong.</b>", i,
              pt_html(ctx, pt_layer_name(plan->layers.items[i].kernel->node)));
      break;
    }
  }
  fputs("</p>\n", out);
  pt_plot_errors(report, out);
}

static void write_memory(const pt_report *report, pt_space space, const char *name,
                         int64_t size_bytes, FILE *out) {
  if (size_bytes == 0)
    return;
  fprintf(
      out,
      "<h2>%s over time</h2>\n<p>%s bytes: <b class=first>tensors</b>, and <b class=third>tiles "
      "and scratch</b>.%s</p>\n",
      name, pt_grouped(report->compilation->ctx, size_bytes),
      report->checks ? " Every layer is kept whole here, so that it can be compared." : "");
  pt_plot_memory(report, space, size_bytes, out);
}

static void write_row(const pt_report *report, int index, FILE *out) {
  pt_context *ctx = report->compilation->ctx;
  const pt_layer *layer = &report->compilation->plan->layers.items[index];
  const pt_node *node = layer->kernel->node;
  const pt_layer_check *check = report->checks ? &report->checks[index] : NULL;
  pt_layer_time time = pt_report_time(report, index);
  fprintf(out,
          "<tr%s><td>%d<td class=name>%s<td class=text>%s<td class=text>%s<td class=text>%s"
          "<td class=text>%s<td>%s<td>%s",
          check && check->fault ? " class=bad" : "", index, pt_html(ctx, pt_layer_name(node)),
          pt_html(ctx, node->origin.op),
          pt_signature(ctx, node->output->type, pt_layer_shape(node)),
          pt_html(ctx, layer->kernel->name), pt_tile_text(layer),
          pt_grouped(ctx, pt_node_macs(node)), pt_grouped(ctx, (int64_t)(time.work + time.wait)));
  if (!check)
    fprintf(out, "<td>%s", pt_grouped(ctx, layer->dma_bytes + layer->external_bytes));
  else if (check->is_compared)
    fprintf(out, "<td>%.2g<td>%.2g", check->accumulated.ratio, check->own.ratio);
  else
    fputs("<td>-<td>-", out);
  fputc('\n', out);
}

pt_bytes pt_report_page(pt_report report) {
  const pt_plan *plan = report.compilation->plan;
  pt_stream *stream = pt_stream_create(report.compilation->ctx);
  FILE *out = stream->file;
  write_heading(report.compilation, out);
  if (report.checks)
    write_errors(&report, out);
  write_memory(&report, PT_SPACE_ARENA, "The arena", plan->arena_bytes, out);
  write_memory(&report, PT_SPACE_L1, "L1", plan->l1_bytes, out);
  write_memory(&report, PT_SPACE_EXTERNAL_RAM, "External RAM", plan->l3_ram_bytes, out);

  fprintf(out, "<h2>Cost by layer</h2>\n<p>In %s%s.</p>\n", pt_report_time_unit(&report),
          report.times ? ": <b class=first>working</b>, and <b class=second>waiting for copies</b>"
                       : "; <code>pantile profile</code> measures them");
  pt_plot_costs(&report, out);

  fprintf(out,
          "<h2>Layers</h2>\n<div class=rows><table>\n<tr><th>#<th class=text>layer<th class=text>"
          "operator<th class=text>output<th class=text>kernel<th class=text>tile<th>MACs<th>%s%s\n",
          pt_report_time_unit(&report), report.checks ? "<th>accum.<th>own" : "<th>DMA bytes");
  for (int i = 0; i < plan->layers.count; i++)
    write_row(&report, i, out);
  fputs("</table></div>\n</html>\n", out);
  return pt_stream_bytes(stream);
}

void pt_write_report(pt_workbench *w, pt_report report) {
  if (w->settings.report)
    pt_write_only_output(w, w->settings.report, pt_report_page(report));
}
