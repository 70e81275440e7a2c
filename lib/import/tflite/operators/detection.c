/* The post-processing of an SSD detector: boxes from anchors, then non-maximum suppression. Entries
 * past the number of detections are 0. */
#include "import/tflite/operators/selection.h"
#include "import/tflite/quantized/scaled.h"
#include "ops/movement.h"
#include "ops/reduction.h"

#include <math.h>

enum { ENCODINGS, SCORES, ANCHORS };
enum { OUTPUT_BOXES, OUTPUT_CLASSES, OUTPUT_SCORES, OUTPUT_COUNT };

enum { ALONG_ROW = 1 << 1 }; /* as a set of a matrix's axes */

static pt_expr *real(const pt_tflite_op *op, int input, pt_expr *stored) {
  if (pt_type_is_float(stored->type))
    return stored;
  pt_scaled scaled = pt_scaled_input(op, input);
  return pt_mul(pt_cast(PT_F32, pt_centred(stored, scaled)),
                pt_real(op->graph, PT_F32, scaled.scale));
}

static pt_expr *real_option(const pt_tflite_op *op, const char *key) {
  return pt_real(op->graph, PT_F32, pt_tflite_custom_option(op, key, NAN));
}

/* [boxes, 2, 2]: the lower and the upper corner, each as y and x. */
static pt_tensor *decode_boxes(const pt_tflite_op *op, int64_t count) {
  pt_tensor *encodings = pt_tflite_input_of_rank(op, ENCODINGS, 3),
            *anchors = pt_tflite_input_of_rank(op, ANCHORS, 2);
  if (encodings->shape.dims[0] != 1 || encodings->shape.dims[1] != count ||
      encodings->shape.dims[2] < 4 || !pt_shape_equal(anchors->shape, PT_SHAPE(count, 4)))
    pt_fail(op->ctx, "boxes of %s and anchors of %s do not suit scores for %" PRId64 " boxes",
            pt_shape_text(op->ctx, encodings->shape), pt_shape_text(op->ctx, anchors->shape),
            count);
  pt_shape shape = PT_SHAPE(count, 2, 2);
  pt_index at = pt_axes(op->graph, shape);
  pt_expr *is_y = pt_with(PT_OP_EQ, at.at[2], 0), *code[2], *anchor[2];
  for (int is_size = 0; is_size < 2; is_size++) {
    pt_expr *field = pt_with(PT_OP_ADD, at.at[2], 2 * is_size);
    pt_expr *scale = pt_select(is_y, real_option(op, is_size ? "h_scale" : "y_scale"),
                               real_option(op, is_size ? "w_scale" : "x_scale"));
    code[is_size] = pt_div(
        real(op, ENCODINGS, pt_load(encodings, PT_AT(pt_position(op->graph, 0), at.at[0], field))),
        scale);
    anchor[is_size] = real(op, ANCHORS, pt_load(anchors, PT_AT(at.at[0], field)));
  }
  pt_expr *side =
      pt_select(pt_with(PT_OP_EQ, at.at[1], 0), pt_like(code[0], -0.5), pt_like(code[0], 0.5));
  pt_expr *centre = pt_add(pt_mul(code[0], anchor[1]), anchor[0]);
  return pt_compute(PT_F32, shape,
                    pt_add(centre, pt_mul(pt_mul(pt_unary(PT_OP_EXP, code[1]), side), anchor[1])));
}

static pt_tensor *suppress(const pt_tflite_op *op, pt_tensor *scores, int64_t count,
                           pt_tensor *boxes) {
  pt_expr *score = real(op, SCORES, pt_element(scores));
  return pt_tflite_best_positions(
      op, (pt_ranking){.scores = scores,
                       .eligible = pt_le(real_option(op, "nms_score_threshold"), score),
                       .count = count,
                       .boxes = pt_view(boxes, PT_SHAPE(1, boxes->shape.dims[0], 4)),
                       .max_overlap = real_option(op, "nms_iou_threshold")});
}

static pt_expr *chosen(pt_tensor *choices, pt_expr *row, pt_expr *rank) {
  return pt_cast(PT_INDEX, pt_load(choices, PT_AT(row, rank)));
}

/* Rules over axis 1 of the outputs, and the choices that count as detections. */
typedef struct {
  pt_expr *box, *class, *is_valid;
  pt_tensor *choices;
} detections;

