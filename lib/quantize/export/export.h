/* What the parts of the exporter share. */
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
  const pt_quantizer *q;
  pt_range_method method;
  pt_writer writer;
  pt_map tensors; /* to their pt_exported */
} pt_exporter;

/* values.c */
pt_exported pt_exported_of(pt_exporter *x, pt_tensor *tensor);
pt_exported pt_export_reshape(pt_exporter *x, pt_exported value, pt_shape shape);
pt_exported pt_export_transpose(pt_exporter *x, pt_exported value, const int64_t *order);
pt_exported pt_export_layout(pt_exporter *x, pt_exported value, bool channels_first);
const char *pt_export_real(pt_exporter *x, pt_exported value);
/* The axis of the graph's tensor that is axis `i` in the file. */
int pt_graph_axis(bool channels_first, int i);

/* rules.c: a COMPUTE node's result. It is quantized only if it merely moves such elements. */
pt_exported pt_export_compute(pt_exporter *x, const pt_node *node);

/* loads.c. The axes of a value in the file, each with its variable; a constant for one index. */
typedef pt_index pt_axis_list;
int64_t pt_extent_of(const pt_expr *variable);
pt_shape pt_shape_along(pt_axis_list space, uint32_t variables); /* 1 for the other variables */
/* False if slicing, reshaping and transposing cannot make `value` the load's. */
bool pt_export_plain_load(pt_exporter *x, pt_exported *value, const pt_expr *load,
                          pt_axis_list space);
pt_expr *pt_exported_position(pt_exported value, const pt_expr *load);

/* pools.c. NULL unless the reduction is a pool that is channels-first in the file, which
 * `transposes` the graph's channels-last tensors or not. A sum gives the mean of `*taps` elements.
 */
const char *pt_export_pool(pt_exporter *x, pt_expr *reduction, pt_shape shape, bool transposes,
                           int64_t *taps);

#endif
