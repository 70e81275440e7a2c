/* What scikit-learn's pipelines put around a model. */
#include "import/onnx/model.h"

#include "ops/movement.h"
#include "ops/reduction.h"

static void import_feature_extractor(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 1, PT_MAX_RANK), *indices = pt_onnx_input(node, 1);
  if (x->shape.rank == 1)
    x = pt_view(x, PT_SHAPE(1, x->shape.dims[0]));
  indices = pt_view(indices, PT_SHAPE(pt_tensor_count(indices)));
  pt_onnx_output(node, 0, pt_gather(x, indices, x->shape.rank - 1, 0));
}

static pt_expr *per_feature(const pt_onnx_node *node, const char *name, pt_shape shape,
                            double absent) {
  pt_tensor *values = pt_onnx_tensor(node, name);
  if (!values)
    return pt_real(node->graph, PT_F32, absent);
  pt_onnx_expect_broadcast(values, shape, name);
  return pt_load_broadcast(values, pt_axes(node->graph, shape));
}

static void import_scaler(pt_onnx_node *node) {
  pt_tensor *x = pt_convert(pt_onnx_input(node, 0), PT_F32);
  pt_expr *centred = pt_sub(pt_element(x), per_feature(node, "offset", x->shape, 0));
  pt_onnx_output(
      node, 0,
      pt_compute(PT_F32, x->shape, pt_mul(centred, per_feature(node, "scale", x->shape, 1))));
}

static void import_binarizer(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_expr *element = pt_element(x);
  if (!pt_type_is_float(x->type))
    element = pt_cast(PT_F64, element);
  pt_expr *threshold = pt_like(element, pt_onnx_float(node, "threshold", 0));
  pt_onnx_output(node, 0, pt_compute(x->type, x->shape, pt_lt(threshold, element)));
}

static void import_normalizer(pt_onnx_node *node) {
  enum { MAX, L1, L2 };
  pt_tensor *x = pt_convert(pt_onnx_input_of_rank(node, 0, 1, 2), PT_F32);
  int kind = pt_onnx_choice(node, "norm", "MAX L1 L2");
  pt_expr *element = pt_element(x);
  pt_expr *term = element;
  if (kind == L1)
    term = pt_unary(PT_OP_ABS, element);
  else if (kind == L2)
    term = pt_mul(element, element);
  pt_tensor *totals = pt_reduced(kind == MAX ? PT_OP_REDUCE_MAX : PT_OP_REDUCE_SUM, term, x->shape,
                                 1U << (x->shape.rank - 1));
  pt_expr *norm = pt_load_broadcast(totals, pt_axes(node->graph, x->shape));
  pt_expr *value = pt_div(element, kind == L2 ? pt_unary(PT_OP_SQRT, norm) : norm);
  pt_onnx_output(
      node, 0, pt_compute(PT_F32, x->shape, pt_select(pt_with(PT_OP_EQ, norm, 0), element, value)));
}

static pt_expr *is_same(pt_expr *a, pt_expr *b) {
  return pt_or(pt_eq(a, b), pt_and(pt_not(pt_eq(a, a)), pt_not(pt_eq(b, b))));
}

static void import_imputer(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  bool has_floats = pt_type_is_float(x->type);
  const char *name = has_floats ? "imputed_value_floats" : "imputed_value_int64s";
  pt_onnx_expect_attribute(node, name);
  pt_expr *element = pt_element(x);
  pt_expr *missing =
      has_floats ? pt_like(element, pt_onnx_float(node, "replaced_value_float", 0))
                 : pt_integer(node->graph, x->type, pt_onnx_int(node, "replaced_value_int64", 0));
  pt_expr *imputed = pt_cast(element->type, per_feature(node, name, x->shape, 0));
  pt_onnx_output(
      node, 0,
      pt_compute(x->type, x->shape, pt_select(is_same(element, missing), imputed, element)));
}

/* The attribute `kind`_tensor, _int64s or _floats, as a list. */
static pt_tensor *numbers_of(const pt_onnx_node *node, const char *kind) {
  static const char *const endings[] = {"tensor", "int64s", "floats"};
  for (int i = 0; i < PT_COUNT(endings); i++) {
    pt_tensor *numbers = pt_onnx_tensor(node, pt_format(node->ctx, "%s_%s", kind, endings[i]));
    if (numbers)
      return pt_view(numbers, PT_SHAPE(pt_tensor_count(numbers)));
  }
  pt_fail(node->ctx, "its %s must be numbers, since firmware has no type for strings", kind);
}

