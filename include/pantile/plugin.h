/* Compiles a model into this translation unit, with clang -fpass-plugin=libPantilePlugin.so.
 *
 *   PANTILE_MODEL(kws, "kws.onnx");                    a path from this file's folder
 *   PANTILE_MODEL(kws, "kws.onnx", "--target gap8");   with options, as libpantile takes them
 *
 *   pantile_context context = kws_context();
 *   read_features(kws_input_0(&context));
 *   if (kws_run(&context) == PANTILE_OK) act_on(kws_output_0(&context));
 *
 * The plugin runs after parsing, so sizes are constants to read, not constant expressions. */
#ifndef PANTILE_PLUGIN_H
#define PANTILE_PLUGIN_H

#include <pantile/model.h>

/* At file scope, once in a program. */
#define PANTILE_MODEL(name, ...)                                                                   \
  PANTILE_DECLARE_MODEL(name);                                                                     \
  PANTILE_EXTERN_ uint8_t name##_arena[], name##_state[];                                          \
  /* With an arena and a state that the plugin defines, if this is used. */                        \
  __attribute__((unused)) static inline pantile_context name##_context(void) {                     \
    uint8_t none[1];                                                                               \
    pantile_context context = PANTILE_CONTEXT(none);                                               \
    context.arena.base = name##_arena;                                                             \
    context.arena.bytes = name##_arena_bytes;                                                      \
    context.state.base = name##_state;                                                             \
    context.state.bytes = name##_state_bytes;                                                      \
    return context;                                                                                \
  }                                                                                                \
  PANTILE_REQUEST_(name, __LINE__, pantile_plugin_compile,                                         \
                   PANTILE_TWO_(__VA_ARGS__, "", "") PANTILE_ROPI_ PANTILE_RWPI_)

/* What other files may use. Inputs and outputs past the eighth are found through NAME_model. */
#define PANTILE_DECLARE_MODEL(name)                                                                \
  PANTILE_EXTERN_ pantile_status name##_run(const pantile_context *context);                       \
  PANTILE_EXTERN_ pantile_status name##_reset(const pantile_context *context);                     \
  PANTILE_TERMINALS_(name##_input_);                                                               \
  PANTILE_TERMINALS_(name##_output_);                                                              \
  PANTILE_EXTERN_ const pantile_model name##_model;                                                \
  PANTILE_EXTERN_ const uint32_t name##_arena_bytes, name##_l1_bytes, name##_state_bytes

/* At file scope, in the model's file: the build fails if the array is too small. */
#define PANTILE_CHECK_ARENA(name, array) PANTILE_CHECK_(name, "arena_bytes", array)
#define PANTILE_CHECK_L1(name, array) PANTILE_CHECK_(name, "l1_bytes", array)
#define PANTILE_CHECK_STATE(name, array) PANTILE_CHECK_(name, "state_bytes", array)

/* The rest is private. A request is a function that only calls a marker; the plugin reads the
 * call's arguments and the function's processor, and deletes it. */
#ifdef __cplusplus
#define PANTILE_EXTERN_ extern "C"
#else
#define PANTILE_EXTERN_ extern
#endif

/* These two leave no trace in the module, so they are added to the options. */
#ifdef __ARM_ROPI
#define PANTILE_ROPI_ " -fropi"
#else
#define PANTILE_ROPI_
#endif
#ifdef __ARM_RWPI
#define PANTILE_RWPI_ " -frwpi"
#else
#define PANTILE_RWPI_
#endif

#define PANTILE_TWO_(first, second, ...) first, second
#define PANTILE_CHECK_(name, figure, array)                                                        \
  PANTILE_REQUEST_(name, __LINE__, pantile_plugin_check, figure, (uint32_t)sizeof(array))
#define PANTILE_REQUEST_(name, line, ...) PANTILE_REQUEST_AT_(name, line, __VA_ARGS__)
#define PANTILE_REQUEST_AT_(name, line, marker, ...)                                               \
  PANTILE_EXTERN_ void marker##_##name##_##line(void);                                             \
  void marker##_##name##_##line(void) { marker(__FILE__, line, #name, __VA_ARGS__); }              \
  struct pantile_semicolon_
#define PANTILE_TERMINALS_(prefix)                                                                 \
  PANTILE_EXTERN_ pantile_terminal_ prefix##0, prefix##1, prefix##2, prefix##3, prefix##4,         \
      prefix##5, prefix##6, prefix##7
#define PANTILE_MARKER_                                                                            \
  PANTILE_EXTERN_                                                                                  \
  __attribute__((nothrow, error("PANTILE_MODEL needs clang -fpass-plugin=libPantilePlugin.so")))

typedef void *pantile_terminal_(const pantile_context *context);
PANTILE_MARKER_ void pantile_plugin_compile(const char *file, uint32_t line, const char *name,
                                            const char *path, const char *options);
PANTILE_MARKER_ void pantile_plugin_check(const char *file, uint32_t line, const char *name,
                                          const char *figure, uint32_t size_bytes);

#endif