/* Each class suppresses its own boxes, and the best of all that remain are kept. */
static detections detect_by_class(const pt_tflite_op *op, pt_tensor *scores, pt_tensor *boxes,
                                  int64_t most, pt_expr *slot) {
  int64_t each = pt_tflite_custom_count(op, "detections_per_class", 100);
  pt_tensor *kept =
      suppress(op, pt_transpose(scores, (int[]){1, 0}), each < most ? each : most, boxes);
  pt_shape flat = PT_SHAPE(1, pt_tensor_count(kept));
  pt_index from = pt_unflatten_index(kept->shape, pt_axes(op->graph, flat).at[1]);
  pt_expr *box = chosen(kept, from.at[0], from.at[1]), *zero = pt_position(op->graph, 0);
  pt_tensor *choices = pt_tflite_best_positions(
      op, (pt_ranking){.scores =
                           pt_compute(scores->type, flat, pt_load(scores, PT_AT(box, from.at[0]))),
                       .eligible = pt_le(zero, box),
                       .count = most});
  pt_expr *choice = chosen(choices, zero, slot);
  from = pt_unflatten_index(kept->shape, pt_max(choice, zero));
  return (detections){.box = chosen(kept, from.at[0], from.at[1]),
                      .class = from.at[0],
                      .is_valid = pt_and(pt_le(zero, choice), pt_with(PT_OP_LT, slot, most)),
                      .choices = choices};
}

/* Boxes compete by their best class, and each that remains reports its `each` best. */
static detections detect_by_box(const pt_tflite_op *op, pt_tensor *scores, pt_tensor *boxes,
                                int64_t most, int64_t each, pt_expr *slot) {
  pt_tensor *best = pt_reduced(PT_OP_REDUCE_MAX, pt_element(scores), scores->shape, ALONG_ROW);
  pt_tensor *choices = suppress(op, pt_view(best, PT_SHAPE(1, scores->shape.dims[0])), most, boxes);
  pt_shape shape = PT_SHAPE(most, scores->shape.dims[1]);
  pt_index at = pt_axes(op->graph, shape);
  pt_expr *zero = pt_position(op->graph, 0), *which = pt_with(PT_OP_DIV, slot, each);
  pt_tensor *theirs = pt_reindex(scores, shape, PT_AT(chosen(choices, zero, at.at[0]), at.at[1]));
  pt_expr *class =
      chosen(pt_tflite_best_positions(op, (pt_ranking){.scores = theirs, .count = each}), which,
             pt_with(PT_OP_REM, slot, each));
  pt_expr *box = chosen(choices, zero, which);
  return (detections){
      .box = box, .class = class, .is_valid = pt_le(zero, pt_min(box, class)), .choices = choices};
}

static void give(const pt_tflite_op *op, int output, pt_shape shape, pt_expr *is_valid,
                 pt_expr *value) {
  value = pt_cast(PT_F32, value);
  pt_tflite_result(op, output)->value =
      pt_compute(PT_F32, shape, pt_select(is_valid, value, pt_like(value, 0)));
}

static void translate(const pt_tflite_op *op) {
  pt_tensor *scores = pt_tflite_input_of_rank(op, SCORES, 3);
  int64_t count = scores->shape.dims[1], columns = scores->shape.dims[2],
          classes = pt_tflite_custom_count(op, "num_classes", NAN);
  int64_t most = pt_tflite_custom_count(op, "max_detections", NAN),
          each = pt_tflite_custom_count(op, "max_classes_per_detection", NAN);
  if (columns != classes && columns != classes + 1) /* the background comes first */
    pt_fail(op->ctx, "scores of shape %s do not suit %" PRId64 " classes",
            pt_shape_text(op->ctx, scores->shape), classes);
  scores = pt_slice_axis(pt_view(scores, PT_SHAPE(count, columns)), 1, columns - classes, classes);
  pt_tensor *boxes = decode_boxes(op, count);
  pt_shape shape = PT_SHAPE(1, most * each, 4);
  pt_index at = pt_axes(op->graph, shape);
  detections found = pt_tflite_custom_option(op, "use_regular_nms", false) != 0
                         ? detect_by_class(op, scores, boxes, most, at.at[1])
                         : detect_by_box(op, scores, boxes, most, each, at.at[1]);
  give(op, OUTPUT_BOXES, shape, found.is_valid,
       pt_load(pt_view(boxes, PT_SHAPE(count, 4)), PT_AT(found.box, at.at[2])));
  shape.rank = 2;
  give(op, OUTPUT_CLASSES, shape, found.is_valid, found.class);
  give(op, OUTPUT_SCORES, shape, found.is_valid,
       real(op, SCORES, pt_load(scores, PT_AT(found.box, found.class))));
  pt_expr *taken = pt_cast(PT_I32, pt_not(pt_with(PT_OP_LT, pt_element(found.choices), 0)));
  pt_tflite_result(op, OUTPUT_COUNT)->value =
      pt_compute(PT_F32, PT_SHAPE(1),
                 pt_reduce_axes(PT_OP_REDUCE_SUM, taken, found.choices->shape, ALONG_ROW));
}

static const pt_tflite_operator operators[] = {{"TFLite_Detection_PostProcess", translate, 0}};
PT_TFLITE_FAMILY(pt_tflite_detection, operators);
