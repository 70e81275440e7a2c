/* Operators that make a tensor from a few numbers. */
#include "import/onnx/model.h"

#include "ops/movement.h"
#include "ops/pattern.h"

static void import_constant(pt_onnx_node *node) {
  pt_tensor *value = NULL;
  for (size_t i = 0; i < node->proto->n_attributes && !value; i++)
    value = pt_onnx_tensor(node, node->proto->attributes[i]->name);
  if (!value)
    pt_fail(node->ctx, "the value is missing");
  pt_onnx_output(node, 0, value);
}

static void import_constant_of_shape(pt_onnx_node *node) {
  pt_onnx_input(node, 0);
  pt_shape shape = pt_onnx_shape(node, pt_onnx_constant_ints(node, 0));
  pt_tensor *value = pt_onnx_tensor(node, "value");
  if (value && pt_tensor_count(value) != 1)
    pt_fail(node->ctx, "attribute 'value' must have one element");
  pt_onnx_output(node, 0,
                 value ? pt_compute(value->type, shape, pt_load_broadcast(value, (pt_index){0}))
                       : pt_compute(PT_F32, shape, pt_position(node->graph, 0)));
}

static pt_expr *constant_scalar(const pt_onnx_node *node, int index) {
  pt_onnx_constant(node, index);
  return pt_onnx_scalar(node, index, NULL);
}

/* ONNX Runtime and NumPy count the steps in double. */
static void import_range(pt_onnx_node *node) {
  pt_expr *start = constant_scalar(node, 0), *limit = constant_scalar(node, 1);
  pt_expr *step = constant_scalar(node, 2);
  pt_onnx_output(node, 0, pt_arange(pt_onnx_input(node, 0)->type, start, limit, step, PT_F64));
}

static void import_eye(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 2, 2);
  pt_index at = pt_axes(node->graph, x->shape);
  pt_expr *diagonal = pt_cast(PT_I64, pt_sub(at.at[1], at.at[0]));
  pt_onnx_output(node, 0,
                 pt_compute(pt_onnx_type(node, "dtype", x->type), x->shape,
                            pt_with(PT_OP_EQ, diagonal, pt_onnx_int(node, "k", 0))));
}

static void import_one_hot(pt_onnx_node *node) {
  pt_tensor *indices = pt_onnx_input(node, 0), *values = pt_onnx_input(node, 2);
  pt_onnx_expect_shape(values, PT_SHAPE(2), "input 'values'");
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), indices->shape.rank + 1);
  pt_shape shape = pt_insert_axis(node->ctx, indices->shape, axis, pt_onnx_constant_int(node, 1));
  pt_expr *is_hot = pt_is_hot(indices, shape, axis, true);
  pt_onnx_output(node, 0, pt_reindex(values, shape, PT_AT(pt_cast(PT_INDEX, is_hot))));
}

static const pt_onnx_operator operators[] = {
    {"Constant", import_constant, 0,
     "value sparse_value value_float value_floats value_int value_ints value_string value_strings",
     0},
    {"ConstantOfShape", import_constant_of_shape, 1, "value", 0},
    {"EyeLike", import_eye, 1, "dtype k", 0},
    {"OneHot", import_one_hot, 3, "axis", 0},
    {"Range", import_range, 3, "stash_type", 0},
};

PT_ONNX_FAMILY(pt_onnx_generators, "Constants and patterns", "ai.onnx", operators);
