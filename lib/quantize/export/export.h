/* Writes the graph as a QDQ ONNX file. Each stored float tensor goes through QuantizeLinear, and
 * each use of one, or of weights, through DequantizeLinear:
 *
 *   int8 input ---- Dequantize --+
 *   int8 weights -- Dequantize --+-- Conv -- Relu -- Quantize -- int8 output
 *
 * The graph has no operators left, only rules, so they are found again. export.c writes
 * convolutions, dense layers, softmax and normalization; rules.c any other rule, with loads.c and
 * pools.c; values.c changes layouts and shapes on the way; writer.c makes the messages. */
#ifndef PT_QUANTIZE_EXPORT_EXPORT_H
#define PT_QUANTIZE_EXPORT_EXPORT_H

#include "quantize/export/writer.h"
#include "quantize/quantizer.h"

/* A tensor in the file. Elements are moved as integers, and dequantized just before their use. */
typedef struct {
  const char *name;
  pt_shape shape;
  bool channels_first;  /* the graph's tensor has rank 4, and this one has its last axis second */
  pt_encoding encoding; /* 0 bits: not quantized */
  const char *scale, *zero;
} pt_exported;

typedef struct {
  const pt_quantizer *quantizer;
  pt_range_method method;
  pt_writer writer;
  pt_map tensors; /* to their pt_exported */
} pt_exporter;

/* values.c */
pt_exported pt_exported_of(pt_exporter *exporter, pt_tensor *tensor);
pt_exported pt_export_reshape(pt_exporter *exporter, pt_exported value, pt_shape shape);
pt_exported pt_export_transpose(pt_exporter *exporter, pt_exported value, const int64_t *order);
pt_exported pt_export_layout(pt_exporter *exporter, pt_exported value, bool channels_first);
const char *pt_export_real(pt_exporter *exporter, pt_exported value);
/* The axis of the graph's tensor that is axis `i` in the file. */
int pt_graph_axis(bool channels_first, int i);

/* rules.c: a COMPUTE node's result. It is quantized only if it merely moves such elements. */
pt_exported pt_export_compute(pt_exporter *exporter, const pt_node *node);

/* loads.c. The axes of a value in the file, each with its variable; a constant for one index. */
typedef pt_index pt_axis_list;
int64_t pt_extent_of(const pt_expr *variable);
pt_shape pt_shape_along(pt_axis_list space, uint32_t variables); /* 1 for the other variables */
/* False if slicing, reshaping and transposing cannot make `value` the load's. */
bool pt_export_plain_load(pt_exporter *exporter, pt_exported *value, const pt_expr *load,
                          pt_axis_list space);
pt_expr *pt_exported_position(pt_exported value, const pt_expr *load);

/* pools.c. NULL unless the reduction is a pool that is channels-first in the file, which
 * `transposes` the graph's channels-last tensors or not. A sum gives the mean of `*taps` elements.
 */
const char *pt_export_pool(pt_exporter *exporter, pt_expr *reduction, pt_shape shape,
                           bool transposes, int64_t *taps);

#endif
