/* The page's plots, as SVG. They share a horizontal axis, on which each row has the same width. */
#include "support/arithmetic.h"
#include "workbench/report/page.h"

#include <math.h>

enum { WIDTH = 1000, LEFT = 84, RIGHT = 8, TOP = 10, HEIGHT = 150, BOTTOM = 24 };
/* Errors are plotted from 1e-4 to 1e2 of the tolerance, with a level below for none at all. */
enum { LOWEST_DECADE = -4, HIGHEST_DECADE = 2, ERROR_LEVELS = HIGHEST_DECADE - LOWEST_DECADE + 1 };

/* Across in rows, and upwards as shares of the plot's height. */
typedef struct {
  double left, right, low, high;
} plot_box;

static double row_width(const pt_page *page) {
  return (double)(WIDTH - LEFT - RIGHT) / (double)pt_max64(page->rows.count, 1);
}

static double x_of(const pt_page *page, double row) { return LEFT + row * row_width(page); }
static double y_of(double height) { return TOP + HEIGHT * (1 - height); }

/* The least of 1, 2, 5, 10, 20... that covers the span in `count` steps. */
static int64_t round_step(int64_t span, int count) {
  static const int multiples[] = {1, 2, 5};
  for (int64_t decade = 1;; decade *= 10)
    for (int i = 0; i < PT_COUNT(multiples); i++)
      if (decade * multiples[i] * count >= span)
        return decade * multiples[i];
}

static void begin_plot(const pt_page *page, const char *label) {
  enum { LABEL_Y = TOP + HEIGHT + 19, MOST_LABELS = 20 };
  fprintf(page->out, "<svg viewBox=\"0 0 %d %d\" role=img aria-label=\"%s\">\n", WIDTH,
          TOP + HEIGHT + BOTTOM, label);
  fprintf(page->out, "<text x=%d y=%d text-anchor=end>layer</text>\n", LEFT - 14, LABEL_Y);
  int64_t step = round_step(page->rows.count, MOST_LABELS);
  for (int64_t i = 0; i < page->rows.count; i += step)
    fprintf(page->out, "<text x=%.1f y=%d text-anchor=middle>%" PRId64 "</text>\n",
            x_of(page, (double)i + 0.5), LABEL_Y, i);
}

static void draw_level(const pt_page *page, double height, const char *label, const char *kind) {
  double y = y_of(height);
  fprintf(page->out, "<line class=\"%s\" x1=%d x2=%d y1=%.1f y2=\"%.1f\"/>", kind, LEFT,
          WIDTH - RIGHT, y, y);
  fprintf(page->out, "<text x=%d y=%.1f text-anchor=end>%s</text>\n", LEFT - 6, y + 4, label);
}

static void draw_levels(const pt_page *page, int64_t highest) {
  enum { MOST_LEVELS = 6 };
  int64_t step = round_step(highest, MOST_LEVELS);
  for (int64_t value = 0; value <= highest; value += step)
    draw_level(page, (double)value / (double)highest, pt_grouped(page->ctx, value), "");
}

static void draw_box(const pt_page *page, const char *kind, plot_box box, const char *title) {
  fprintf(page->out,
          "<rect class=\"%s\" x=%.2f y=%.2f width=%.2f height=%.2f><title>%s</title></rect>\n",
          kind, x_of(page, box.left), y_of(box.high), (box.right - box.left) * row_width(page),
          (box.high - box.low) * HEIGHT, pt_html(page->ctx, title));
}

static const char *about(const pt_page *page, int index, const char *text) {
  const pt_layer_row *row = &page->rows.items[index];
  return pt_format(page->ctx, "%d %s '%s': %s", index, row->op, row->name, text);
}

static double error_height(double ratio) {
  double decade = fmin(fmax(log10(ratio), LOWEST_DECADE), HIGHEST_DECADE);
  return ratio > 0 ? (decade - LOWEST_DECADE + 1) / ERROR_LEVELS : 0;
}

static void draw_error(const pt_page *page, int row, const char *kind, double size,
                       const char *label, const pt_difference *difference) {
  const char *text =
      pt_format(page->ctx, "%s error %.3g, %.3g of the tolerance, SQNR %.1f dB", label,
                difference->max_abs_error, difference->ratio, difference->sqnr_db);
  fprintf(page->out, "<circle class=%s cx=%.2f cy=%.2f r=%.2f><title>%s</title></circle>\n", kind,
          x_of(page, row + 0.5), y_of(error_height(difference->ratio)),
          size * fmin(fmax(row_width(page) / 2, 2), 5), pt_html(page->ctx, about(page, row, text)));
}

