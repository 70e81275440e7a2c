/* Post-training quantization: from a float ONNX model and samples to the same model with
 * quantizers. docs/internals/quantizer.md tells how. The steps, in order:
 *
 *   onnx/         reads the user's nodes and tensors; convert/ makes them of a TFLite model
 *   layers.c      finds the weights, and the layers that multiply by them
 *   traits.c      finds masks, decisions and what else must not be rounded; curves.c the norms
 *   placement.c   chooses the tensors that get a quantizer
 *   observe.c     gathers their statistics from the float model
 *   balance.c     evens out the channels that a layer reads
 *   groups.c      finds the tensors that share a scale; ranges.c chooses it
 *   precision.c   gives the layers that the options name more bits, or fewer
 *   weights.c     rounds the weights
 *   widen.c       finds the tensors that need more bits
 *   flash.c       finds the weights that can do with 4 bits; compensate.c rounds those with care
 *   write/        writes the file
 *   judge.c       compares its outputs with the float model's, in the parts that parts.c finds
 *   losses.c      tells which layers lose most
 *
 * Nothing here runs a model: the caller's pt_sample_runner does. */
#ifndef PT_QUANTIZE_QUANTIZE_H
#define PT_QUANTIZE_QUANTIZE_H

#include "import/import.h"

/* How an activation's range follows from its histogram. */
typedef enum {
  PT_RANGES_BEST, /* whichever of the others gives the highest SQNR at the outputs */
  PT_RANGES_MINMAX,
  PT_RANGES_PERCENTILE,
  PT_RANGES_MSE
} pt_range_method;

typedef struct {
  pt_range_method ranges;
  bool no_equalization, no_bias_correction, no_widening;
  pt_text_list int16_layers, int4_layers, float_layers; /* names, in which * is a wildcard */
  int64_t flash_bytes;                                  /* a bound; negative: none */
} pt_quantize_options;

typedef struct pt_quantizer pt_quantizer;

/* `file` is an ONNX or TFLite model that is known to import with those options. */
pt_quantizer *pt_quantizer_create(pt_context *ctx, pt_model_file file,
                                  const pt_import_options *import, pt_quantize_options options);

/* A name in the options that matches no layer, or NULL. */
const char *pt_find_unknown_layer(const pt_quantizer *q);

/* A handler for the imports after the first: it gives only errors to that of `context`. */
pt_diagnostic_handler pt_pass_errors_on;

/* Runs of one file. A trial goes through the samples 0, stride, 2 * stride and so on. */
typedef struct {
  const char *subject; /* for the line of progress */
  int sample_count, stride;
  /* For each trial, the value of the file's last input, which the samples lack. With none, there is
   * one trial. */
  pt_array_list settings;
  /* The outputs leave out the states that the file records, and last only for the call. */
  void (*take)(void *user, int trial, int sample, pt_array_list outputs);
  void *user;
} pt_trials;

typedef struct {
  int sample_count;
  /* Compiles the file, in place of the one before. It has no use for the bytes afterwards. */
  void (*load)(void *user, pt_bytes file, const char *subject);
  void (*run)(void *user, pt_trials trials);
  /* The code and constants that the file makes for the user's target. It unloads the one before. */
  int64_t (*flash_bytes)(void *user, pt_bytes file);
  void *user;
} pt_sample_runner;

/* What rounding costs one layer, taken alone. What is not rounded has an infinite SQNR. */
typedef struct {
  pt_origin origin;
  const pt_tensor *output;
  int64_t macs;
  int position;                  /* in the model */
  int output_bits, weights_bits; /* 32: float; 0: it has none */
  double output_sqnr_db, weights_sqnr_db;
} pt_layer_loss;

typedef PT_LIST(pt_layer_loss) pt_layer_loss_list;

/* An output, or a part of one, against the float model's. */
typedef struct {
  const char *output;
  const char *part; /* NULL: all of it */
  double sqnr_db;
} pt_output_score;

typedef PT_LIST(pt_output_score) pt_output_scores;

typedef struct {
  pt_bytes file;
  pt_range_method ranges;               /* never PT_RANGES_BEST */
  double sqnr_db;                       /* of all outputs together, on the samples */
  pt_output_scores scores;              /* the worst first */
  pt_layer_loss_list losses;            /* likewise */
  int tensor_count, wide_tensor_count;  /* those that are rounded; of them, to 16 bits */
  int weights_count, low_weights_count; /* likewise, to 4 bits */
  int64_t flash_bytes;                  /* only if the options bound it */
} pt_quantized_model;

pt_quantized_model pt_quantize_model(pt_quantizer *q, pt_sample_runner runner);

#endif