static pt_expr *default_label(const pt_onnx_node *node, pt_type type) {
  pt_tensor *given = pt_onnx_tensor(node, "default_tensor");
  if (given)
    return pt_cast(type, pt_load(pt_view(given, PT_SHAPE(1)), PT_AT(pt_position(node->graph, 0))));
  if (pt_type_is_float(type))
    return pt_real(node->graph, type, pt_onnx_float(node, "default_float", -0.0));
  return pt_integer(node->graph, type, pt_onnx_int(node, "default_int64", -1));
}

static void import_label_encoder(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0), *keys = numbers_of(node, "keys");
  pt_tensor *values = numbers_of(node, "values");
  pt_onnx_expect_shape(values, keys->shape, "values");
  pt_expr *key = pt_counter(node->graph, 0, keys->shape.dims[0]), *none = pt_like(key, -1);
  pt_expr *matches = is_same(pt_element(x), pt_load(keys, PT_AT(key)));
  pt_tensor *found =
      pt_compute(PT_I32, x->shape, pt_reduce(PT_OP_REDUCE_MAX, key, pt_select(matches, key, none)));
  pt_expr *value = pt_load(values, PT_AT(pt_element(found)));
  value =
      pt_select(pt_with(PT_OP_LT, pt_element(found), 0), default_label(node, value->type), value);
  pt_onnx_output(node, 0, pt_compute(values->type, x->shape, value));
}

static void import_one_hot_encoder(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 0, PT_MAX_RANK - 1);
  pt_tensor *categories = numbers_of(node, "cats");
  if (!pt_onnx_int(node, "zeros", 1))
    pt_onnx_warn_once(node, "firmware cannot stop at an unknown category, which gives all zeros");
  pt_shape shape = x->shape;
  shape.dims[shape.rank++] = categories->shape.dims[0];
  pt_expr *category = pt_load_broadcast(categories, pt_axes(node->graph, shape));
  pt_expr *is_hot = pt_eq(pt_cast(category->type, pt_element(x)), category);
  pt_onnx_output(node, 0, pt_compute(PT_F32, shape, is_hot));
}

/* Each input is cut to its declared width, or filled up to it with zeros. */
static void import_feature_vectorizer(pt_onnx_node *node) {
  pt_onnx_list widths = pt_onnx_ints(node, "inputdimensions");
  if (widths.count == 0 || widths.count != node->input_count)
    pt_fail(node->ctx, "attribute 'inputdimensions' has %d entries, but there are %d inputs",
            widths.count, node->input_count);
  pt_tensor **parts = PT_NEW_ARRAY(node->ctx, pt_tensor *, widths.count);
  for (int i = 0; i < widths.count; i++) {
    pt_tensor *x = pt_onnx_input_of_rank(node, i, 1, 2);
    if (x->shape.rank == 1)
      x = pt_view(x, PT_SHAPE(1, x->shape.dims[0]));
    pt_shape shape = PT_SHAPE(x->shape.dims[0], widths.items[i]);
    pt_shape_check(node->ctx, shape, PT_F32);
    pt_index at = pt_axes(node->graph, shape);
    pt_expr *value = pt_cast(PT_F32, pt_load(x, at));
    value = pt_select(pt_inside(node->graph, x->shape, at), value, pt_like(value, 0));
    parts[i] = pt_compute(PT_F32, shape, value);
  }
  pt_onnx_output(node, 0, pt_concat(parts, widths.count, 1));
}

static void import_zip_map(pt_onnx_node *node) {
  pt_onnx_warn_once(
      node,
      "firmware has no maps: the output is the tensor of values, in the order of the class labels");
  pt_onnx_output(node, 0, pt_onnx_input(node, 0));
}

static const pt_onnx_operator operators[] = {
    {"ArrayFeatureExtractor", import_feature_extractor, 2, "", 0},
    {"Binarizer", import_binarizer, 1, "threshold", 0},
    {"FeatureVectorizer", import_feature_vectorizer, PT_ONNX_VARIADIC, "inputdimensions", 0},
    {"Imputer", import_imputer, 1,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64", 0},
    {"LabelEncoder", import_label_encoder, 1,
     "default_float default_int64 default_string default_tensor keys_floats keys_int64s "
     "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor",
     0},
    {"Normalizer", import_normalizer, 1, "norm", 0},
    {"OneHotEncoder", import_one_hot_encoder, 1, "cats_int64s cats_strings zeros", 0},
    {"Scaler", import_scaler, 1, "offset scale", 0},
    {"ZipMap", import_zip_map, 1, "classlabels_int64s classlabels_strings", 0},
};

PT_ONNX_FAMILY(pt_onnx_classical, "scikit-learn's pipelines", "ai.onnx.ml", operators);
