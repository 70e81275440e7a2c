#include "support/held.h"

#include <string.h>

/* In the stream, each is followed by its message and a zero. */
typedef struct {
  pt_severity severity;
  const char *file;
} heading;

/* It must not allocate from the context: the message may be that memory has run out. */
static void hold(void *stream, pt_severity severity, const char *file, const char *message) {
  FILE *out = ((pt_stream *)stream)->file;
  fwrite(&(heading){.severity = severity, .file = file}, sizeof(heading), 1, out);
  fwrite(message, strlen(message) + 1, 1, out);
}

pt_held_attempt pt_attempt_quietly(pt_context *ctx, void (*work)(void *), void *argument) {
  pt_held_attempt attempt = {.diagnostics = pt_stream_create(ctx)};
  const pt_context before = *ctx;
  ctx->handler = hold;
  ctx->handler_user = attempt.diagnostics;
  attempt.succeeded = pt_attempt(ctx, work, argument);
  ctx->handler = before.handler;
  ctx->handler_user = before.handler_user;
  ctx->error_count = before.error_count;
  ctx->origin = before.origin;
  return attempt;
}

void pt_accept_attempt(pt_held_attempt attempt) {
  pt_context *ctx = attempt.diagnostics->ctx;
  pt_bytes held = pt_stream_bytes(attempt.diagnostics);
  for (size_t at = 0; at < held.size;) {
    heading head;
    memcpy(&head, held.data + at, sizeof head);
    const char *message = (const char *)held.data + at + sizeof head;
    at += sizeof head + strlen(message) + 1;
    ctx->error_count += head.severity == PT_ERROR ? 1 : 0;
    if (ctx->handler)
      ctx->handler(ctx->handler_user, head.severity, head.file, message);
  }
  if (!attempt.succeeded)
    pt_abandon(ctx);
}
