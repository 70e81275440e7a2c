/* What the steps of the quantizer share. quantize.h lists them. */
#ifndef PT_QUANTIZE_QUANTIZER_H
#define PT_QUANTIZE_QUANTIZER_H

#include "quantize/onnx/model.h"
#include "quantize/quantize.h"
#include "quantize/ranges.h"

/* The bits of weights or activations that stay in float. */
enum { PT_UNQUANTIZED_BITS = 32 };

typedef struct pt_weighted_layer pt_weighted_layer;
typedef PT_LIST(pt_weighted_layer *) pt_weighted_layers;

/* A constant that layers multiply by, or look rows up in. It is held as a matrix: a row for each
 * index of `axis`, with the other axes in their order along it. Each row has a scale. */
typedef struct {
  pt_file_tensor *tensor;
  int axis; /* -1: there is one row */
  int64_t rows, row_size;
  float *values;
  pt_weighted_layers layers;
  int bits; /* 4, 8 or PT_UNQUANTIZED_BITS */

  /* Set by pt_round_weights. */
  int8_t *rounded;
  float *scales;
  double sqnr_db;

  /* For PT_FILE_SWITCHED_WEIGHTS: other values, or NULL, and the switch that brings them in. */
  float *alternative;
  int switch_index;
} pt_weights;

/* One use of weights. A recurrent layer has two. */
struct pt_weighted_layer {
  pt_file_node *node;
  pt_weights *weights;
  pt_file_tensor *input; /* NULL for a look-up, and for the weights of a recurrence */

  /* The weight at [row, column] multiplies the channel that pt_input_channel gives, which is an
   * index along this axis of the input. -1 where that does not hold. */
  int input_axis;
  int64_t *column_channels;
  int64_t groups;
  int output_axis; /* along which each row gives one channel; or -1 */

  /* The input of a node that is added to each channel, or may become so. */
  pt_file_node *bias_node; /* NULL: none */
  int bias_slot;
  float *corrected_bias;   /* set by pt_round_weights, unless there is nothing to correct */
  float *alternative_bias; /* goes with the weights' alternative; may be NULL */
};

/* Tensors that have one scale, since they are only moved parts of one another. */
typedef struct pt_scale_group {
  PT_LIST(struct pt_activation *) members;
  int bits; /* 8, 16 or PT_UNQUANTIZED_BITS */
  double low, high;
  /* No reader tells values beyond these apart, as a sigmoid does not far from 0. */
  double useful_low, useful_high;
  pt_encodings encodings;
} pt_scale_group;

/* What traits.c finds of a tensor. */
typedef struct {
  bool is_whole;      /* only made of integer inputs, as a position is */
  bool is_masked;     /* holds a mask's huge numbers */
  bool is_stretched;  /* squares or exponentials, which need twice the bits of their source */
  bool is_decided;    /* follows a decision, such as a TopK, and no layer follows it */
  bool is_from_float; /* made only of the results of operators that stay in float */
  bool ends_in_float; /* and the reverse */
  bool starts_norm;   /* a normalization that is spelled in steps takes its statistics from it */
} pt_tensor_traits;

/* A run-time float tensor, what calibration saw of it, and what becomes of it:
 *
 *   tensor -- Q -- DQ --+---------------- its other readers
 *            the group's `-- Q -- DQ ---- the layers that multiply it
 *                         only if `operand_bits` are fewer than the group's */
typedef struct pt_activation {
  pt_file_tensor *tensor;
  pt_tensor_traits traits;
  bool is_quantized;
  bool is_multiplied;
  pt_file_node *source;      /* the layer whose result it is, after any bias and clamp */
  pt_weighted_layers layers; /* those that it is the input of */

  pt_histogram seen;
  double *sample_powers; /* of an input that is no state: its mean square in each sample */
  /* Along the axis that all of `layers` take for the channels; NULL if there is none. */
  int channel_axis;
  double *channel_means, *channel_powers, *channel_peaks;
  double *channel_activity; /* the share of values that are not 0 */
  /* For each channel, or NULL: what equalization has multiplied the tensor by, and what smoothing
   * multiplies the operand by. */
  float *gains, *smoothing;
  pt_histogram smoothed;

  pt_scale_group *group;
  bool is_rounded; /* its values are not on the group's grid already */
  int operand_bits;
  pt_encodings operand_encodings;
} pt_activation;

typedef struct pt_judge_of_outputs pt_judge_of_outputs;

struct pt_quantizer {
  pt_context *ctx;
  pt_file_model *model;
  pt_bytes converted_from; /* the TFLite file, or empty */
  pt_quantize_options options;
  pt_sample_runner runner;

  PT_LIST(pt_weights *) weights;
  pt_weighted_layers layers;
  PT_LIST(pt_activation *) activations; /* in the order of the model */
  pt_map activations_by_tensor;
  PT_LIST(pt_scale_group *) groups;
  /* By a node's id. It only scales an operand of a product, and so counts as part of that. */
  bool *scales_operand;
  bool *stays_float;      /* by a node's id: --float names it */
  pt_file_tensors judged; /* the float outputs, and what the other outputs are decided from */
  pt_judge_of_outputs *judge;
};

/* NULL unless the tensor is run-time float data. */
static inline pt_activation *pt_activation_of(const pt_quantizer *q, const pt_file_tensor *tensor) {
  return tensor ? pt_map_get(&q->activations_by_tensor, tensor) : NULL;
}

