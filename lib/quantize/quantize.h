/* Post-training quantization: from a float graph and samples to a QDQ ONNX file.
 *
 *   1. prepare.c    folds each convolution's scales and offsets into its weights and bias, and
 *                   leaves one node for each tensor that is to be quantized.
 *   2. observe.c    gathers each float tensor's histogram while the graph runs on the samples.
 *   3. equalize.c   evens out the ranges of a tensor's channels; then step 2 is repeated.
 *   4. precision.c  gives the layers that the options name more bits, or fewer.
 *   5. export/      writes the file, with the activations' scales and zero points from ranges.c
 *                   and the rounded weights from weights.c.
 *
 * Step 5 is done for each method of choosing ranges, and the file whose outputs come closest to
 * the float model's is kept. Nothing here runs a model: the caller's pt_sample_runner does. */
#ifndef PT_QUANTIZE_QUANTIZE_H
#define PT_QUANTIZE_QUANTIZE_H

#include "graph/graph.h"
#include "support/file.h"

/* How an activation's range follows from its histogram. */
typedef enum {
  PT_RANGES_BEST, /* whichever of the others gives the highest SQNR at the outputs */
  PT_RANGES_MINMAX,
  PT_RANGES_PERCENTILE,
  PT_RANGES_MSE
} pt_range_method;

typedef struct {
  pt_range_method ranges;
  bool no_equalization, no_bias_correction;
  pt_text_list int16_layers, int4_layers, float_layers; /* names, in which * is a wildcard */
} pt_quantize_options;

typedef struct pt_quantizer pt_quantizer;

/* Rewrites a graph, as it was imported, into the one that calibration must run: no pass may change
 * it after this. */
pt_quantizer *pt_quantizer_create(pt_graph *graph, pt_quantize_options options);

/* A name in the options that matches no layer, or NULL. */
const char *pt_find_unknown_layer(const pt_quantizer *q);

typedef struct {
  int sample_count;
  /* Runs the graph on each sample, and gives each input and each node's output to pt_observe. */
  void (*calibrate)(void *user, pt_quantizer *q);
  /* Runs a quantized file on the samples: its outputs' SQNR against the graph's, in dB. */
  double (*measure_sqnr)(void *user, pt_bytes file);
  void *user;
} pt_sample_runner;

/* `data` need not be aligned. `sample` is for messages. */
void pt_observe(pt_quantizer *q, const pt_tensor *tensor, const void *data, int sample);

/* What rounding costs one layer, taken alone. What is not rounded has an infinite SQNR. */
typedef struct {
  const pt_node *node;
  int position; /* in the graph */
  double output_sqnr_db, weights_sqnr_db;
} pt_layer_loss;

typedef PT_LIST(pt_layer_loss) pt_layer_loss_list;

typedef struct {
  pt_bytes file;
  pt_range_method ranges;    /* never PT_RANGES_BEST */
  double sqnr_db;            /* of the outputs, on the samples */
  pt_layer_loss_list losses; /* the worst first */
} pt_quantized_model;

pt_quantized_model pt_quantize_model(pt_quantizer *q, pt_sample_runner runner);

#endif
