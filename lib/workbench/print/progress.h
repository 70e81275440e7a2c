/* One line on standard error that says what is going on, and for how long it has:
 *
 *   [12 s] case 3 of 40, kws: planning and generating code
 *
 * A thread of its own draws it, since LLVM and the simulators work for a long time without a word.
 * Nothing is drawn unless standard error is a terminal, nor for work that ends quickly. */
#ifndef PT_WORKBENCH_PRINT_PROGRESS_H
#define PT_WORKBENCH_PRINT_PROGRESS_H

typedef struct pt_progress_line pt_progress_line;

/* NULL where no progress is to be shown. The other functions then do nothing but print. */
pt_progress_line *pt_progress_line_create(void);
void pt_progress_line_destroy(pt_progress_line *line);

/* The text is copied. With no step the line is erased at once; with no subject it is shorter. */
void pt_progress_line_set_subject(pt_progress_line *line, const char *subject);
void pt_progress_line_set_step(pt_progress_line *line, const char *step);

/* Prints a line of text to standard error. The progress comes back below it. */
void pt_print_above_progress(pt_progress_line *line, const char *text);

#endif
