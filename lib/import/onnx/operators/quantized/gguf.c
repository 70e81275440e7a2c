/* DequantizePacked: the blocks of GGUF files. A block has a scale, and each group of its elements
 * may have a further factor, and an offset:
 *
 *   y = (scale * factor) * integer + (offset scale * offset factor)
 *
 * The formats differ in where those lie, so most are a row of a table. */
#include "import/onnx/operator.h"

#include "ops/blocks.h"
#include "ops/movement.h"
#include "support/words.h"

#include <string.h>

/* Numbers of `bits` each, from byte `start` on. They fill the lowest bits of `run` bytes, then the
 * next higher bits of the same bytes, and so on, and then the next run. */
typedef struct {
  int start, bits, run;
} bit_field;

/* The high bits may lie apart. Numbers of 8 bits are signed. */
typedef struct {
  bit_field low, high;
  int zero;
  const int8_t *levels; /* what each number stands for; or NULL */
} number_form;

typedef enum {
  SCALE_HALF,
  SCALE_FLOAT,
  SCALE_POWER_OF_TWO,
  SCALE_OF_8_BITS, /* a float for each group, with 4 bits of exponent and no sign */
} scale_form;

typedef enum {
  OFFSET_NONE,
  OFFSET_ADDED,      /* a half behind the scale */
  OFFSET_IN_NIBBLES, /* that, times a factor that follows the groups' own, is taken away */
  OFFSET_IN_6_BITS,  /* likewise, and the factors have a layout of their own */
} offset_form;

typedef struct {
  const char *name;
  int elements, size_bytes;
  number_form integers; /* with no bits: digits in base 3 */
  int scale_start;
  scale_form scale;
  int group; /* elements; 0: the whole block */
  number_form factors;
  offset_form offset;
} block_format;

static const int8_t curved_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                       1,    13,   25,  38,  53,  69,  89,  113};
static const int8_t doubled_fp4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
static const int8_t signs[] = {-1, 1};

static const block_format formats[] = {
    {"q4_0", 32, 18, .integers = {.low = {2, 4, 16}, .zero = 8}},
    {"q4_1", 32, 20, .integers = {.low = {4, 4, 16}}, .offset = OFFSET_ADDED},
    {"q5_0", 32, 22, .integers = {.low = {6, 4, 16}, .high = {2, 1, 1}, .zero = 16}},
    {"q5_1", 32, 24, .integers = {.low = {8, 4, 16}, .high = {4, 1, 1}}, .offset = OFFSET_ADDED},
    {"q8_0", 32, 34, .integers = {.low = {2, 8, 1}}},
    {"q8_1", 32, 36, .integers = {.low = {4, 8, 1}}},
    {"q2_k", 256, 84, .integers = {.low = {16, 2, 32}}, .scale_start = 80, .group = 16,
     .factors = {.low = {0, 4, 16}}, .offset = OFFSET_IN_NIBBLES},
    {"q3_k", 256, 110, .integers = {.low = {32, 2, 32}, .high = {0, 1, 32}, .zero = 4},
     .scale_start = 108, .group = 16,
     .factors = {.low = {96, 4, 8}, .high = {104, 2, 4}, .zero = 32}},
    {"q4_k", 256, 144, .integers = {.low = {16, 4, 32}}, .group = 32, .offset = OFFSET_IN_6_BITS},
    {"q5_k", 256, 176, .integers = {.low = {48, 4, 32}, .high = {16, 1, 32}}, .group = 32,
     .offset = OFFSET_IN_6_BITS},
    {"q6_k", 256, 210, .integers = {.low = {0, 4, 64}, .high = {128, 2, 32}, .zero = 32},
     .scale_start = 208, .group = 16, .factors = {.low = {192, 8, 1}}},
    {"q8_k", 256, 292, .integers = {.low = {4, 8, 1}}, .scale = SCALE_FLOAT},
    {"iq4_nl", 32, 18, .integers = {.low = {2, 4, 16}, .levels = curved_levels}},
    {"iq4_xs", 256, 136, .integers = {.low = {8, 4, 16}, .levels = curved_levels}, .group = 32,
     .factors = {.low = {4, 4, 1}, .high = {2, 2, 1}, .zero = 32}},
    {"tq1_0", 256, 54, .scale_start = 52},
    {"tq2_0", 256, 66, .integers = {.low = {0, 2, 32}, .zero = 1}, .scale_start = 64},
    {"mxfp4", 32, 17, .integers = {.low = {1, 4, 16}, .levels = doubled_fp4},
     .scale = SCALE_POWER_OF_TWO},
    {"nvfp4", 64, 36, .integers = {.low = {4, 4, 8}, .levels = doubled_fp4},
     .scale = SCALE_OF_8_BITS, .group = 16},
    {"q1_0", 128, 18, .integers = {.low = {2, 1, 1}, .levels = signs}},
    {"q2_0", 64, 18, .integers = {.low = {2, 2, 1}, .zero = 1}},
};

