/* A compilation's memory, diagnostics and way out.
 *
 * Everything that pt_alloc returns, and everything given to pt_defer, belongs to the context and is
 * released with it. That is what lets pt_fail leave from any depth: code that reads a model checks
 * what it needs, fails with a message, and has nothing to clean up. */
#ifndef PT_SUPPORT_CONTEXT_H
#define PT_SUPPORT_CONTEXT_H

#include <assert.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define PT_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef enum { PT_NOTE, PT_WARNING, PT_ERROR } pt_severity;

/* `file` is NULL when the message concerns no file. */
typedef void pt_diagnostic_handler(void *user, pt_severity severity, const char *file,
                                   const char *message);

/* The node of the user's model that some work stems from: Conv 'stem'. Names need not be unique, so
 * two origins are the same operator only if they have the same pointers. */
typedef struct {
  const char *op, *name;
  int rank; /* see graph/origin.h */
} pt_origin;

typedef struct pt_context {
  const char *file; /* named by every diagnostic */
  pt_origin origin; /* named by errors and warnings, and recorded in new nodes */
  int error_count;

  pt_diagnostic_handler *handler;
  void *handler_user;
  struct pt_block *blocks;
  struct pt_deferred *deferred;
  struct pt_mapping *mappings;
  struct pt_read_files *read_files;
  size_t touched_bytes;             /* of mappings, since their pages were last given back */
  size_t used_bytes, allowed_bytes; /* see pt_charge; 0 allows any amount */
  jmp_buf *escape;
} pt_context;

void pt_context_init(pt_context *ctx, pt_diagnostic_handler *handler, void *user);
void pt_context_release(pt_context *ctx);

/* Calls `work`; false if it was abandoned. Attempts nest, and whatever allocates or may fail must
 * run inside one. */
bool pt_attempt(pt_context *ctx, void (*work)(void *), void *argument);

/* Leaves the innermost attempt. The cause has been reported already. */
_Noreturn void pt_abandon(pt_context *ctx);

/* pt_error, then pt_abandon. */
_Noreturn void pt_fail(pt_context *ctx, const char *format, ...) PT_PRINTF(2);

void pt_error(pt_context *ctx, const char *format, ...) PT_PRINTF(2);
void pt_warning(pt_context *ctx, const char *format, ...) PT_PRINTF(2);
void pt_note(pt_context *ctx, const char *format, ...) PT_PRINTF(2);

/* Counts bytes against the allowance, and fails beyond it. Allocating does this by itself. */
void pt_charge(pt_context *ctx, size_t size_bytes);

/* Zeroed memory, never NULL. */
void *pt_alloc(pt_context *ctx, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
#define PT_NEW(ctx, type) ((type *)pt_alloc(ctx, 1, sizeof(type)))
#define PT_NEW_ARRAY(ctx, type, count) ((type *)pt_alloc(ctx, (size_t)(count), sizeof(type)))

/* Gives a block back early, where it is large or short-lived. NULL is allowed. */
void pt_free(pt_context *ctx, const void *memory);

/* Calls release(object) when the context ends; the last one deferred runs first. */
void pt_defer(pt_context *ctx, void (*release)(void *), void *object);

void *pt_copy(pt_context *ctx, const void *memory, size_t size_bytes);
char *pt_format(pt_context *ctx, const char *format, ...) PT_PRINTF(2);

#endif
