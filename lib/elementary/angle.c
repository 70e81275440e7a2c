/* Payne and Hanek's reduction of an angle, in integers. Of the digits of 1 / (2 pi), those that
 * come to whole turns when multiplied by x are skipped, and those too small to matter are too. */
#include "elementary/coefficients.h"
#include "elementary/elementary.h"
#include "elementary/parts.h"

#include <math.h>

enum { MAX_LIMBS = 8 };

/* u32 digits, the least significant first. */
typedef struct {
  int count;
  pt_expr *limbs[MAX_LIMBS];
} long_number;

static long_number split_word(pt_expr *word) {
  long_number number = {.count = pt_type_bits(word->type) / 32};
  for (int i = 0; i < number.count; i++)
    number.limbs[i] = pt_cast(PT_U32, pt_with(PT_OP_SHR, word, 32 * i));
  return number;
}

/* The word of this type that ends `skipped` words below the top. */
static pt_expr *top_word(long_number number, pt_type type, int skipped) {
  int count = pt_type_bits(type) / 32, first = number.count - (skipped + 1) * count;
  pt_expr *word = pt_cast(type, number.limbs[first]);
  for (int i = 1; i < count; i++)
    word = pt_or(word, pt_with(PT_OP_SHL, pt_cast(type, number.limbs[first + i]), 32 * i));
  return word;
}

/* The low `count` limbs of the product. */
static long_number multiply(long_number a, long_number b, int count) {
  assert(a.limbs[0]);
  pt_graph *graph = a.limbs[0]->graph;
  long_number product = {.count = count};
  for (int i = 0; i < count; i++)
    product.limbs[i] = pt_integer(graph, PT_U32, 0);
  for (int i = 0; i < a.count; i++) {
    pt_expr *carry = pt_integer(graph, PT_U64, 0);
    for (int j = 0; j <= b.count && i + j < count; j++) {
      pt_expr *sum = pt_add(carry, pt_cast(PT_U64, product.limbs[i + j]));
      if (j < b.count)
        sum = pt_add(sum, pt_mul(pt_cast(PT_U64, a.limbs[i]), pt_cast(PT_U64, b.limbs[j])));
      product.limbs[i + j] = pt_cast(PT_U32, sum);
      carry = pt_with(PT_OP_SHR, sum, 32);
    }
  }
  return product;
}

/* turn_digits[first + offset], by a select for each bit of the offset from `weight` up. */
static pt_expr *turn_digit(int first, pt_expr *offset, int weight) {
  if (weight > offset->range.high)
    return pt_integer(offset->graph, PT_U32,
                      first < PT_COUNT(turn_digits) ? turn_digits[first] : 0);
  return pt_select(pt_with(PT_OP_EQ, pt_with(PT_OP_AND, offset, weight), 0),
                   turn_digit(first, offset, 2 * weight),
                   turn_digit(first + weight, offset, 2 * weight));
}

/* The high word of the pair, shifted left. */
static pt_expr *funnel(pt_expr *high, pt_expr *low, pt_expr *shift) {
  pt_expr *back = pt_sub(pt_like(shift, pt_type_bits(shift->type)), shift);
  return pt_or(pt_binary(PT_OP_SHL, high, shift), pt_binary(PT_OP_SHR, low, back));
}

/* The fraction of |x| / (2 pi), in three times x's width. */
static long_number fraction_of_turn(pt_expr *x, pt_float_format format) {
  pt_expr *magnitude = pt_magnitude_bits(x);
  pt_expr *field = pt_cast(PT_U32, pt_with(PT_OP_SHR, magnitude, format.fraction));
  pt_expr *skipped = pt_with(PT_OP_SUB, pt_with(PT_OP_MAX, field, format.bias - 1),
                             format.bias + format.fraction - 64);
  pt_expr *words = pt_with(PT_OP_SHR, skipped, 5), *shift = pt_with(PT_OP_AND, skipped, 31);
  long_number digits = {.count = 3 * format.width / 32};
  for (int i = 0; i < digits.count; i++)
    digits.limbs[digits.count - 1 - i] =
        funnel(turn_digit(i, words, 1), turn_digit(i + 1, words, 1), shift);
  int64_t one = INT64_C(1) << format.fraction;
  pt_expr *significand = pt_with(PT_OP_OR, pt_with(PT_OP_AND, magnitude, one - 1), one);
  return multiply(split_word(significand), digits, digits.count);
}

