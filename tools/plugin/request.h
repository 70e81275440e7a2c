/* What the macros of <pantile/plugin.h> leave in a module. */
#ifndef PT_PLUGIN_REQUEST_H
#define PT_PLUGIN_REQUEST_H

#include <llvm-c/Core.h>
#include <stdbool.h>

typedef struct {
  LLVMModuleRef module;
  LLVMValueRef function; /* that holds the marker's call */
  const char *file, *name;
  unsigned line;
  const char *subject; /* the model's path, or the figure to check */
  const char *options;
  unsigned long long size_bytes;
} pt_request;

/* The first request that calls this marker; false if none is left. Its texts are the module's. */
bool pt_next_request(LLVMModuleRef module, const char *marker, pt_request *request);
void pt_delete_request(const pt_request *request);

/* Names the request's place in the source. */
void pt_request_report(const pt_request *request, bool is_error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For pantile_compile_file: the processor that the source is compiled for, then the request's own
 * options. NULL after an error. Free with pt_free_words. */
char **pt_request_words(const pt_request *request);
void pt_free_words(char **words);

#endif