/* Rules range over [blocks, groups, elements of a group]. */
typedef struct {
  const block_format *format;
  pt_tensor *bytes; /* [blocks, bytes of one] */
  pt_expr *block, *group;
  int64_t group_count;
} packed_blocks;

static pt_expr *byte_at(const packed_blocks *p, pt_expr *position) {
  return pt_cast(PT_I32, pt_load(p->bytes, PT_AT(p->block, position)));
}

static pt_expr *low_bits(pt_expr *x, int count) { return pt_with(PT_OP_AND, x, (1 << count) - 1); }

static pt_expr *field_at(const packed_blocks *p, bit_field field, pt_expr *index) {
  int per_byte = 8 / field.bits;
  pt_expr *plane = pt_with(PT_OP_DIV, index, field.run);
  pt_expr *run_start = pt_affine(pt_with(PT_OP_DIV, plane, per_byte), field.run, field.start);
  pt_expr *byte = byte_at(p, pt_add(run_start, pt_with(PT_OP_REM, index, field.run)));
  pt_expr *shift = pt_affine(pt_with(PT_OP_REM, plane, per_byte), field.bits, 0);
  return low_bits(pt_binary(PT_OP_SHR, byte, pt_cast(PT_I32, shift)), field.bits);
}

static pt_expr *number_at(const packed_blocks *p, number_form form, pt_expr *index) {
  pt_expr *number = field_at(p, form.low, index);
  if (form.high.bits)
    number = pt_add(number, pt_affine(field_at(p, form.high, index), 1 << form.low.bits, 0));
  if (form.levels) {
    pt_tensor *levels = pt_constant(index->graph, PT_I8, PT_SHAPE(1 << form.low.bits), form.levels);
    return pt_load(levels, PT_AT(number));
  }
  return pt_cast(PT_I8, pt_with(PT_OP_SUB, number, form.zero));
}

/* A byte is a fraction, whose digits come out on top as it is multiplied by 3. The runs have 32, 16
 * and 4 bytes. */
static pt_expr *ternary_digit(const packed_blocks *p, pt_expr *index) {
  static const uint8_t powers[] = {1, 3, 9, 27, 81};
  static const struct {
    int first_element, start, run;
  } runs[] = {{0, 0, 32}, {160, 32, 16}, {240, 48, 4}};
  pt_expr *position = NULL, *digit = NULL;
  for (int i = 0; i < PT_COUNT(runs); i++) {
    pt_expr *within = pt_with(PT_OP_MAX, pt_with(PT_OP_SUB, index, runs[i].first_element), 0);
    pt_expr *own_position =
        pt_with(PT_OP_ADD, pt_with(PT_OP_REM, within, runs[i].run), runs[i].start);
    pt_expr *own_digit = pt_with(PT_OP_DIV, within, runs[i].run);
    pt_expr *is_earlier = pt_with(PT_OP_LT, index, runs[i].first_element);
    position = position ? pt_select(is_earlier, position, own_position) : own_position;
    digit = digit ? pt_select(is_earlier, digit, own_digit) : own_digit;
  }
  pt_tensor *table = pt_constant(index->graph, PT_U8, PT_SHAPE(PT_COUNT(powers)), powers);
  pt_expr *power = pt_cast(PT_I32, pt_load(table, PT_AT(digit)));
  pt_expr *fraction = low_bits(pt_mul(byte_at(p, position), power), 8);
  return pt_cast(PT_I8, pt_with(PT_OP_SUB, pt_with(PT_OP_SHR, pt_affine(fraction, 3, 0), 8), 1));
}

