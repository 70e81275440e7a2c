/* The real Fourier transforms of TFLite Micro's signal library. On integers the result depends on
 * where the steps round, so they are KISS FFT's: a half-length complex transform in stages of radix
 * 2 and 4, each of which first divides by its radix. Complex numbers are pairs on the last axis. */
#include "import/tflite/operator.h"
#include "ops/movement.h"

#include <math.h>

enum { MAX_LENGTH = 1 << 16 };

typedef struct {
  pt_expr *re, *im;
} complex_number;

typedef struct {
  pt_graph *graph;
  pt_type type, wide; /* of samples, and of their products */
  int point;          /* bits behind it; 0 for floats */
  int64_t rows, half; /* half the real length */
  bool inverse;
} transform;

static complex_number add(complex_number a, complex_number b) {
  return (complex_number){pt_add(a.re, b.re), pt_add(a.im, b.im)};
}
static complex_number subtract(complex_number a, complex_number b) {
  return (complex_number){pt_sub(a.re, b.re), pt_sub(a.im, b.im)};
}
static complex_number conjugate(complex_number a) { return (complex_number){a.re, pt_neg(a.im)}; }
static complex_number choose(pt_expr *condition, complex_number a, complex_number b) {
  return (complex_number){pt_select(condition, a.re, b.re), pt_select(condition, a.im, b.im)};
}

static pt_expr *wrap(const transform *t, pt_expr *x) {
  return pt_cast(t->wide, pt_cast(t->type, x));
}
static complex_number wrapped(const transform *t, complex_number a) {
  return (complex_number){wrap(t, a.re), wrap(t, a.im)};
}
static int64_t one(const transform *t) { return t->point ? (INT64_C(1) << t->point) - 1 : 1; }

static complex_number rounded(const transform *t, pt_expr *re, pt_expr *im) {
  if (!t->point)
    return (complex_number){re, im};
  int64_t half = INT64_C(1) << (t->point - 1);
  return wrapped(t, (complex_number){pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, re, half), t->point),
                                     pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, im, half), t->point)});
}

static complex_number multiply(const transform *t, complex_number a, complex_number b) {
  return rounded(t, pt_sub(pt_mul(a.re, b.re), pt_mul(a.im, b.im)),
                 pt_add(pt_mul(a.re, b.im), pt_mul(a.im, b.re)));
}

static complex_number make_room(const transform *t, complex_number a, int radix) {
  return t->point ? rounded(t, pt_with(PT_OP_MUL, a.re, one(t) / radix),
                            pt_with(PT_OP_MUL, a.im, one(t) / radix))
                  : a;
}

/* x is [rows, entries, 2]. */
static complex_number load(const transform *t, pt_tensor *x, pt_expr *row, pt_expr *entry) {
  return (complex_number){
      pt_cast(t->wide, pt_load(x, PT_AT(row, entry, pt_position(t->graph, 0)))),
      pt_cast(t->wide, pt_load(x, PT_AT(row, entry, pt_position(t->graph, 1))))};
}

static pt_tensor *store(const transform *t, int64_t entries, complex_number value) {
  return pt_compute(t->type, PT_SHAPE(t->rows, entries, 2),
                    pt_select(pt_with(PT_OP_EQ, pt_axis(t->graph, 2, 2), 0), value.re, value.im));
}

/* A table of exp(-+ i pi (first + k * step)). */
static pt_tensor *rotations(const transform *t, int64_t count, double first, double step) {
  void *data = pt_alloc(t->graph->ctx, 2 * (size_t)count, (size_t)pt_type_bytes(t->type));
  for (int64_t i = 0; i < 2 * count; i++) {
    double angle = (t->inverse ? M_PI : -M_PI) * (first + (double)(i >> 1) * step),
           part = i % 2 ? sin(angle) : cos(angle);
    pt_scalar value = {.f = t->point ? floor(0.5 + (double)one(t) * part) : part};
    pt_scalar_write(t->type, data, i, pt_scalar_cast(PT_F64, value, t->type));
  }
  return pt_constant(t->graph, t->type, PT_SHAPE(1, count, 2), data);
}

/* x holds transforms of `length` points, one for each of the interleaved subsequences. Joins them
 * `radix` at a time. */
static pt_tensor *stage(const transform *t, pt_tensor *x, pt_tensor *turns, int64_t length,
                        int radix) {
  int64_t part = t->half / radix;
  pt_expr *row = pt_axis(t->graph, 0, t->rows), *entry = pt_axis(t->graph, 1, t->half);
  pt_expr *k = pt_with(PT_OP_REM, entry, length), *which = pt_with(PT_OP_DIV, entry, part);
  complex_number value = make_room(t, load(t, x, row, entry), radix);
  complex_number turn = load(t, turns, row, pt_with(PT_OP_MUL, pt_mul(which, k), part / length));
  x = store(t, t->half, choose(pt_with(PT_OP_EQ, which, 0), value, multiply(t, value, turn)));

  pt_expr *first = pt_add(pt_affine(pt_with(PT_OP_DIV, entry, length * radix), length, 0), k);
  pt_expr *output = pt_with(PT_OP_REM, pt_with(PT_OP_DIV, entry, length), radix);
  pt_expr *is_even = pt_with(PT_OP_EQ, pt_with(PT_OP_REM, output, 2), 0);
  complex_number pairs[2];
  for (int i = 0; i < radix / 2; i++) {
    complex_number a = load(t, x, row, pt_with(PT_OP_ADD, first, i * part)),
                   b = load(t, x, row, pt_with(PT_OP_ADD, first, (i + radix / 2) * part));
    pairs[i] = choose(is_even, add(a, b), subtract(a, b));
  }
  if (radix == 2)
    return store(t, t->half, pairs[0]);
  complex_number odd = pairs[1], quarter = t->inverse ? (complex_number){pt_neg(odd.im), odd.re}
                                                      : (complex_number){odd.im, pt_neg(odd.re)};
  odd = choose(is_even, odd, quarter);
  return store(t, t->half,
               choose(pt_with(PT_OP_LT, output, 2), add(pairs[0], odd), subtract(pairs[0], odd)));
}

