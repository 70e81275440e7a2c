/* What a command tells its user, apart from its own text: messages and progress on standard error
 * while it works, and at its end the object of --json and the exit status.
 *
 * The rest of this folder makes that text and that object: text and table for people, json for
 * programs, and summary and rows for the facts that several commands give in both forms. */
#ifndef PT_WORKBENCH_PRINT_OUTCOME_H
#define PT_WORKBENCH_PRINT_OUTCOME_H

#include "support/context.h"
#include "workbench/print/progress.h"

#include <cjson/cJSON.h>

typedef enum {
  PT_EXIT_DONE,
  PT_EXIT_FAILED,
  PT_EXIT_USAGE,
  PT_EXIT_MISSING_PROGRAM
} pt_exit_status;

typedef struct {
  pt_exit_status status;
  cJSON *json;         /* what --json prints */
  cJSON *errors;       /* the text of each that was reported */
  void *printed_notes; /* and warnings, as a tree of tsearch */
  pt_progress_line *progress;
} pt_outcome;

pt_outcome pt_outcome_create(void);
void pt_outcome_release(pt_outcome *outcome);
void pt_print_json(pt_outcome *outcome);

/* A pt_diagnostic_handler whose argument is a pt_outcome. A command may compile its model several
 * times, so a note or a warning is printed only the first time. */
void pt_print_diagnostic(void *argument, pt_severity severity, const char *file,
                         const char *message);

/* Shows the step at hand until the next call. Call it with NULL before printing anything. */
void pt_progress(pt_outcome *outcome, const char *step);
/* What the following steps belong to, such as one case of many; NULL for nothing. */
void pt_progress_subject(pt_outcome *outcome, const char *subject);

#endif
