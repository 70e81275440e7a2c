#include "workbench/files/make_rule.h"

#include "support/stream.h"

#include <string.h>

/* A backslash escapes a separator, and those that already stand before one are doubled. */
static void print_path(pt_context *ctx, const char *path, FILE *out) {
  if (strchr(path, '\n'))
    pt_fail(ctx, "a dependency file cannot name '%s', which holds a line break", path);
  int backslashes = 0;
  for (; *path; path++) {
    if (strchr(" \t#:", *path))
      for (int i = 0; i <= backslashes; i++)
        fputc('\\', out);
    if (*path == '$')
      fputc('$', out);
    fputc(*path, out);
    backslashes = *path == '\\' ? backslashes + 1 : 0;
  }
}

pt_bytes pt_make_rule(pt_context *ctx, const char *target) {
  pt_path_list inputs = pt_files_read(ctx);
  pt_stream *stream = pt_stream_create(ctx);
  print_path(ctx, target, stream->file);
  for (int i = 0; i < inputs.count; i++) {
    fputs(i == 0 ? ": " : " \\\n  ", stream->file);
    print_path(ctx, inputs.items[i], stream->file);
  }
  fputc('\n', stream->file);
  return pt_stream_bytes(stream);
}
