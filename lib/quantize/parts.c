/* Divides the outputs into the parts that judge.h describes. */
#include "quantize/parts.h"

#include "interpret/interpret.h"

#include <math.h>

/* Channels are of one part while their powers lie within this factor: 16 in size. */
#define BAND_RATIO 256.0
enum { LEAST_VALUES = 8 }; /* of a channel, to tell that it is weak */
/* A mean is an offset if its square is this many times the variance. */
#define OFFSET_RATIO 16.0
#define LEAST_VARIATION 1e-10 /* as a share of the power; less may be the rounding of floats */

/* To find where an output's elements come from, each source is filled with labels, and the nodes
 * that move it are run on those. A label is the number of a source's channel, far from any constant
 * that a model pads with. */
enum { FIRST_LABEL = 1 << 22, MOST_LABELS = 1 << 22 };

typedef struct {
  const pt_file_tensor *source;
  double sum, power;
  int64_t count;
  int part;
} labelled_channel;

typedef struct {
  const pt_quantizer *q;
  pt_map labels; /* by imported tensor */
  PT_LIST(labelled_channel) channels;
  int source_count;
} labelling;

static bool only_moves(const pt_file_node *node) {
  if (!node || !pt_moves_elements(node) || node->kind == PT_KIND_EXTREME)
    return false;
  for (int i = 0; i < node->inputs.count; i++) {
    const pt_file_tensor *input = node->inputs.items[i];
    if (input && !pt_is_float_data(input) && !(input->imported && input->imported->is_constant))
      return false;
  }
  return true;
}

/* -1 unless the tensor is a layer's sums, with no more than a bias and a scale. */
static int axis_of_plain_channels(const pt_quantizer *q, const pt_file_tensor *tensor) {
  int rank = tensor->imported->shape.rank;
  while (tensor->producer && tensor->producer->kind == PT_KIND_AFFINE)
    tensor = tensor->producer->data.items[0];
  for (int i = 0; i < q->layers.count && tensor->imported->shape.rank == rank; i++)
    if (q->layers.items[i]->node == tensor->producer)
      return q->layers.items[i]->output_axis;
  return -1;
}

static void label_source(labelling *l, const pt_file_tensor *source) {
  pt_shape shape = source->imported->shape;
  int axis = axis_of_plain_channels(l->q, source);
  if (axis >= 0 && l->channels.count + shape.dims[axis] > MOST_LABELS)
    axis = -1;
  int64_t strides[PT_MAX_RANK], count = pt_shape_count(shape);
  pt_shape_strides(shape, strides);
  float *labels = PT_NEW_ARRAY(l->q->ctx, float, count);
  for (int64_t i = 0; i < count; i++)
    labels[i] = (float)(FIRST_LABEL + l->channels.count +
                        (axis < 0 ? 0 : i / strides[axis] % shape.dims[axis]));
  for (int64_t c = 0; c < (axis < 0 ? 1 : shape.dims[axis]); c++)
    PT_PUSH(l->q->ctx, l->channels, (labelled_channel){.source = source, .part = -1});
  pt_map_put(l->q->ctx, &l->labels, source->imported, labels);
  l->source_count++;
}

static void label_sources(labelling *l, const pt_file_tensor *output) {
  pt_map visited = {0};
  PT_LIST(const pt_file_tensor *) found = {0};
  PT_PUSH(l->q->ctx, found, output);
  for (int i = 0; i < found.count; i++) {
    const pt_file_tensor *tensor = found.items[i];
    if (pt_map_get(&visited, tensor))
      continue;
    pt_map_put(l->q->ctx, &visited, tensor, l);
    if (!only_moves(tensor->producer)) {
      label_source(l, tensor);
      continue;
    }
    for (int k = 0; k < tensor->producer->data.count; k++)
      PT_PUSH(l->q->ctx, found, tensor->producer->data.items[k]);
  }
}

