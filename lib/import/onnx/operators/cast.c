/* Changes of type. */
#include "import/onnx/operator.h"

#include "ops/movement.h"

enum { TO_ATTRIBUTE, LIKE_INPUT };

static pt_type target_type(const pt_onnx_node *node) {
  pt_type type = pt_onnx_type(node, "to", PT_INDEX);
  if (type == PT_INDEX)
    pt_fail(node->ctx, "attribute 'to' is missing");
  return type;
}

/* 'saturate' and 'round_mode' concern only the 8-bit floats. */
static void import_cast(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_type type = node->variant == LIKE_INPUT ? pt_onnx_input(node, 1)->type : target_type(node);
  /* ONNX leaves a float out of range undefined. In four bits its reference gives 0. */
  if (pt_type_is_float(x->type) && (type == PT_I4 || type == PT_U4)) {
    pt_expr *whole = pt_cast(PT_I32, pt_element(x));
    pt_expr *fits = pt_eq(whole, pt_cast(PT_I32, pt_cast(type, whole)));
    x = pt_compute(type, x->shape, pt_select(fits, whole, pt_like(whole, 0)));
  }
  pt_onnx_output(node, 0, pt_convert(x, type));
}

static void import_bitcast(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_type type = target_type(node);
  pt_expr *bits = pt_load_stored(x, pt_axes(node->graph, x->shape));
  if (x->type == PT_BOOL)
    bits = pt_cast(PT_U8, bits);
  pt_onnx_output(node, 0,
                 pt_compute(type, x->shape, pt_bitcast(type == PT_BOOL ? PT_U8 : type, bits)));
}

static const pt_onnx_operator operators[] = {
    {"BitCast", import_bitcast, 1, "to", 0},
    {"Cast", import_cast, 1, "to saturate round_mode", TO_ATTRIBUTE},
    {"CastLike", import_cast, 2, "saturate round_mode", LIKE_INPUT},
};

PT_ONNX_FAMILY(pt_onnx_casts, "Arithmetic, logic and casts", "ai.onnx", operators);