static pt_expr *word_at(const packed_blocks *p, int start, int size_bytes) {
  pt_graph *graph = p->bytes->graph;
  pt_expr *word = pt_integer(graph, PT_U32, 0);
  for (int i = 0; i < size_bytes; i++) {
    pt_expr *byte = pt_cast(PT_U32, byte_at(p, pt_position(graph, start + i)));
    word = pt_or(word, pt_with(PT_OP_SHL, byte, 8 * i));
  }
  return word;
}

static pt_expr *half_at(const packed_blocks *p, int start) {
  return pt_cast(PT_F32, pt_bitcast(PT_F16, pt_cast(PT_U16, word_at(p, start, 2))));
}

/* The last two forms are halved, since their levels are doubled. */
static pt_expr *scale_of(const packed_blocks *p) {
  if (p->format->scale == SCALE_HALF)
    return half_at(p, p->format->scale_start);
  if (p->format->scale == SCALE_FLOAT)
    return pt_bitcast(PT_F32, word_at(p, p->format->scale_start, 4));
  pt_expr *byte = byte_at(p, p->group);
  if (p->format->scale == SCALE_POWER_OF_TWO) {
    pt_expr *subnormal = pt_affine(byte, 1 << 21, 1 << 21);
    pt_expr *normal = pt_affine(byte, 1 << 23, -(1 << 23));
    return pt_bitcast(PT_F32, pt_select(pt_with(PT_OP_LT, byte, 2), subnormal, normal));
  }
  pt_expr *code = low_bits(byte, 7), *subnormal = pt_cast(PT_F32, code);
  pt_expr *normal = pt_bitcast(PT_F32, pt_affine(code, 1 << 20, (127 - 8) << 23));
  pt_expr *scale =
      pt_select(pt_with(PT_OP_LT, code, 8), pt_mul(subnormal, pt_like(normal, 0x1p-10)), normal);
  return pt_select(pt_with(PT_OP_EQ, byte, 127), pt_like(scale, 0), scale); /* not a NaN */
}

/* Of 12 bytes, four have the first four factors and four the first offsets. The others are made of
 * the upper bits of those, and the nibbles of the last four. */
static pt_expr *six_bits(const packed_blocks *p, bool is_offset) {
  enum { START = 4 };
  pt_expr *column = pt_with(PT_OP_REM, p->group, 4);
  pt_expr *first = byte_at(p, pt_with(PT_OP_ADD, column, START + (is_offset ? 4 : 0)));
  pt_expr *nibbles = byte_at(p, pt_with(PT_OP_ADD, column, START + 8));
  pt_expr *later = pt_add(low_bits(pt_with(PT_OP_SHR, nibbles, is_offset ? 4 : 0), 4),
                          pt_affine(pt_with(PT_OP_SHR, first, 6), 16, 0));
  return pt_select(pt_with(PT_OP_LT, p->group, 4), low_bits(first, 6), later);
}

static pt_expr *group_scale(const packed_blocks *p) {
  if (p->format->offset == OFFSET_IN_6_BITS)
    return pt_mul(scale_of(p), pt_cast(PT_F32, six_bits(p, false)));
  if (p->format->factors.low.bits)
    return pt_mul(scale_of(p), pt_cast(PT_F32, number_at(p, p->format->factors, p->group)));
  return scale_of(p);
}

/* Or NULL. */
static pt_expr *group_offset(const packed_blocks *p) {
  const block_format *format = p->format;
  if (format->offset == OFFSET_NONE)
    return NULL;
  pt_expr *scale = half_at(p, format->scale_start + 2);
  if (format->offset == OFFSET_ADDED)
    return scale;
  pt_expr *behind = pt_with(PT_OP_ADD, p->group, p->group_count);
  pt_expr *factor = format->offset == OFFSET_IN_6_BITS ? six_bits(p, true)
                                                       : number_at(p, format->factors, behind);
  return pt_neg(pt_mul(scale, pt_cast(PT_F32, factor)));
}

/* `shape` is that of the rules. `offset` may be NULL. */
typedef struct {
  pt_shape shape;
  pt_expr *integer, *scale, *offset;
} decoded_blocks;

