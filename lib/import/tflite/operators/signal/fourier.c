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
} fft_format;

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

static pt_expr *wrap(const fft_format *fft, pt_expr *x) {
  return pt_cast(fft->wide, pt_cast(fft->type, x));
}
static complex_number wrapped(const fft_format *fft, complex_number a) {
  return (complex_number){wrap(fft, a.re), wrap(fft, a.im)};
}
static int64_t one(const fft_format *fft) {
  return fft->point ? (INT64_C(1) << fft->point) - 1 : 1;
}

static complex_number rounded(const fft_format *fft, pt_expr *re, pt_expr *im) {
  if (!fft->point)
    return (complex_number){re, im};
  int64_t half = INT64_C(1) << (fft->point - 1);
  return wrapped(fft,
                 (complex_number){pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, re, half), fft->point),
                                  pt_with(PT_OP_SHR, pt_with(PT_OP_ADD, im, half), fft->point)});
}

static complex_number multiply(const fft_format *fft, complex_number a, complex_number b) {
  return rounded(fft, pt_sub(pt_mul(a.re, b.re), pt_mul(a.im, b.im)),
                 pt_add(pt_mul(a.re, b.im), pt_mul(a.im, b.re)));
}

static complex_number make_room(const fft_format *fft, complex_number a, int radix) {
  return fft->point ? rounded(fft, pt_with(PT_OP_MUL, a.re, one(fft) / radix),
                              pt_with(PT_OP_MUL, a.im, one(fft) / radix))
                    : a;
}

/* x is [rows, entries, 2]. */
static complex_number load(const fft_format *fft, pt_tensor *x, pt_expr *row, pt_expr *entry) {
  return (complex_number){
      pt_cast(fft->wide, pt_load(x, PT_AT(row, entry, pt_position(fft->graph, 0)))),
      pt_cast(fft->wide, pt_load(x, PT_AT(row, entry, pt_position(fft->graph, 1))))};
}

static pt_tensor *store(const fft_format *fft, int64_t entries, complex_number value) {
  return pt_compute(fft->type, PT_SHAPE(fft->rows, entries, 2),
                    pt_select(pt_with(PT_OP_EQ, pt_axis(fft->graph, 2, 2), 0), value.re, value.im));
}

/* A table of exp(-+ i pi (first + k * step)). */
static pt_tensor *rotations(const fft_format *fft, int64_t count, double first, double step) {
  void *data = pt_alloc(fft->graph->ctx, 2 * (size_t)count, (size_t)pt_type_bytes(fft->type));
  for (int64_t i = 0; i < 2 * count; i++) {
    double angle = (fft->inverse ? M_PI : -M_PI) * (first + (double)(i >> 1) * step),
           part = i % 2 ? sin(angle) : cos(angle);
    pt_scalar value = {.f = fft->point ? floor(0.5 + (double)one(fft) * part) : part};
    pt_scalar_write(fft->type, data, i, pt_scalar_cast(PT_F64, value, fft->type));
  }
  return pt_constant(fft->graph, fft->type, PT_SHAPE(1, count, 2), data);
}

/* x holds transforms of `length` points, one for each of the interleaved subsequences. Joins them
 * `radix` at a time. */
static pt_tensor *stage(const fft_format *fft, pt_tensor *x, pt_tensor *twiddles, int64_t length,
                        int radix) {
  int64_t part = fft->half / radix;
  pt_expr *row = pt_axis(fft->graph, 0, fft->rows), *entry = pt_axis(fft->graph, 1, fft->half);
  pt_expr *k = pt_with(PT_OP_REM, entry, length), *which = pt_with(PT_OP_DIV, entry, part);
  complex_number value = make_room(fft, load(fft, x, row, entry), radix);
  complex_number twiddle =
      load(fft, twiddles, row, pt_with(PT_OP_MUL, pt_mul(which, k), part / length));
  x = store(fft, fft->half,
            choose(pt_with(PT_OP_EQ, which, 0), value, multiply(fft, value, twiddle)));

  pt_expr *first = pt_add(pt_affine(pt_with(PT_OP_DIV, entry, length * radix), length, 0), k);
  pt_expr *output = pt_with(PT_OP_REM, pt_with(PT_OP_DIV, entry, length), radix);
  pt_expr *is_even = pt_with(PT_OP_EQ, pt_with(PT_OP_REM, output, 2), 0);
  complex_number pairs[2];
  for (int i = 0; i < radix / 2; i++) {
    complex_number a = load(fft, x, row, pt_with(PT_OP_ADD, first, i * part)),
                   b = load(fft, x, row, pt_with(PT_OP_ADD, first, (i + radix / 2) * part));
    pairs[i] = choose(is_even, add(a, b), subtract(a, b));
  }
  if (radix == 2)
    return store(fft, fft->half, pairs[0]);
  complex_number odd = pairs[1], quarter = fft->inverse ? (complex_number){pt_neg(odd.im), odd.re}
                                                        : (complex_number){odd.im, pt_neg(odd.re)};
  odd = choose(is_even, odd, quarter);
  return store(fft, fft->half,
               choose(pt_with(PT_OP_LT, output, 2), add(pairs[0], odd), subtract(pairs[0], odd)));
}

