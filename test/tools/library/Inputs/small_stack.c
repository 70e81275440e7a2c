/* small_stack MODEL...: every function of libpantile, from a thread with a small stack. */
#include <pantile/compiler.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { STACK_BYTES = 128 << 10 };

static _Thread_local const char *thread_name = "another thread";

static void print(void *user, int32_t severity, const char *path, const char *message) {
  (void)user, (void)path;
  if (severity == PANTILE_SEVERITY_ERROR)
    printf("on %s: %s\n", thread_name, message);
}

static void *compile_each(void *argument) {
  static const char *const options[] = {"--target", "cortex-m4", NULL};
  static const char *const forms[] = {"graph", "plan", "obj", "header", "image", "bc"};
  thread_name = "the caller's thread";
  for (char **path = argument; *path; path++) {
    pantile_compilation *c = pantile_compile_file(*path, options, print, NULL);
    int emitted = 0;
    for (size_t i = 0; i < sizeof forms / sizeof forms[0]; i++)
      emitted += pantile_emit(c, forms[i], NULL) != NULL;
    printf("%s: %d forms, %s\n", *path, emitted,
           pantile_figure(c, "code_bytes") > 0 ? "code" : "no code");
    pantile_release(c);
  }
  return NULL;
}

int main(int count, char **arguments) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  if (count < 2 || pthread_attr_setstacksize(&attributes, STACK_BYTES) != 0 ||
      pthread_create(&thread, &attributes, compile_each, arguments + 1) != 0)
    return EXIT_FAILURE;
  return pthread_join(thread, NULL);
}
