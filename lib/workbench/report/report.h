/* One self-contained HTML page about a compilation: --report. */
#ifndef PT_WORKBENCH_REPORT_REPORT_H
#define PT_WORKBENCH_REPORT_REPORT_H

#include "workbench/verify/verdict.h"

typedef struct {
  const pt_compilation *compilation; /* planned */
  const pt_layer_time *times;        /* measured, for each layer of the plan; or NULL */
  const pt_verdict *verdict;         /* or NULL */
} pt_report;

pt_bytes pt_report_page(pt_report report);
/* Writes the page if --report asks for it. */
void pt_write_report(pt_workbench *w, pt_report report);

#define PT_REPORT_FLAG                                                                             \
  {"--report", "FILE.html", pt_set_text, PT_SETTING(report), "write a page with plots and tables"}

#endif
