/* The constants of an audio front end: window functions and mel filters. Their coefficients are
 * those of the operators' definitions. */
#include "import/onnx/operator.h"

#include "ops/activation.h"

#include <math.h>

enum { HANN, HAMMING, BLACKMAN };

static void import_window(pt_onnx_node *node) {
  static const double series[][3] = {{0.5, 0.5, 0}, {25.0 / 46, 21.0 / 46, 0}, {0.42, 0.5, 0.08}};
  const double *usual = node->variant == HAMMING && !pt_onnx_is_before(node, 29)
                            ? (const double[]){0.54, 0.46, 0}
                            : series[node->variant];
  pt_shape shape = PT_SHAPE(pt_onnx_constant_int(node, 0));
  pt_expr *position = pt_cast(PT_F64, pt_axes(node->graph, shape).at[0]);
  int64_t period = pt_onnx_int(node, "periodic", 1) ? shape.dims[0] : shape.dims[0] - 1;
  pt_expr *angle = pt_scale(position, 2 * M_PI / (double)period);
  pt_expr *value =
      pt_add(pt_scale(pt_unary(PT_OP_COS, angle), -pt_onnx_float(node, "beta", usual[1])),
             pt_scale(pt_unary(PT_OP_COS, pt_scale(angle, 2)), usual[2]));
  pt_onnx_output(node, 0,
                 pt_compute(pt_onnx_type(node, "output_datatype", PT_F32), shape,
                            pt_offset(value, pt_onnx_float(node, "alpha", usual[0]))));
}

enum { BAND_COUNT, DFT_LENGTH, SAMPLE_RATE, LOWEST_HERTZ, HIGHEST_HERTZ, MEL_INPUT_COUNT };

/* Mels are in proportion to log(1 + hertz / knee). */
static const double knee_hertz = 700;

/* The spectrum's bin at one of the edges, which lie evenly on the mel scale. */
static pt_expr *mel_edge(const pt_onnx_node *node, pt_expr *edge) {
  double low = log1p(pt_onnx_constant_real(node, LOWEST_HERTZ) / knee_hertz);
  double high = log1p(pt_onnx_constant_real(node, HIGHEST_HERTZ) / knee_hertz);
  pt_expr *mel = pt_offset(
      pt_scale(pt_cast(PT_F64, edge), (high - low) / (pt_onnx_constant_real(node, BAND_COUNT) + 2)),
      low);
  double bins_per_hertz =
      (pt_onnx_constant_real(node, DFT_LENGTH) + 1) / pt_onnx_constant_real(node, SAMPLE_RATE);
  return pt_unary(PT_OP_FLOOR, pt_scale(pt_unary(PT_OP_EXPM1, mel), knee_hertz * bins_per_hertz));
}

static void import_mel_weights(pt_onnx_node *node) {
  for (int i = 0; i < MEL_INPUT_COUNT; i++)
    pt_onnx_constant(node, i);
  pt_shape shape = PT_SHAPE(pt_onnx_constant_int(node, DFT_LENGTH) / 2 + 1,
                            pt_onnx_constant_int(node, BAND_COUNT));
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *bin = pt_cast(PT_F64, at.at[0]), *peak = mel_edge(node, pt_affine(at.at[1], 1, 1));
  pt_expr *foot = pt_select(pt_lt(bin, peak), mel_edge(node, at.at[1]),
                            mel_edge(node, pt_affine(at.at[1], 1, 2)));
  pt_expr *slope = pt_div(pt_sub(bin, foot), pt_sub(peak, foot));
  pt_expr *value = pt_select(pt_eq(peak, foot), pt_like(bin, 0), pt_with(PT_OP_MAX, slope, 0));
  pt_onnx_output(node, 0,
                 pt_compute(pt_onnx_type(node, "output_datatype", PT_F32), shape,
                            pt_select(pt_eq(bin, peak), pt_like(bin, 1), value)));
}

static const pt_onnx_operator operators[] = {
    {"BlackmanWindow", import_window, 1, "output_datatype periodic", BLACKMAN},
    {"HammingWindow", import_window, 1, "alpha beta output_datatype periodic", HAMMING},
    {"HannWindow", import_window, 1, "output_datatype periodic", HANN},
    {"MelWeightMatrix", import_mel_weights, MEL_INPUT_COUNT, "output_datatype", 0},
};

PT_ONNX_FAMILY(pt_onnx_filters, "Signals", "ai.onnx", operators);
