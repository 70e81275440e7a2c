#include "workbench/print/outcome.h"

#include "workbench/print/text.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

pt_outcome pt_outcome_create(void) {
  return (pt_outcome){.json = cJSON_CreateObject(),
                      .errors = cJSON_CreateArray(),
                      .progress = pt_progress_line_create()};
}

static int compare_lines(const void *a, const void *b) { return strcmp(a, b); }

void pt_outcome_release(pt_outcome *outcome) {
  pt_progress_line_destroy(outcome->progress);
  while (outcome->printed_notes) {
    char *root = *(char **)outcome->printed_notes;
    tdelete(root, &outcome->printed_notes, compare_lines);
    free(root);
  }
  cJSON_Delete(outcome->json);
  cJSON_Delete(outcome->errors);
}

void pt_print_json(pt_outcome *outcome) {
  if (cJSON_GetArraySize(outcome->errors) > 0 && !cJSON_HasObjectItem(outcome->json, "errors"))
    cJSON_AddItemReferenceToObject(outcome->json, "errors", outcome->errors);
  char *text = cJSON_PrintUnformatted(outcome->json);
  puts(text ? text : "{}");
  cJSON_free(text);
}

/* Remembers the line. It uses no context's memory, since a command may have several in turn. */
static bool was_printed(pt_outcome *outcome, const char *line) {
  if (tfind(line, &outcome->printed_notes, compare_lines))
    return true;
  char *copy = strdup(line);
  if (copy && !tsearch(copy, &outcome->printed_notes, compare_lines))
    free(copy);
  return false; // NOLINT(clang-analyzer-unix.Malloc): the tree has the copy
}

void pt_print_diagnostic(void *argument, pt_severity severity, const char *file,
                         const char *message) {
  static const char *const labels[] = {
      [PT_NOTE] = "note", [PT_WARNING] = "warning", [PT_ERROR] = "error"};
  pt_outcome *outcome = argument;
  char line[8192];
  snprintf(line, sizeof line, "%s: %s: %s", file ? file : "pantile", labels[severity], message);
  if (severity != PT_ERROR && was_printed(outcome, line))
    return;
  fflush(stdout);
  pt_print_above_progress(outcome->progress, pt_make_printable(line));
  if (severity != PT_ERROR)
    return;
  snprintf(line, sizeof line, "%s", message);
  cJSON_AddItemToArray(outcome->errors, cJSON_CreateString(pt_make_printable(line)));
}

void pt_progress(pt_outcome *outcome, const char *step) {
  pt_progress_line_set_step(outcome->progress, step);
}

void pt_progress_subject(pt_outcome *outcome, const char *subject) {
  pt_progress_line_set_subject(outcome->progress, subject);
}
