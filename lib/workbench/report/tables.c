/* The page's tables: their markup, and those of operators and layers. */
#include "workbench/report/page.h"

#include "support/os.h"

#include <stdlib.h>
#include <string.h>

static const char *class_of_column(char letter) {
  if (letter == 'r')
    return "";
  return letter == 'n' ? " class=name" : " class=text";
}

void pt_begin_html_table(const pt_page *page, const char *columns, const char *headings) {
  char *rest = pt_format(page->ctx, "%s", headings);
  fputs("<div class=rows><table>\n<thead><tr>", page->out);
  for (const char *letter = columns; *letter; letter++)
    fprintf(page->out, "<th scope=col%s><button>%s</button>", class_of_column(*letter),
            pt_take_field(&rest, "|"));
  fputs("\n<tbody>", page->out);
}

void pt_end_html_table(const pt_page *page) { fputs("\n</table></div>\n", page->out); }

void pt_write_text_cell(const pt_page *page, const char *text) {
  fprintf(page->out, "<td class=text>%s", pt_html(page->ctx, text));
}

void pt_write_number_cell(const pt_page *page, int64_t number) {
  fprintf(page->out, "<td>%s", pt_grouped(page->ctx, number));
}

void pt_write_share_cell(const pt_page *page, int64_t part, int64_t whole) {
  double percent = whole > 0 ? 100 * (double)part / (double)whole : 0;
  fprintf(page->out, "<td class=share style=\"--share: %.1f%%\">%.1f%%", percent, percent);
}

static int64_t time_of_row(const pt_page *page, int row) {
  return (int64_t)(page->times[row].work + page->times[row].wait);
}

static int compare_sums(const void *left, const void *right) {
  const pt_operator_sum *a = left, *b = right;
  if (a->time != b->time)
    return a->time > b->time ? -1 : 1;
  return strcmp(a->op, b->op);
}

pt_operator_sums pt_sum_by_operator(const pt_page *page) {
  pt_operator_sums sums = {0};
  for (int i = 0; i < page->rows.count; i++) {
    const pt_layer_row *row = &page->rows.items[i];
    int position = 0;
    while (position < sums.count && strcmp(sums.items[position].op, row->op) != 0)
      position++;
    if (position == sums.count)
      PT_PUSH(page->ctx, sums, (pt_operator_sum){.op = row->op});
    pt_operator_sum *sum = &sums.items[position];
    sum->layer_count++;
    sum->macs += row->macs;
    sum->time += time_of_row(page, i);
    sum->constant_bytes += page->constant_bytes[i];
  }
  if (sums.count > 0)
    qsort(sums.items, (size_t)sums.count, sizeof *sums.items, compare_sums);
  return sums;
}

static void write_sum(const pt_page *page, pt_operator_sum sum) {
  fputs("\n<tr>", page->out);
  pt_write_text_cell(page, sum.op);
  pt_write_number_cell(page, sum.layer_count);
  pt_write_number_cell(page, sum.macs);
  pt_write_number_cell(page, sum.constant_bytes);
  pt_write_number_cell(page, sum.time);
  pt_write_share_cell(page, sum.time, page->run_time);
}

void pt_write_operator_table(const pt_page *page) {
  pt_operator_sums sums = pt_sum_by_operator(page);
  pt_operator_sum total = {.op = "total"};
  pt_begin_html_table(
      page, "lrrrrr",
      pt_format(page->ctx, "operator|layers|MACs|constant bytes|%s|share", page->time_unit));
  for (int i = 0; i < sums.count; i++) {
    write_sum(page, sums.items[i]);
    total.layer_count += sums.items[i].layer_count;
    total.macs += sums.items[i].macs;
    total.time += sums.items[i].time;
    total.constant_bytes += sums.items[i].constant_bytes;
  }
  fputs("\n<tfoot>", page->out);
  write_sum(page, total);
  pt_end_html_table(page);
}

static void write_layer(const pt_page *page, int index) {
  const pt_layer_row *row = &page->rows.items[index];
  const pt_layer_check *check = page->verdict ? &page->verdict->checks[index] : NULL;
  fprintf(page->out, "\n<tr%s><td>%d<td class=name>%s", check && check->fault ? " class=bad" : "",
          index, pt_html(page->ctx, row->name));
  pt_write_text_cell(page, row->op);
  pt_write_text_cell(page, pt_row_output_text(row));
  pt_write_text_cell(page, pt_row_kernel_text(row));
  pt_write_text_cell(page, pt_row_tile_text(row));
  pt_write_number_cell(page, row->macs);
  pt_write_number_cell(page, page->constant_bytes[index]);
  pt_write_number_cell(page, time_of_row(page, index));
  if (!check)
    pt_write_number_cell(page, row->dma_bytes + row->external_bytes);
  else if (check->is_compared)
    fprintf(page->out, "<td>%.2g<td>%.2g", check->accumulated.ratio, check->own.ratio);
  else
    fputs("<td>-<td>-", page->out);
}

void pt_write_layer_table(const pt_page *page) {
  const char *headings =
      pt_format(page->ctx, "#|layer|operator|output|kernel|tile|MACs|constant bytes|%s|%s",
                page->time_unit, page->verdict ? "accum.|own" : "DMA bytes");
  pt_begin_html_table(page, page->verdict ? "rnllllrrrrr" : "rnllllrrrr", headings);
  for (int i = 0; i < page->rows.count; i++)
    write_layer(page, i);
  pt_end_html_table(page);
}