static void draw_decades(const pt_page *page) {
  draw_level(page, 0, "exact", "");
  for (int decade = LOWEST_DECADE; decade <= HIGHEST_DECADE; decade++) {
    const char *bound = "";
    if (decade == LOWEST_DECADE)
      bound = "&le; ";
    if (decade == HIGHEST_DECADE)
      bound = "&ge; ";
    double ratio = pow(10, decade);
    draw_level(page, error_height(ratio), pt_format(page->ctx, "%s%g", bound, ratio),
               decade == 0 ? "limit" : "");
  }
}

void pt_plot_errors(const pt_page *page) {
  begin_plot(page, "error over tolerance, by layer");
  draw_decades(page);
  for (int i = 0; i < page->rows.count; i++) {
    const pt_layer_check *check = &page->verdict->checks[i];
    if (check->fault && !check->own.passes)
      draw_box(page, "bad", (plot_box){.left = i, .right = i + 1, .high = 1},
               about(page, i, check->fault));
    if (check->is_compared) {
      draw_error(page, i, "first", 1, "accumulated", &check->accumulated);
      draw_error(page, i, "second", 0.65, "own", &check->own);
    }
  }
  fputs("</svg>\n", page->out);
}

/* Where on the axis each of the plan's layers starts, and then where the last one ends. A row's
 * width is shared by the layers that run after the row before it is complete. */
static const double *find_starts(const pt_page *page) {
  double *starts = PT_NEW_ARRAY(page->ctx, double, page->plan->layers.count + 1);
  int first = 0;
  for (int i = 0; i < page->rows.count; i++) {
    const pt_layer_row *row = &page->rows.items[i];
    int end = row->kernels.items[row->kernels.count - 1] + 1;
    for (int layer = first; layer < end; layer++)
      starts[layer] = i + (double)(layer - first) / (end - first);
    first = end;
  }
  starts[first] = (double)pt_max64(page->rows.count, 1);
  return starts;
}

static const char *name_of_content(const pt_storage *storage) {
  const pt_tensor *tensor = storage->tensor;
  if (!tensor)
    return "tiles or scratch";
  if (tensor->source.name)
    return tensor->source.name;
  return tensor->producer ? pt_node_row(tensor->producer).name : "a tensor";
}

void pt_plot_memory(const pt_page *page, pt_space space, int64_t size_bytes) {
  begin_plot(page, "memory in use, by layer");
  draw_levels(page, size_bytes);
  const double *starts = find_starts(page);
  int layer_count = page->plan->layers.count;
  for (int i = 0; i < page->plan->storages.count; i++) {
    const pt_storage *storage = page->plan->storages.items[i];
    if (storage->space != space)
      continue;
    int64_t end = pt_min64(pt_max64(storage->last + 1L, 1), layer_count);
    plot_box box = {.left = end > 0 ? starts[pt_clamp64(storage->first, 0, end - 1)] : 0,
                    .right = starts[end],
                    .low = (double)storage->offset / (double)size_bytes,
                    .high = (double)(storage->offset + storage->bytes) / (double)size_bytes};
    draw_box(page, storage->tensor ? "block first" : "block third", box,
             pt_format(page->ctx, "%s: %s bytes at %s", name_of_content(storage),
                       pt_grouped(page->ctx, storage->bytes),
                       pt_grouped(page->ctx, storage->offset)));
  }
  fputs("</svg>\n", page->out);
}

static const char *time_text(const pt_page *page, uint64_t time, const char *ending) {
  return pt_format(page->ctx, "%s %s%s", pt_grouped(page->ctx, (int64_t)time), page->time_unit,
                   ending);
}

void pt_plot_costs(const pt_page *page) {
  begin_plot(page, "cost by layer");
  int64_t highest = 1;
  for (int i = 0; i < page->rows.count; i++)
    highest = pt_max64(highest, (int64_t)(page->times[i].work + page->times[i].wait));
  draw_levels(page, highest);
  for (int i = 0; i < page->rows.count; i++) {
    pt_layer_time time = page->times[i];
    plot_box bar = {.left = i + 0.1, .right = i + 0.9, .high = (double)time.work / (double)highest};
    draw_box(page, "first", bar, about(page, i, time_text(page, time.work, "")));
    bar.low = bar.high;
    bar.high += (double)time.wait / (double)highest;
    if (time.wait > 0)
      draw_box(page, "second", bar, about(page, i, time_text(page, time.wait, " of waiting")));
  }
  fputs("</svg>\n", page->out);
}
