/* The page's plots, as SVG. They share a horizontal axis: the layers, in the order that they run.
 */
#include "support/arithmetic.h"
#include "workbench/print/summary.h"
#include "workbench/report/report.h"

#include <math.h>

enum { WIDTH = 1000, LEFT = 84, RIGHT = 8, TOP = 10, HEIGHT = 150, BOTTOM = 24 };
/* Errors are plotted from 1e-4 to 1e2 of the tolerance, with a row below for none at all. */
enum { LOWEST_DECADE = -4, HIGHEST_DECADE = 2, ERROR_ROWS = HIGHEST_DECADE - LOWEST_DECADE + 1 };

typedef struct {
  pt_context *ctx;
  const pt_plan *plan;
  FILE *out;
  double layer_width;
} plot;

static double x_of(const plot *p, double layer) { return LEFT + layer * p->layer_width; }
/* `height` is a share of the plot's. */
static double y_of(double height) { return TOP + HEIGHT * (1 - height); }

/* The least of 1, 2, 5, 10, 20... that covers the span in `count` steps. */
static int64_t round_step(int64_t span, int count) {
  static const int multiples[] = {1, 2, 5};
  for (int64_t decade = 1;; decade *= 10)
    for (int i = 0; i < PT_COUNT(multiples); i++)
      if (decade * multiples[i] * count >= span)
        return decade * multiples[i];
}

static plot begin_plot(const pt_report *report, const char *label, FILE *out) {
  const pt_plan *plan = report->compilation->plan;
  int count = plan->layers.count;
  plot p = {plan->graph->ctx, plan, out, (double)(WIDTH - LEFT - RIGHT) / (count ? count : 1)};
  fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=img aria-label=\"%s\">\n", WIDTH,
          TOP + HEIGHT + BOTTOM, label);
  fprintf(out, "<text x=%d y=%d text-anchor=end>layer</text>\n", LEFT - 14, TOP + HEIGHT + 19);
  for (int64_t i = 0, step = round_step(count, 20); i < count; i += step)
    fprintf(out, "<text x=%.1f y=%d text-anchor=middle>%" PRId64 "</text>\n",
            x_of(&p, (double)i + 0.5), TOP + HEIGHT + 19, i);
  return p;
}

static void draw_level(const plot *p, double height, const char *label, const char *kind) {
  double y = y_of(height);
  fprintf(p->out, "<line class=\"%s\" x1=%d x2=%d y1=%.1f y2=\"%.1f\"/>", kind, LEFT, WIDTH - RIGHT,
          y, y);
  fprintf(p->out, "<text x=%d y=%.1f text-anchor=end>%s</text>\n", LEFT - 6, y + 4, label);
}

static void draw_levels(const plot *p, int64_t highest) {
  for (int64_t value = 0, step = round_step(highest, 6); value <= highest; value += step)
    draw_level(p, (double)value / (double)highest, pt_grouped(p->ctx, value), "");
}

/* From one place on the axis of layers to another, and from one height to another. */
static void draw_box(const plot *p, const char *kind, double left, double right, double low,
                     double high, const char *title) {
  fprintf(p->out,
          "<rect class=\"%s\" x=%.2f y=%.2f width=%.2f height=%.2f><title>%s</title></rect>\n",
          kind, x_of(p, left), y_of(high), (right - left) * p->layer_width, (high - low) * HEIGHT,
          pt_html(p->ctx, title));
}

static const char *about(const plot *p, int layer, const char *text) {
  return pt_format(p->ctx, "%d %s: %s", layer,
                   pt_layer_name(p->plan->layers.items[layer].kernel->node), text);
}

static double error_height(double ratio) {
  double decade = fmin(fmax(log10(ratio), LOWEST_DECADE), HIGHEST_DECADE);
  return ratio > 0 ? (decade - LOWEST_DECADE + 1) / ERROR_ROWS : 0;
}