/* NULL if it has none yet. */
static inline pt_file_tensor *pt_bias_of(const pt_weighted_layer *layer) {
  return layer->bias_node ? pt_file_input(layer->bias_node, layer->bias_slot) : NULL;
}

/* Only if it has a `channel_axis`. */
static inline int64_t pt_channel_count(const pt_activation *activation) {
  return activation->tensor->imported->shape.dims[activation->channel_axis];
}

static inline bool pt_has_operand_quantizer(const pt_activation *activation) {
  return activation->group && activation->is_multiplied &&
         activation->operand_bits < activation->group->bits;
}

/* That of the tensor as layers multiply it. It has 0 bits if they get floats. */
static inline pt_encoding pt_operand_encoding(const pt_activation *activation) {
  if (activation && pt_has_operand_quantizer(activation))
    return pt_encoding_with(activation->operand_encodings, activation->operand_bits);
  if (!activation || !activation->group || activation->group->bits == PT_UNQUANTIZED_BITS)
    return (pt_encoding){0};
  return pt_encoding_with(activation->group->encodings, activation->group->bits);
}

/* layers.c */
void pt_find_layers(pt_quantizer *q);
int64_t pt_input_channel(const pt_weighted_layer *layer, int64_t row, int64_t column);
/* From the order of the matrix to that of the file. */
void *pt_in_file_order(pt_context *ctx, const pt_weights *weights, const void *matrix,
                       size_t item_bytes);

/* traits.c. This and the next run again on the statistics, which show more masks and ranges. */
void pt_find_traits(pt_quantizer *q);
/* curves.c, a step of that. It changes the kinds of nodes, and sets `starts_norm` in the traits,
 * which go by a tensor's id. */
void pt_find_curves(pt_file_model *model, pt_tensor_traits *traits);
/* placement.c */
void pt_place_quantizers(pt_quantizer *q);
/* Whether the node takes the tensor as a factor of its sums. */
bool pt_multiplies(const pt_quantizer *q, const pt_file_node *node, const pt_file_tensor *tensor);

/* The product whose operand the reader only scales, or else the reader itself. */
const pt_file_node *pt_behind_scales(const pt_quantizer *q, const pt_file_node *reader);

/* observe.c */
void pt_calibrate(pt_quantizer *q);
/* The statistics of the tensor, or of one with the same values; NULL if there are none. */
const pt_histogram *pt_seen(const pt_quantizer *q, const pt_activation *activation);

/* balance.c: sets `gains`, changing weights to match, and `smoothing`. */
void pt_balance_channels(pt_quantizer *q);

/* groups.c */
void pt_find_scale_groups(pt_quantizer *q);
void pt_choose_all_encodings(pt_quantizer *q, pt_range_method method);

/* precision.c */
void pt_find_float_layers(pt_quantizer *q);
void pt_choose_precisions(pt_quantizer *q);
/* Once the activations are fitted, which the noise of 4-bit weights would drown. */
void pt_lower_named_weights(pt_quantizer *q);

/* weights.c. Rounds all weights afresh, for the activations' bits as they stand. */
void pt_round_weights(pt_quantizer *q);
/* The matrix that the layers multiply their unsmoothed input by, in effect. The caller frees it. */
float *pt_weights_as_floats(const pt_quantizer *q, const pt_weights *weights);
/* What the layer's input is multiplied by in each channel, or NULL. */
const float *pt_smoothing_of(const pt_quantizer *q, const pt_weighted_layer *layer);
double pt_least_weight_scale(const pt_quantizer *q, const pt_weights *weights, int64_t row);

/* compensate.c. As pt_round_weights, but from the first layer of 4 bits on, errors make up for one
 * another: within each layer or, in stages, for those of earlier layers too. */
typedef enum { PT_ALL_AT_ONCE, PT_IN_STAGES } pt_staging;
void pt_compensate_weights(pt_quantizer *q, pt_staging staging);

/* flash.c. Rounds the weights, as many to 4 bits as the options' flash needs. Returns the size. */
int64_t pt_fit_flash(pt_quantizer *q);

/* widen.c. Sets the encodings and bits of all activations, and returns the method that it took. */
pt_range_method pt_fit_activations(pt_quantizer *q);

/* losses.c. The worst comes first. */
pt_layer_loss_list pt_find_losses(const pt_quantizer *q);

/* write/. The caller frees the file. */
typedef enum {
  PT_FILE_FLOAT, /* the model as it was given; only before any weights are changed */
  /* Floats throughout, with rounded weights. Each quantizer is arithmetic that one more input
   * steers, so one compilation serves to try any choice of bits and ranges. */
  PT_FILE_PROBE,
  PT_FILE_ROUNDED_WEIGHTS, /* floats throughout, with no quantizers */
  /* The same with one more input, whose elements are switches: 1 brings in an alternative. */
  PT_FILE_SWITCHED_WEIGHTS,
  PT_FILE_QUANTIZED,
} pt_file_form;

pt_bytes pt_write_model(const pt_quantizer *q, pt_file_form form, pt_file_tensors outputs);
/* Writes it only for the runner to load. */
void pt_load_model(const pt_quantizer *q, pt_file_form form, pt_file_tensors outputs,
                   const char *subject);

/* The quantizer of a group, or of an operand, or neither. */
typedef struct {
  const pt_scale_group *group;
  const pt_activation *operand;
} pt_quantizer_choice;

/* The probe's last input, for the bits and encodings as they stand. Unless `only` is NULL, all
 * other quantizers are off. */
pt_array pt_probe_settings(const pt_quantizer *q, const pt_quantizer_choice *only);

#endif
