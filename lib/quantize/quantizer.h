/* What the steps of the quantizer share. quantize.h lists them. */
#ifndef PT_QUANTIZE_QUANTIZER_H
#define PT_QUANTIZE_QUANTIZER_H

#include "quantize/quantize.h"
#include "support/map.h"

/* The bits of weights or activations that stay in float. */
enum { PT_UNQUANTIZED_BITS = 32 };

/* A convolution or dense layer: clamp(sum + bias, low, high), with everything else folded in. */
typedef struct {
  pt_node *node;
  float *weights, *bias; /* the node's own data */
  double low, high;
  int weight_bits; /* 4, 8 or PT_UNQUANTIZED_BITS */
} pt_weighted_layer;

enum { PT_HISTOGRAM_BINS = 1 << 16 };

/* What calibration saw of a float tensor, and what became of it. */
typedef struct {
  /* By the top 16 bits of a float, so that one pass serves any range. */
  float *histogram;
  double low, high;
  double *channel_means, *channel_peaks; /* along the last axis; peaks are magnitudes */
  int bits;                              /* 8, 16 or PT_UNQUANTIZED_BITS */
} pt_activation;

/* An activation's integers: real = (integer - zero) * scale. */
typedef struct {
  double scale;
  int64_t zero;
  int bits;
} pt_encoding;

struct pt_quantizer {
  pt_graph *graph;
  pt_quantize_options options;
  pt_sample_runner runner;
  pt_map layers;      /* from a CONV node to its pt_weighted_layer */
  pt_map activations; /* from a float tensor to its pt_activation */
};

/* prepare.c: one node for each tensor that is to be quantized. */
void pt_prepare_layers(pt_quantizer *q);

/* export/pools.c: whether the node is a 2-D pool in that layout. */
bool pt_is_pool(const pt_node *node, bool channels_last);

/* equalize.c: true if it changed any weights, which outdates the calibration. */
bool pt_equalize_channels(pt_quantizer *q);

/* precision.c: sets the bits of layers and activations, from the options. */
void pt_choose_precisions(pt_quantizer *q);

/* ranges.c */
pt_encoding pt_choose_encoding(const pt_activation *seen, pt_range_method method);
double pt_activation_sqnr(const pt_activation *seen, pt_encoding encoding);

/* weights.c */
typedef struct {
  int8_t *weights; /* as the layer's */
  float *scales;   /* for each filter */
  float *bias;     /* corrected for the mean of the rounding error, if that was asked for */
  double sqnr_db;
} pt_rounded_weights;

/* `input_scale` is 0 for a float input. */
pt_rounded_weights pt_round_weights(const pt_quantizer *q, const pt_weighted_layer *layer,
                                    double input_scale);

/* export/export.c. By a tensor's id: whether the file has it. A softmax's steps, for one, are left
 * out. */
const bool *pt_find_exported(const pt_graph *graph);
pt_bytes pt_export_quantized(const pt_quantizer *q, pt_range_method method);

#endif