static pt_tensor *complex_transform(const transform *t, pt_tensor *x) {
  pt_tensor *turns = rotations(t, t->half, 0, 2.0 / (double)t->half);
  for (int64_t length = 1; length < t->half;) {
    int radix = ilogb((double)t->half / (double)length) % 2 ? 2 : 4;
    x = stage(t, x, turns, length, radix);
    length *= radix;
  }
  return x;
}

/* Between the half-length transform and the real one: entries k and half - k mix. */
static complex_number mix(const transform *t, pt_tensor *x, pt_expr *row, pt_expr *entry) {
  pt_expr *k = pt_min(entry, pt_affine(entry, -1, t->half));
  complex_number a = make_room(t, load(t, x, row, k), 2);
  complex_number b =
      make_room(t, wrapped(t, conjugate(load(t, x, row, pt_affine(k, -1, t->half)))), 2);
  complex_number turn = load(t, rotations(t, t->half / 2 + 1, 0.5, 1.0 / (double)t->half), row, k);
  complex_number even = wrapped(t, add(a, b)), odd = multiply(t, wrapped(t, subtract(a, b)), turn);
  return choose(pt_with(PT_OP_LT, entry, t->half / 2), add(even, odd),
                conjugate(subtract(even, odd)));
}

static pt_expr *halve(const transform *t, pt_expr *x) {
  return t->point ? pt_with(PT_OP_SHR, x, 1) : pt_mul(x, pt_like(x, 0.5));
}

static pt_tensor *forward(const transform *t, pt_tensor *x) {
  x = complex_transform(t, x);
  pt_expr *row = pt_axis(t->graph, 0, t->rows), *entry = pt_axis(t->graph, 1, t->half + 1);
  complex_number first = make_room(t, load(t, x, row, pt_position(t->graph, 0)), 2),
                 mixed = mix(t, x, row, entry);
  complex_number end = {pt_select(pt_with(PT_OP_EQ, entry, 0), pt_add(first.re, first.im),
                                  pt_sub(first.re, first.im)),
                        pt_like(first.re, 0)};
  pt_expr *is_end = pt_with(PT_OP_EQ, pt_with(PT_OP_REM, entry, t->half), 0);
  return store(t, t->half + 1,
               choose(is_end, end, (complex_number){halve(t, mixed.re), halve(t, mixed.im)}));
}

static pt_tensor *backward(const transform *t, pt_tensor *x) {
  pt_expr *row = pt_axis(t->graph, 0, t->rows), *entry = pt_axis(t->graph, 1, t->half);
  pt_expr *first = load(t, x, row, pt_position(t->graph, 0)).re,
          *last = load(t, x, row, pt_position(t->graph, t->half)).re;
  complex_number ends =
      make_room(t, wrapped(t, (complex_number){pt_add(first, last), pt_sub(first, last)}), 2);
  x = complex_transform(
      t, store(t, t->half, choose(pt_with(PT_OP_EQ, entry, 0), ends, mix(t, x, row, entry))));
  pt_expr *sample = pt_element(x);
  return t->point ? x
                  : pt_compute(x->type, x->shape,
                               pt_mul(sample, pt_like(sample, 0.5 / (double)t->half)));
}

static void translate(const pt_tflite_op *op) {
  pt_tensor *x = pt_tflite_input(op, 0);
  int64_t length = pt_tflite_custom_count(op, "fft_length", NAN);
  if (length < 4 || length > MAX_LENGTH || (length & (length - 1)) != 0)
    pt_fail(op->ctx, "the length must be a power of two from 4 to %d, not %" PRId64, MAX_LENGTH,
            length);
  if (x->type != PT_F32 && x->type != PT_I16 && x->type != PT_I32)
    pt_tflite_refuse_type(op, op->inputs[0]);
  int last = pt_resolve_axis(op->ctx, -1, x->shape.rank);
  pt_shape shape = x->shape;
  shape.dims[last] = 1;
  transform t = {.graph = op->graph,
                 .type = x->type,
                 .wide = x->type == PT_I16   ? PT_I32
                         : x->type == PT_I32 ? PT_I64
                                             : PT_F32,
                 .point = x->type == PT_F32 ? 0 : pt_type_bits(x->type) - 1,
                 .rows = pt_shape_count(shape),
                 .half = length / 2,
                 .inverse = op->kind->variant};
  if (t.inverse) {
    x = backward(&t, pt_view(x, PT_SHAPE(t.rows, t.half + 1, 2)));
  } else {
    int64_t none[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
    after[last] = length - x->shape.dims[last];
    x = pt_pad(x, none, after, PT_PAD_CONSTANT, pt_integer(op->graph, x->type, 0));
    x = forward(&t, pt_view(x, PT_SHAPE(t.rows, t.half, 2)));
  }
  shape.dims[last] = 2 * x->shape.dims[1];
  pt_tflite_give(op, pt_view(x, shape));
}

static const pt_tflite_operator operators[] = {{"SignalRfft", translate, false},
                                               {"SignalIrfft", translate, true}};
PT_TFLITE_FAMILY(pt_tflite_fourier, operators);