static const void *labels_of(const pt_tensor *tensor, void *user) {
  labelling *l = user;
  void *labels = pt_map_get(&l->labels, tensor);
  if (labels)
    return labels;
  const pt_node *node = tensor->producer;
  for (int i = 0; i < node->reads.count; i++)
    if (node->reads.items[i]->is_constant)
      pt_data(node->reads.items[i]);
  labels =
      pt_alloc(l->q->ctx, (size_t)pt_tensor_count(tensor), (size_t)pt_type_bytes(tensor->type));
  pt_evaluate_node(node, labels_of, l, labels);
  pt_map_put(l->q->ctx, &l->labels, tensor, labels);
  return labels;
}

static double mean_power(const labelled_channel *channel) {
  return channel->count > 0 ? channel->power / (double)channel->count : 0;
}

/* A pressure of 1013 +- 2 says nothing by its 1013, which would hide the loss of all the rest. But
 * probabilities may well be alike in all samples, and so may anything if the samples are. */
static double signal_of(labelled_channel all) {
  if (all.count < LEAST_VALUES || pt_is_within_one(all.source))
    return all.power;
  double offset = all.sum * all.sum / (double)all.count, varying = all.power - offset;
  bool is_offset = offset > OFFSET_RATIO * varying && varying > all.power * LEAST_VARIATION;
  return is_offset ? varying : all.power;
}

/* The channels from `first` on that have one source. Returns how many there are. */
static int divide_source(pt_judge_of_outputs *judge, labelling *l, const pt_file_tensor *output,
                         int first) {
  labelled_channel *channels = l->channels.items + first;
  int count = 1;
  while (first + count < l->channels.count && channels[count].source == channels[0].source)
    count++;
  for (bool is_weak = false;; is_weak = true) {
    int strongest = -1;
    for (int c = 0; c < count; c++)
      if (channels[c].part < 0 && channels[c].power > 0 &&
          (strongest < 0 || mean_power(&channels[c]) > mean_power(&channels[strongest])))
        strongest = c;
    if (strongest < 0)
      return count;
    pt_output_part part = {.output = output,
                           .name = l->source_count > 1 ? channels[0].source->name : NULL};
    if (is_weak)
      part.name = pt_format(l->q->ctx, "%s, channel %d and others as weak",
                            channels[0].source->name, strongest);
    labelled_channel all = {.source = channels[0].source};
    for (int c = 0; c < count; c++)
      if (channels[c].part < 0 &&
          (channels[c].count < LEAST_VALUES ||
           mean_power(&channels[c]) * BAND_RATIO >= mean_power(&channels[strongest]))) {
        channels[c].part = judge->parts.count;
        all.sum += channels[c].sum;
        all.power += channels[c].power;
        all.count += channels[c].count;
      }
    part.signal = signal_of(all);
    PT_PUSH(l->q->ctx, judge->parts, part);
  }
}

static void divide_output(pt_judge_of_outputs *judge, pt_judged_tensor *judged) {
  labelling l = {.q = judge->q};
  label_sources(&l, judged->tensor);
  const float *labels = labels_of(judged->tensor->imported, &l);
  for (int64_t i = 0; i < judged->size; i++) {
    double channel = (double)labels[i] - FIRST_LABEL;
    judged->parts[i] = channel >= 0 && channel < l.channels.count ? (int)channel : -1;
  }
  for (int sample = 0; sample < judge->q->runner.sample_count; sample++)
    for (int64_t i = 0; i < judged->size; i++) {
      double answer = judged->answers[sample * judged->size + i];
      if (judged->parts[i] >= 0 && isfinite(answer)) {
        l.channels.items[judged->parts[i]].sum += answer;
        l.channels.items[judged->parts[i]].power += answer * answer;
        l.channels.items[judged->parts[i]].count++;
      }
    }
  for (int first = 0; first < l.channels.count;)
    first += divide_source(judge, &l, judged->tensor, first);
  for (int64_t i = 0; i < judged->size; i++)
    if (judged->parts[i] >= 0)
      judged->parts[i] = l.channels.items[judged->parts[i]].part;
}

void pt_divide_outputs(pt_judge_of_outputs *judge) {
  for (int i = 0; i < judge->tensors.count; i++)
    divide_output(judge, &judge->tensors.items[i]);
}
