#include "support/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One block per request, so that AddressSanitizer sees every overrun. */
typedef struct pt_block {
  struct pt_block *previous, *next;
  size_t size_bytes;
  max_align_t data[];
} pt_block;

typedef struct pt_deferred {
  struct pt_deferred *next;
  void (*release)(void *);
  void *object;
} pt_deferred;

/* Messages are built on the stack, since one of them says that memory has run out. */
enum { MESSAGE_BYTES = 4096 };

void pt_context_init(pt_context *ctx, pt_diagnostic_handler *handler, void *user) {
  *ctx = (pt_context){.handler = handler, .handler_user = user};
}

void pt_context_release(pt_context *ctx) {
  for (; ctx->deferred; ctx->deferred = ctx->deferred->next)
    ctx->deferred->release(ctx->deferred->object);
  while (ctx->blocks) {
    pt_block *next = ctx->blocks->next;
    free(ctx->blocks);
    ctx->blocks = next;
  }
}

bool pt_attempt(pt_context *ctx, void (*work)(void *), void *argument) {
  jmp_buf escape, *outer = ctx->escape;
  if (setjmp(escape)) {
    ctx->escape = outer;
    return false;
  }
  ctx->escape = &escape;
  work(argument);
  ctx->escape = outer;
  return true;
}

void pt_abandon(pt_context *ctx) {
  assert(ctx->escape && "failed outside pt_attempt");
  longjmp(*ctx->escape, 1);
}

static void report(pt_context *ctx, pt_severity severity, const char *format, va_list arguments) {
  char message[MESSAGE_BYTES];
  int used = 0;
  if (severity != PT_NOTE && ctx->origin.op)
    used = snprintf(message, sizeof message, "%.200s '%.400s': ", ctx->origin.op,
                    ctx->origin.name ? ctx->origin.name : "");
  vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
  if (severity == PT_ERROR)
    ctx->error_count++;
  if (ctx->handler)
    ctx->handler(ctx->handler_user, severity, ctx->file, message);
}

#define REPORT(severity)                                                                           \
  va_list arguments;                                                                               \
  va_start(arguments, format);                                                                     \
  report(ctx, severity, format, arguments);                                                        \
  va_end(arguments)

void pt_error(pt_context *ctx, const char *format, ...) { REPORT(PT_ERROR); }
void pt_warning(pt_context *ctx, const char *format, ...) { REPORT(PT_WARNING); }
void pt_note(pt_context *ctx, const char *format, ...) { REPORT(PT_NOTE); }

void pt_fail(pt_context *ctx, const char *format, ...) {
  REPORT(PT_ERROR);
  pt_abandon(ctx);
}

void pt_charge(pt_context *ctx, size_t size_bytes) {
  if (ctx->allowed_bytes && ctx->used_bytes + size_bytes > ctx->allowed_bytes)
    pt_fail(ctx, "the model expands beyond %zu MiB, which is the limit for a file of its size",
            ctx->allowed_bytes >> 20);
  ctx->used_bytes += size_bytes;
}

void *pt_alloc(pt_context *ctx, size_t count, size_t item_bytes) {
  pt_block *block = NULL;
  size_t size_bytes = sizeof *block + count * item_bytes;
  if (item_bytes == 0 || count <= (PTRDIFF_MAX - sizeof *block) / item_bytes) {
    pt_charge(ctx, size_bytes);
    block = calloc(1, size_bytes);
  }
  if (!block)
    pt_fail(ctx, "out of memory: cannot allocate %zu items of %zu bytes", count, item_bytes);
  block->size_bytes = size_bytes;
  block->next = ctx->blocks;
  if (ctx->blocks)
    ctx->blocks->previous = block;
  ctx->blocks = block;
  return block->data;
}

void pt_free(pt_context *ctx, const void *memory) {
  if (!memory)
    return;
  pt_block *block = (void *)((char *)memory - offsetof(pt_block, data));
  if (block->previous)
    block->previous->next = block->next;
  else
    ctx->blocks = block->next;
  if (block->next)
    block->next->previous = block->previous;
  ctx->used_bytes -= block->size_bytes;
  free(block);
}

void pt_defer(pt_context *ctx, void (*release)(void *), void *object) {
  pt_deferred *deferred = PT_NEW(ctx, pt_deferred);
  *deferred = (pt_deferred){.next = ctx->deferred, .release = release, .object = object};
  ctx->deferred = deferred;
}

void *pt_copy(pt_context *ctx, const void *memory, size_t size_bytes) {
  void *copy = pt_alloc(ctx, size_bytes, 1);
  return size_bytes ? memcpy(copy, memory, size_bytes) : copy;
}

char *pt_format(pt_context *ctx, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t size_bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *text = pt_alloc(ctx, size_bytes, 1);
  va_start(arguments, format);
  vsnprintf(text, size_bytes, format, arguments);
  va_end(arguments);
  return text;
}