pt_reduced_angle pt_reduce_angle(pt_expr *x) {
  const uint64_t quarter_pi = UINT64_C(0xC90FDAA22168C235);
  pt_float_format format = pt_format_of(x->type);
  pt_type word = x->type == PT_F64 ? PT_U64 : PT_U32;
  long_number turn = fraction_of_turn(x, format);
  pt_expr *eighths = pt_with(PT_OP_SHR, turn.limbs[turn.count - 1], 29);

  /* What follows the two bits of the quadrant is a signed fraction of pi/2. */
  pt_expr *past = pt_with(PT_OP_AND, eighths, 1), *flip = pt_neg(pt_cast(word, past));
  pt_expr *high = pt_binary(PT_OP_XOR, top_word(turn, word, 0), flip);
  pt_expr *low = pt_binary(PT_OP_XOR, top_word(turn, word, 1), flip);
  high = pt_with(PT_OP_AND, high, (int64_t)(UINT64_MAX >> (66 - format.width)));
  pt_expr *zeros = pt_unary(PT_OP_CLZ, high);
  long_number leading = split_word(funnel(high, low, zeros));
  long_number factor =
      split_word(pt_integer(x->graph, word, (int64_t)(quarter_pi >> (64 - format.width))));
  pt_expr *radians = top_word(multiply(leading, factor, 2 * leading.count), word, 0);
  pt_expr *exponent =
      pt_sub(pt_integer(x->graph, format.bits, 3 - format.width), pt_cast(format.bits, zeros));
  pt_expr *rest = pt_mul(pt_cast(x->type, radians), pt_power_of_two(x->type, exponent));
  return (pt_reduced_angle){.quarter = pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, eighths, 1), 1),
                            .rest = pt_select(pt_with(PT_OP_EQ, past, 0), rest, pt_neg(rest))};
}

/* Of two numbers with 30 bits behind the point. */
static pt_expr *fixed_product(pt_expr *a, pt_expr *b) {
  pt_expr *high = pt_with(PT_OP_SHR, pt_mul(pt_cast(PT_I64, a), pt_cast(PT_I64, b)), 32);
  return pt_with(PT_OP_SHL, pt_cast(PT_I32, high), 2);
}

pt_expr *pt_fixed_sine(pt_expr *x, bool is_cosine) {
  enum { QUARTER = 1 << PT_FIXED_SINE_BITS, HIGHEST_POWER = 13 };
  pt_float_format format = pt_format_of(PT_F32);
  /* An angle below 1/2 has been taken as if it had that exponent. */
  pt_expr *field = pt_with(PT_OP_SHR, pt_magnitude_bits(x), format.fraction);
  pt_expr *excess = pt_with(PT_OP_MAX, pt_sub(pt_like(field, format.bias - 1), field), 0);
  pt_expr *turn = top_word(fraction_of_turn(x, format), PT_U32, 0);
  turn = pt_cast(PT_I32, pt_binary(PT_OP_SHR, turn, pt_cast(PT_U32, excess)));
  turn = is_cosine ? pt_with(PT_OP_ADD, turn, QUARTER)
                   : pt_select(pt_has_sign_bit(x), pt_neg(turn), turn);
  pt_expr *is_behind = pt_with(PT_OP_LT, pt_with(PT_OP_ADD, turn, QUARTER), 0);
  pt_expr *t = pt_select(is_behind, pt_sub(pt_like(turn, INT32_MIN), turn), turn);
  /* Taylor's series of sin(t * pi/2). */
  pt_expr *square = fixed_product(t, t), *sum = pt_like(t, 0);
  for (int power = HIGHEST_POWER; power >= 1; power -= 2) {
    double term = pow(M_PI_2, power) / tgamma(power + 1) * (power % 4 == 1 ? QUARTER : -QUARTER);
    sum = pt_with(PT_OP_ADD, fixed_product(sum, square), llrint(term));
  }
  return pt_select(pt_magnitude_below(x, INFINITY), fixed_product(sum, t), pt_like(t, 0));
}
