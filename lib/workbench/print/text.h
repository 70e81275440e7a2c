/* Text for people: names from a model, and numbers. */
#ifndef PT_WORKBENCH_PRINT_TEXT_H
#define PT_WORKBENCH_PRINT_TEXT_H

#include "graph/type.h"

#include <stdio.h>

/* Turns control characters and bytes that are not UTF-8 into "?", in place. */
char *pt_make_printable(char *text);
char *pt_printable(pt_context *ctx, const char *text);
/* A copy in which only the bytes that are not UTF-8 are "?". */
char *pt_well_formed(pt_context *ctx, const char *text);

/* These two take UTF-8. */
int pt_character_count(const char *text);
/* To `width` characters, in place. Exporters' names differ at either end, so the middle goes. */
void pt_shorten(char *text, int width);

/* The columns of the terminal that the stream writes to; 0 if it is a pipe or a file. */
int pt_screen_width(FILE *stream);

/* 1,234,567 */
const char *pt_grouped(pt_context *ctx, int64_t number);
/* "1 layer", "2 layers" */
const char *pt_counted(pt_context *ctx, int64_t count, const char *noun);
/* int8[1,3,8] */
const char *pt_signature(pt_context *ctx, pt_type type, pt_shape shape);

#endif
