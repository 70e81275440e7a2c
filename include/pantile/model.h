/* What firmware sees of every compiled model. Each generated header carries a copy of this text.
 * A structure with `struct_bytes` may grow at its end; the others never change. */
#ifndef PANTILE_MODEL_H
#define PANTILE_MODEL_H

#include <stdint.h>

/* Memory given to a model starts at a multiple of this. */
#define PANTILE_ALIGNMENT 16
#define PANTILE_ALIGNED __attribute__((aligned(PANTILE_ALIGNMENT)))

typedef int32_t pantile_status;
#define PANTILE_OK 0
#define PANTILE_ERROR_CONTEXT 1    /* no context, or one without a field that the model needs */
#define PANTILE_ERROR_SHORT 2      /* a region is missing or too small */
#define PANTILE_ERROR_MISALIGNED 3 /* a region does not start at a multiple of the alignment */
#define PANTILE_ERROR_IMAGE 4      /* this build's weights cannot be read from external flash */
#define PANTILE_ERROR_POSITION 5   /* the run was to write outside a cache; no output is valid */
#define PANTILE_ERROR_PROCESSOR 6  /* the model cannot use vector registers of this length */

/* NAME_self_test gives the number of the first layer that differs, or one of these. */
#define PANTILE_SELF_TEST_PASSED (-1)
#define PANTILE_SELF_TEST_NOT_RUN (-2) /* `run` would refuse the context */

typedef struct pantile_region {
  void *base;
  uint32_t bytes;
} pantile_region;

/* Memory that only the port can reach. */
typedef struct pantile_external_region {
  uintptr_t address;
  uint32_t bytes;
} pantile_external_region;

/* An input or output of a model compiled with --io external. An input may start anywhere, and its
 * rows may lie `row_stride` bytes apart (0: dense). An output is dense and aligned to 4 bytes. */
typedef struct pantile_buffer {
  void *base;
  uint32_t bytes, row_stride;
} pantile_buffer;

/* What a model compiled with --profile tells its observer, on core 0. The time from one event to
 * the next belongs to the first one's layer. */
#define PANTILE_EVENT_WORK 0 /* the layer starts, or goes on */
#define PANTILE_EVENT_WAIT 1 /* it waits for copies */
#define PANTILE_EVENT_DONE 2 /* it is complete */

/* With PANTILE_EVENT_DONE, `output` is the layer's output if that exists whole, and may be
 * changed. Otherwise it is null. */
typedef void pantile_observer(void *user, uint32_t event, uint32_t layer, void *output,
                              uint32_t output_bytes);

typedef struct pantile_context {
  uint32_t struct_bytes;
  pantile_region arena; /* inputs, outputs and everything between; several models may share it */
  pantile_region l1;    /* holds nothing between runs */
  pantile_region state; /* of a recurrent model; lasts between runs */
  void *port;           /* handed to the port's functions */
  pantile_external_region external_ram;   /* holds nothing between runs */
  pantile_external_region image;          /* the weights that `compile` wrote for external flash */
  const pantile_buffer *inputs, *outputs; /* with --io external, one for each */
  pantile_observer *observer;             /* may be null */
  void *observer_user;
} pantile_context;

/* An initializer for a context whose arena is the given array. */
#define PANTILE_CONTEXT(array)                                                                     \
  {sizeof(pantile_context), {(array), sizeof(array)}, {0, 0}, {0, 0}, 0, {0, 0}, {0, 0}, 0, 0, 0, 0}

/* Element types, numbered as in ONNX. Bool and the 4-bit types take a byte an element. */
#define PANTILE_FLOAT32 1
#define PANTILE_UINT8 2
#define PANTILE_INT8 3
#define PANTILE_UINT16 4
#define PANTILE_INT16 5
#define PANTILE_INT32 6
#define PANTILE_INT64 7
#define PANTILE_BOOL 9
#define PANTILE_FLOAT16 10
#define PANTILE_FLOAT64 11
#define PANTILE_UINT32 12
#define PANTILE_UINT64 13
#define PANTILE_BFLOAT16 16
#define PANTILE_UINT4 21
#define PANTILE_INT4 22

#define PANTILE_LAYOUT_UNKNOWN 0
#define PANTILE_LAYOUT_CHANNELS_FIRST 1
#define PANTILE_LAYOUT_CHANNELS_LAST 2

/* An input or output: dense and row-major. */
typedef struct pantile_tensor {
  uint32_t struct_bytes;
  const char *name;
  uint32_t type, layout;
  uint32_t rank;
  const uint32_t *shape;
  uint32_t bytes;
  uint32_t arena_offset;
  float scale; /* real = (stored - zero_point) * scale; 0 if not quantized by one scale */
  int32_t zero_point;
  uint32_t row_bytes;       /* of the rows that a pantile_buffer's stride separates */
  uint32_t in_external_ram; /* 1: too large for the chip, so `arena_offset` is one in there */
} pantile_tensor;

/* NAME_model, for code that handles any model. */
typedef struct pantile_model {
  uint32_t struct_bytes;
  const char *name;
  uint32_t arena_bytes, l1_bytes, state_bytes;
  uint32_t input_count, output_count;
  const pantile_tensor *const *inputs;
  const pantile_tensor *const *outputs;
  pantile_status (*run)(const pantile_context *context);
  pantile_status (*reset)(const pantile_context *context);
  uint32_t external_ram_bytes, image_bytes;
  uint32_t external_io; /* 1: inputs and outputs are the caller's buffers */
  uint32_t layer_count;
} pantile_model;

#endif
