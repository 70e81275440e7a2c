/* One self-contained HTML page about a compilation. */
#ifndef PT_WORKBENCH_REPORT_REPORT_H
#define PT_WORKBENCH_REPORT_REPORT_H

#include "workbench/run/execute.h"
#include "workbench/verify/check.h"

typedef struct {
  const pt_compilation *compilation; /* planned */
  /* For each layer, or NULL. */
  const pt_layer_time *times;
  const pt_layer_check *checks;
  const char *reference; /* of the checks */
} pt_report;

pt_bytes pt_report_page(pt_report report);
/* Writes the page if --report asks for it. */
void pt_write_report(pt_workbench *w, pt_report report);

#define PT_REPORT_FLAG                                                                             \
  {"--report", "FILE.html", pt_set_text, PT_SETTING(report), "write a page with plots"}

/* For the parts of the page. */
const char *pt_html(pt_context *ctx, const char *text);
/* Measured, or else the planner's estimate. */
pt_layer_time pt_report_time(const pt_report *report, int layer);
const char *pt_report_time_unit(const pt_report *report);

void pt_plot_errors(const pt_report *report, FILE *out);
void pt_plot_memory(const pt_report *report, pt_space space, int64_t size_bytes, FILE *out);
void pt_plot_costs(const pt_report *report, FILE *out);

#endif