static pt_tensor *complex_transform(const fft_format *fft, pt_tensor *x) {
  pt_tensor *twiddles = rotations(fft, fft->half, 0, 2.0 / (double)fft->half);
  for (int64_t length = 1; length < fft->half;) {
    int radix = ilogb((double)fft->half / (double)length) % 2 ? 2 : 4;
    x = stage(fft, x, twiddles, length, radix);
    length *= radix;
  }
  return x;
}

/* Between the half-length transform and the real one: entries k and half - k mix. */
static complex_number mix(const fft_format *fft, pt_tensor *x, pt_expr *row, pt_expr *entry) {
  pt_expr *k = pt_min(entry, pt_affine(entry, -1, fft->half));
  complex_number a = make_room(fft, load(fft, x, row, k), 2);
  complex_number b =
      make_room(fft, wrapped(fft, conjugate(load(fft, x, row, pt_affine(k, -1, fft->half)))), 2);
  complex_number twiddle =
      load(fft, rotations(fft, fft->half / 2 + 1, 0.5, 1.0 / (double)fft->half), row, k);
  complex_number even = wrapped(fft, add(a, b)),
                 odd = multiply(fft, wrapped(fft, subtract(a, b)), twiddle);
  return choose(pt_with(PT_OP_LT, entry, fft->half / 2), add(even, odd),
                conjugate(subtract(even, odd)));
}

static pt_expr *halve(const fft_format *fft, pt_expr *x) {
  return fft->point ? pt_with(PT_OP_SHR, x, 1) : pt_mul(x, pt_like(x, 0.5));
}

static pt_tensor *forward(const fft_format *fft, pt_tensor *x) {
  x = complex_transform(fft, x);
  pt_expr *row = pt_axis(fft->graph, 0, fft->rows), *entry = pt_axis(fft->graph, 1, fft->half + 1);
  complex_number first = make_room(fft, load(fft, x, row, pt_position(fft->graph, 0)), 2),
                 mixed = mix(fft, x, row, entry);
  complex_number end = {pt_select(pt_with(PT_OP_EQ, entry, 0), pt_add(first.re, first.im),
                                  pt_sub(first.re, first.im)),
                        pt_like(first.re, 0)};
  pt_expr *is_end = pt_with(PT_OP_EQ, pt_with(PT_OP_REM, entry, fft->half), 0);
  return store(fft, fft->half + 1,
               choose(is_end, end, (complex_number){halve(fft, mixed.re), halve(fft, mixed.im)}));
}

static pt_tensor *backward(const fft_format *fft, pt_tensor *x) {
  pt_expr *row = pt_axis(fft->graph, 0, fft->rows), *entry = pt_axis(fft->graph, 1, fft->half);
  pt_expr *first = load(fft, x, row, pt_position(fft->graph, 0)).re,
          *last = load(fft, x, row, pt_position(fft->graph, fft->half)).re;
  complex_number ends =
      make_room(fft, wrapped(fft, (complex_number){pt_add(first, last), pt_sub(first, last)}), 2);
  x = complex_transform(
      fft,
      store(fft, fft->half, choose(pt_with(PT_OP_EQ, entry, 0), ends, mix(fft, x, row, entry))));
  pt_expr *sample = pt_element(x);
  return fft->point ? x
                    : pt_compute(x->type, x->shape,
                                 pt_mul(sample, pt_like(sample, 0.5 / (double)fft->half)));
}

static pt_type product_type(pt_type sample) {
  if (sample == PT_F32)
    return PT_F32;
  return sample == PT_I16 ? PT_I32 : PT_I64;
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
  fft_format fft = {.graph = op->graph,
                    .type = x->type,
                    .wide = product_type(x->type),
                    .point = x->type == PT_F32 ? 0 : pt_type_bits(x->type) - 1,
                    .rows = pt_shape_count(shape),
                    .half = length / 2,
                    .inverse = op->kind->variant};
  if (fft.inverse) {
    x = backward(&fft, pt_view(x, PT_SHAPE(fft.rows, fft.half + 1, 2)));
  } else {
    int64_t none[PT_MAX_RANK] = {0}, after[PT_MAX_RANK] = {0};
    after[last] = length - x->shape.dims[last];
    x = pt_pad(x, none, after, PT_PAD_CONSTANT, pt_integer(op->graph, x->type, 0));
    x = forward(&fft, pt_view(x, PT_SHAPE(fft.rows, fft.half, 2)));
  }
  shape.dims[last] = 2 * x->shape.dims[1];
  pt_tflite_give(op, pt_view(x, shape));
}

static const pt_tflite_operator operators[] = {{"SignalRfft", translate, false},
                                               {"SignalIrfft", translate, true}};
PT_TFLITE_FAMILY(pt_tflite_fourier, operators);
