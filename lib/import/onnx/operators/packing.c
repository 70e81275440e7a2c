/* Small codes in a stream of bits. Codes form groups, each group is a number in some radix, and the
 * numbers follow each other from the lowest bit up. */
#include "import/onnx/operator.h"

#include "ops/movement.h"
#include "support/arithmetic.h"

typedef struct {
  int64_t group_size, group_bits, word_bits;
  int64_t radix;
  pt_tensor *powers; /* of the radix */
} code_format;

static code_format read_format(const pt_onnx_node *node, pt_type word) {
  int64_t bits = pt_onnx_int(node, "bits", 0);
  code_format format = {.group_size = pt_onnx_int(node, "group_size", 1),
                        .word_bits = pt_type_bits(word),
                        .radix =
                            pt_onnx_int(node, "radix", bits >= 1 && bits <= 8 ? 1 << bits : 0)};
  if (format.radix < 2 || format.radix > 256 || format.group_size < 1 || format.group_size > 62 ||
      (word != PT_U8 && word != PT_U32))
    pt_fail(
        node->ctx,
        "it needs 1 to 8 bits, or a radix of 2 to 256 and a group size, in uint8 or uint32 words");
  int64_t *powers = PT_NEW_ARRAY(node->ctx, int64_t, format.group_size), limit = 1;
  for (int i = 0; i < format.group_size; i++) {
    powers[i] = limit;
    limit = pt_checked_mul(node->ctx, limit, format.radix);
  }
  format.group_bits = 64 - __builtin_clzll((uint64_t)limit - 1);
  format.powers = pt_convert(pt_constant(node->graph, PT_I64, PT_SHAPE(format.group_size), powers),
                             format.group_bits < 32 ? PT_U32 : PT_U64);
  return format;
}

/* Bits `first` to `first + count` of a row of x, of which each element holds `width`. */
static pt_expr *read_bits(pt_tensor *x, pt_index row, int axis, int64_t width, pt_expr *first,
                          int64_t count, pt_type type) {
  pt_expr *bit = pt_counter(x->graph, 0, count), *position = pt_add(first, bit);
  row.at[axis] = pt_with(PT_OP_DIV, position, width);
  pt_expr *shifted =
      pt_binary(PT_OP_SHR, pt_load(x, row), pt_cast(x->type, pt_with(PT_OP_REM, position, width)));
  pt_expr *term =
      pt_binary(PT_OP_SHL, pt_cast(type, pt_with(PT_OP_AND, shifted, 1)), pt_cast(type, bit));
  return pt_reduce(PT_OP_REDUCE_SUM, bit,
                   pt_select(pt_inside(x->graph, x->shape, row), term, pt_like(term, 0)));
}

static int64_t count_words(const pt_onnx_node *node, code_format format, int64_t codes) {
  int64_t bits =
      pt_checked_mul(node->ctx, pt_ceil_div64(codes, format.group_size), format.group_bits);
  if (bits > INT32_MAX / 2)
    pt_fail(node->ctx, "a row of %" PRId64 " bits is too long", bits);
  return pt_ceil_div64(bits, format.word_bits);
}

static void import_pack(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  pt_type word = pt_onnx_type(node, "output_type", PT_U8);
  code_format format = read_format(node, word);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), x->shape.rank);
  pt_shape shape = x->shape;
  shape.dims[axis] = pt_ceil_div64(shape.dims[axis], format.group_size);
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *digit = pt_counter(node->graph, 0, format.group_size);
  at.at[axis] = pt_add(pt_affine(at.at[axis], format.group_size, 0), digit);
  pt_expr *term =
      pt_mul(pt_cast(format.powers->type, pt_load(x, at)), pt_load(format.powers, PT_AT(digit)));
  term = pt_select(pt_inside(node->graph, x->shape, at), term, pt_like(term, 0));
  pt_tensor *groups = pt_compute(term->type, shape, pt_reduce(PT_OP_REDUCE_SUM, digit, term));

  shape.dims[axis] = count_words(node, format, x->shape.dims[axis]);
  at = pt_axes(node->graph, shape);
  pt_onnx_output(
      node, 0,
      pt_compute(word, shape,
                 read_bits(groups, at, axis, format.group_bits,
                           pt_affine(at.at[axis], format.word_bits, 0), format.word_bits, PT_U32)));
}

static void import_unpack(pt_onnx_node *node) {
  pt_tensor *x = pt_onnx_input(node, 0);
  code_format format = read_format(node, x->type);
  int axis = pt_resolve_axis(node->ctx, pt_onnx_int(node, "axis", -1), x->shape.rank);
  int64_t count = pt_onnx_constant_int(node, 1);
  pt_shape shape = x->shape;
  shape.dims[axis] = count_words(node, format, count);
  pt_onnx_expect_shape(x, shape, "the packed input");
  shape.dims[axis] = count;
  pt_index at = pt_axes(node->graph, shape);
  pt_expr *first =
      pt_affine(pt_with(PT_OP_DIV, at.at[axis], format.group_size), format.group_bits, 0);
  pt_expr *group =
      read_bits(x, at, axis, format.word_bits, first, format.group_bits, format.powers->type);
  pt_expr *power =
      pt_load(format.powers, PT_AT(pt_with(PT_OP_REM, at.at[axis], format.group_size)));
  pt_onnx_output(node, 0,
                 pt_compute(PT_U8, shape, pt_with(PT_OP_REM, pt_div(group, power), format.radix)));
}

static const pt_onnx_operator operators[] = {
    {"Pack", import_pack, 1, "axis bits group_size output_type radix", 0},
    {"Unpack", import_unpack, 2, "axis bits group_size radix", 0},
};

PT_ONNX_FAMILY(pt_onnx_packing, "Movement", "ai.onnx", operators);
