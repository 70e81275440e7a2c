/* Prefixes of names, and words for a shell. */
#ifndef PT_SUPPORT_WORDS_H
#define PT_SUPPORT_WORDS_H

#include "support/context.h"

bool pt_starts_with(const char *text, const char *prefix); /* false for NULL */

/* Quoted for a shell, if need be. */
const char *pt_shell_word(pt_context *ctx, const char *text);

#endif