static decoded_blocks decode(const block_format *format, pt_tensor *x, int64_t block_count) {
  int group = format->group ? format->group : format->elements;
  pt_shape shape = PT_SHAPE(block_count, format->elements / group, group);
  pt_index at = pt_axes(x->graph, shape);
  packed_blocks p = {.format = format,
                     .bytes = pt_view(x, PT_SHAPE(block_count, format->size_bytes)),
                     .block = at.at[0],
                     .group = at.at[1],
                     .group_count = shape.dims[1]};
  pt_expr *index = pt_add(pt_affine(p.group, group, 0), at.at[2]);
  return (decoded_blocks){.shape = shape,
                          .integer = format->integers.low.bits
                                         ? number_at(&p, format->integers, index)
                                         : ternary_digit(&p, index),
                          .scale = group_scale(&p),
                          .offset = group_offset(&p)};
}

static pt_tensor *as_floats(decoded_blocks d) {
  pt_expr *value = pt_mul(d.scale, pt_cast(PT_F32, d.integer));
  return pt_compute(PT_F32, d.shape, d.offset ? pt_add(value, d.offset) : value);
}

/* As a matrix with that many columns, whose weights stay integers on the device. An offset becomes
 * a zero point. Under a scale of 0 it has none, so there the offset is the scale of a group of
 * ones. */
static pt_tensor *as_block_weights(decoded_blocks d, int64_t columns) {
  int64_t group = d.shape.dims[2], rows = pt_shape_count(d.shape) / columns;
  pt_shape groups = PT_SHAPE(d.shape.dims[0], d.shape.dims[1]);
  pt_shape each_row = PT_SHAPE(rows, columns / group);
  pt_block_weights weights = {.block = group};
  if (d.offset) {
    pt_expr *is_flat = pt_with(PT_OP_EQ, d.scale, 0);
    pt_expr *zero = pt_select(is_flat, pt_like(d.scale, 0), pt_neg(pt_div(d.offset, d.scale)));
    weights.zeros = pt_view(pt_compute(PT_F32, groups, zero), each_row);
    d.integer = pt_select(is_flat, pt_like(d.integer, 1), d.integer);
    d.scale = pt_select(is_flat, d.offset, d.scale);
  }
  weights.values = pt_view(pt_compute(PT_I8, d.shape, d.integer), PT_SHAPE(rows, columns));
  weights.scales = pt_view(pt_compute(PT_F32, groups, d.scale), each_row);
  return pt_dequantize_blocks(weights);
}

static const block_format *format_of(const pt_onnx_node *node) {
  static const char prefix[] = "gguf:";
  const char *name = pt_onnx_string(node, "format", ""), *known = "";
  for (int i = 0; i < PT_COUNT(formats); i++) {
    if (pt_starts_with(name, prefix) && strcmp(name + strlen(prefix), formats[i].name) == 0)
      return &formats[i];
    known = pt_format(node->ctx, "%s %s", known, formats[i].name);
  }
  pt_fail(node->ctx, "the format '%s' is not supported; after '%s' may come:%s", name, prefix,
          known);
}

static void import_packed(pt_onnx_node *node) {
  const block_format *format = format_of(node);
  pt_tensor *x = pt_onnx_input_of_rank(node, 0, 1, 1);
  pt_shape shape = pt_onnx_shape(node, pt_onnx_ints(node, "shape"));
  pt_type type = pt_onnx_type(node, "output_dtype", PT_F32);
  if (x->type != PT_U8 || !pt_type_is_float(type))
    pt_fail(node->ctx, "it makes floats of u8, not %s of %s", pt_type_name(type),
            pt_type_name(x->type));
  pt_shape_check(node->ctx, shape, PT_F32);
  int64_t block_count = pt_shape_count(shape) / format->elements;
  int64_t columns = shape.rank > 0 ? shape.dims[shape.rank - 1] : 1;
  if (columns % format->elements != 0 || pt_tensor_count(x) != block_count * format->size_bytes)
    pt_fail(node->ctx,
            "%" PRId64 " bytes do not hold the rows of %s, in blocks of %d elements and %d bytes",
            pt_tensor_count(x), pt_shape_text(node->ctx, shape), format->elements,
            format->size_bytes);
  decoded_blocks d = decode(format, x, block_count);
  pt_tensor *y = x->is_constant && block_count > 0 ? as_block_weights(d, columns) : as_floats(d);
  pt_onnx_output(node, 0, pt_convert(pt_view(y, shape), type));
}

static const pt_onnx_operator operators[] = {
    {"DequantizePacked", import_packed, 1, "format output_dtype shape", 0},
};

PT_ONNX_FAMILY(pt_onnx_gguf, "Quantization", "ai.onnx", operators);