static void draw_error(const plot *p, int layer, const char *kind, double size, const char *label,
                       const pt_difference *difference) {
  const char *text = pt_format(p->ctx, "%s error %.3g, %.3g of the tolerance, SQNR %.1f dB", label,
                               difference->max_abs_error, difference->ratio, difference->sqnr_db);
  fprintf(p->out, "<circle class=%s cx=%.2f cy=%.2f r=%.2f><title>%s</title></circle>\n", kind,
          x_of(p, layer + 0.5), y_of(error_height(difference->ratio)),
          size * fmin(fmax(p->layer_width / 2, 2), 5), pt_html(p->ctx, about(p, layer, text)));
}

void pt_plot_errors(const pt_report *report, FILE *out) {
  plot p = begin_plot(report, "error over tolerance, by layer", out);
  draw_level(&p, 0, "exact", "");
  for (int decade = LOWEST_DECADE; decade <= HIGHEST_DECADE; decade++) {
    const char *bound = decade == LOWEST_DECADE ? "&le; " : decade == HIGHEST_DECADE ? "&ge; " : "";
    draw_level(&p, error_height(pow(10, decade)), pt_format(p.ctx, "%s%g", bound, pow(10, decade)),
               decade == 0 ? "limit" : "");
  }
  for (int i = 0; i < p.plan->layers.count; i++) {
    const pt_layer_check *check = &report->checks[i];
    if (check->fault && !check->own.passes)
      draw_box(&p, "bad", i, i + 1, 0, 1, about(&p, i, check->fault));
    if (check->is_compared) {
      draw_error(&p, i, "first", 1, "accumulated", &check->accumulated);
      draw_error(&p, i, "second", 0.65, "own", &check->own);
    }
  }
  fputs("</svg>\n", out);
}

void pt_plot_memory(const pt_report *report, pt_space space, int64_t size_bytes, FILE *out) {
  plot p = begin_plot(report, "memory in use, by layer", out);
  draw_levels(&p, size_bytes);
  for (int i = 0; i < p.plan->storages.count; i++) {
    const pt_storage *storage = p.plan->storages.items[i];
    if (storage->space != space)
      continue;
    const pt_tensor *tensor = storage->tensor;
    const char *name = !tensor               ? "tiles or scratch"
                       : tensor->source.name ? tensor->source.name
                       : tensor->producer    ? pt_layer_name(tensor->producer)
                                             : "a tensor";
    draw_box(&p, tensor ? "block first" : "block third", (double)pt_max64(storage->first, 0),
             (double)pt_clamp64(storage->last + 1L, 1, pt_max64(p.plan->layers.count, 1)),
             (double)storage->offset / (double)size_bytes,
             (double)(storage->offset + storage->bytes) / (double)size_bytes,
             pt_format(p.ctx, "%s: %s bytes at %s", name, pt_grouped(p.ctx, storage->bytes),
                       pt_grouped(p.ctx, storage->offset)));
  }
  fputs("</svg>\n", out);
}

void pt_plot_costs(const pt_report *report, FILE *out) {
  plot p = begin_plot(report, "cost by layer", out);
  int64_t highest = 1;
  for (int i = 0; i < p.plan->layers.count; i++)
    highest = pt_max64(highest,
                       (int64_t)(pt_report_time(report, i).work + pt_report_time(report, i).wait));
  draw_levels(&p, highest);
  for (int i = 0; i < p.plan->layers.count; i++) {
    pt_layer_time time = pt_report_time(report, i);
    double work = (double)time.work / (double)highest, wait = (double)time.wait / (double)highest;
    const char *unit = pt_report_time_unit(report);
    draw_box(&p, "first", i + 0.1, i + 0.9, 0, work,
             about(&p, i, pt_format(p.ctx, "%s %s", pt_grouped(p.ctx, (int64_t)time.work), unit)));
    if (time.wait > 0)
      draw_box(
          &p, "second", i + 0.1, i + 0.9, work, work + wait,
          about(&p, i,
                pt_format(p.ctx, "%s %s of waiting", pt_grouped(p.ctx, (int64_t)time.wait), unit)));
  }
  fputs("</svg>\n", out);
}
