/* What the parts of a report's page share. Every text from a model goes through pt_html, and the
 * page's script and style hold none. */
#ifndef PT_WORKBENCH_REPORT_PAGE_H
#define PT_WORKBENCH_REPORT_PAGE_H

#include "workbench/report/report.h"

typedef struct {
  pt_context *ctx;
  FILE *out;
  const pt_compilation *compilation;
  const pt_plan *plan;
  const pt_verdict *verdict; /* or NULL */

  pt_layer_rows rows;
  pt_layer_time *times;    /* by row: measured, or else the planner's estimate */
  int64_t *constant_bytes; /* by row, in the object or in external flash */
  int64_t run_time;
  const char *time_unit;
} pt_page;

const char *pt_html(pt_context *ctx, const char *text);

/* assets.c */
extern const char pt_page_style[], pt_page_script[];

/* plots.c */
void pt_plot_errors(const pt_page *page);
void pt_plot_memory(const pt_page *page, pt_space space, int64_t size_bytes);
void pt_plot_costs(const pt_page *page);

/* tables.c. `headings` has "|" between them, and `columns` a letter for each: n for a name, l for
 * other text and r for a number. Each row then starts with "<tr>", and has a cell for each. */
void pt_begin_html_table(const pt_page *page, const char *columns, const char *headings);
void pt_end_html_table(const pt_page *page);
void pt_write_text_cell(const pt_page *page, const char *text);
void pt_write_number_cell(const pt_page *page, int64_t number);
/* A percentage, on a bar of that length. */
void pt_write_share_cell(const pt_page *page, int64_t part, int64_t whole);

/* The rows of one operator, added up. */
typedef struct {
  const char *op;
  int layer_count;
  int64_t macs, time, constant_bytes;
} pt_operator_sum;

typedef PT_LIST(pt_operator_sum) pt_operator_sums;

/* The costliest first. */
pt_operator_sums pt_sum_by_operator(const pt_page *page);
void pt_write_operator_table(const pt_page *page);
void pt_write_layer_table(const pt_page *page);

/* flash.c. A constant that several rows read counts for the first. */
int64_t *pt_constant_bytes_by_row(const pt_plan *plan, pt_layer_rows rows);
void pt_write_flash(const pt_page *page);

#endif
