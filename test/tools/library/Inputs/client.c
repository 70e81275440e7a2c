/* client MODEL OBJECT: uses libpantile from two threads, and compares with the driver's object. */
#include <pantile/compiler.h>

#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const options[] = {"--target", "cortex-m55", "--name", "digits", NULL};

typedef struct {
  char data[1 << 20];
  size_t size;
} file;

static file model, object;

static void read_file(const char *path, file *content) {
  FILE *in = fopen(path, "rb");
  if (!in)
    exit(EXIT_FAILURE);
  content->size = fread(content->data, 1, sizeof content->data, in);
  fclose(in);
}

static void print(void *label, int32_t severity, const char *path, const char *message) {
  if (severity == PANTILE_SEVERITY_ERROR)
    printf("%s: %s: %s\n", (const char *)label, path ? "file" : "no file", message);
}

/* From the path if there is one, else from memory. Null unless every object is the driver's. */
static void *compile_repeatedly(void *path) {
  int equal = 0;
  for (int round = 0; round < 3; round++) {
    pantile_compilation *c =
        path ? pantile_compile_file(path, options, NULL, NULL)
             : pantile_compile_memory(model.data, model.size, options, NULL, NULL);
    size_t size = 0;
    const void *bytes = c ? pantile_emit(c, "obj", &size) : NULL;
    equal += bytes && size == object.size && memcmp(bytes, object.data, size) == 0;
    pantile_release(c);
  }
  return equal == 3 ? &object : NULL;
}

static void print_note(void *user, int32_t severity, const char *path, const char *message) {
  (void)user;
  (void)path;
  if (severity == PANTILE_SEVERITY_NOTE)
    printf("note: %s", message);
}

static void print_half(void *user, int32_t severity, const char *path, const char *message) {
  (void)user, (void)severity, (void)path, (void)message;
  printf("the handler has %.1f\n", 0.5);
}

static void compile_with_decimal_commas(const char *path) {
  const char *const scaled[] = {"--input-type", "uint8:0.5", "-O0", NULL};
  setlocale(LC_NUMERIC, "commas");
  pantile_compilation *c = pantile_compile_file(path, scaled, print_half, NULL);
  const char *header = pantile_emit(c, "header", NULL);
  printf("%.28s\n", header ? strstr(header, "INPUT_0_SCALE") : "no header");
  pantile_figure(c, NULL);
  pantile_release(c);
  printf("the caller has %.1f\n", 0.5);
  setlocale(LC_NUMERIC, "C");
}

int main(int count, char **arguments) {
  if (count != 3)
    return EXIT_FAILURE;
  read_file(arguments[1], &model);
  read_file(arguments[2], &object);
  pthread_t thread;
  void *from_memory;
  pthread_create(&thread, NULL, compile_repeatedly, NULL);
  void *from_file = compile_repeatedly(arguments[1]);
  pthread_join(thread, &from_memory);
  printf("objects %s\n", from_file && from_memory ? "agree" : "differ");

  pantile_compilation *c = pantile_compile_file(arguments[1], options, print, "good");
  size_t size;
  const char *header = pantile_emit(c, "header", &size);
  printf("macs %" PRId64 "\n%.*s\n", pantile_figure(c, "macs"), (int)strcspn(header, "\n"), header);
  printf("%s\n", pantile_emit(c, "poem", &size) ? "a poem" : "no poem");
  printf("image of %zu bytes\n", pantile_emit(c, "image", &size) ? size : SIZE_MAX);
  pantile_release(c);

  printf("%s\n", pantile_emit(NULL, "obj", &size) || pantile_figure(NULL, "macs") >= 0 ? "something"
                                                                                       : "nothing");
  compile_with_decimal_commas(arguments[1]);

  const char *const printing[] = {"--print-after", "fuse", "-O0", NULL};
  pantile_release(pantile_compile_file(arguments[1], printing, print_note, NULL));

  const char *const wrong[] = {"--target", "z80", NULL};
  return pantile_compile_memory(model.data, model.size / 2, NULL, print, "cut") ||
         pantile_compile_file(arguments[1], wrong, print, "option") ||
         pantile_compile_file("missing.onnx", NULL, print, "missing");
}
