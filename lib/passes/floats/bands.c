/* A product with a constant matrix whose rows are zero outside a short band, as those of a mel
 * filter bank are, sums only over the bands:
 *
 *   y[j] = sum(k < 257, x[k] * w[j, k])   =>   y[j] = sum(k < 36, x[start[j] + k] * bands[j, k])
 *
 * Zero times an infinity or a NaN is NaN. So a sum whose band misses such an element of x is
 * made NaN, as it was. */
#include "passes/passes.h"

#include "graph/linear.h"
#include "graph/rewrite.h"
#include "graph/traverse.h"
#include "ops/shape.h"
#include "passes/fusion/reindex.h"
#include "support/arithmetic.h"

#include <float.h>
#include <math.h>

/* From instruction counts on Cortex-M4 and M55. */
enum {
  TERM_COST = 4,   /* a term in the generic loops, in those of a tuned dense kernel */
  SETUP_TERMS = 4, /* what starting a band costs */
  LEAST_ROWS = 16, /* that repay the search for infinities */
  WIDTH_STEP = 4,  /* a band fills whole vectors */
};

/* sum(counter, x * weights[offset + row * row_step + counter * counter_step]) */
typedef struct {
  pt_expr *counter, *x, *row;
  const void *weights;
  int64_t offset, row_step, counter_step;
} matrix_product;

static bool match_factors(pt_expr *x, const pt_expr *weight, matrix_product *p) {
  if (x->op != PT_OP_LOAD || x->tensor->is_constant || weight->op != PT_OP_LOAD ||
      !weight->tensor->data)
    return false;
  pt_linear place =
      pt_linear_form(pt_flatten_index(x->graph, weight->tensor->shape, pt_load_index(weight)));
  if (place.count != 2 || place.terms[0].atom->op != PT_OP_VARIABLE ||
      place.terms[1].atom != p->counter)
    return false;
  p->x = x;
  p->row = place.terms[0].atom;
  p->weights = weight->tensor->data;
  p->offset = place.offset;
  p->row_step = place.terms[0].scale;
  p->counter_step = place.terms[1].scale;
  return !(x->variables & p->row->variables);
}

static bool match_product(const pt_expr *e, matrix_product *p) {
  if (e->op != PT_OP_REDUCE_SUM || e->type != PT_F32 || e->variables >> PT_SLOT_COUNTER ||
      e->operands[1]->op != PT_OP_MUL)
    return false;
  p->counter = e->operands[0];
  pt_expr *const *factors = e->operands[1]->operands;
  return match_factors(factors[0], factors[1], p) || match_factors(factors[1], factors[0], p);
}

static float weight_at(const matrix_product *p, int64_t row, int64_t k) {
  int64_t position = p->offset + row * p->row_step + k * p->counter_step;
  return (float)pt_scalar_read(PT_F32, p->weights, position).f;
}

/* The depth if the row is all zeros. */
static int64_t band_start(const matrix_product *p, int64_t row) {
  int64_t k = 0;
  while (k < pt_trips(p->counter) && weight_at(p, row, k) == 0)
    k++;
  return k;
}

/* One that holds every band; 0 if that would not pay. */
static int64_t band_width(const matrix_product *p) {
  int64_t depth = pt_trips(p->counter), width = WIDTH_STEP;
  for (int64_t row = 0; row < pt_trips(p->row); row++) {
    int64_t start = band_start(p, row), end = depth;
    while (end > start && weight_at(p, row, end - 1) == 0)
      end--;
    width = pt_max64(width, pt_round_up64(end - start, WIDTH_STEP));
    if (TERM_COST * (width + SETUP_TERMS) > depth)
      return 0;
  }
  return pt_trips(p->row) >= LEAST_ROWS ? width : 0;
}

typedef struct {
  pt_shape shape;         /* of the node at hand */
  int64_t terms_per_trip; /* scalar loops are unrolled here, and vector loops by their lanes */
} band_pass;

static pt_expr *with_counter(const matrix_product *p, pt_expr *e, pt_expr *position) {
  pt_expr *values[PT_SLOT_COUNT] = {0};
  values[p->counter->slot] = position;
  return pt_substitute(e, values);
}

static pt_expr *counter_of(const matrix_product *p, int64_t trips) {
  return pt_counter(p->x->graph, p->counter->slot - PT_SLOT_COUNTER, trips);
}

/* Of a term over counter_of(p, count). */
static pt_expr *sum_terms(const band_pass *pass, const matrix_product *p, pt_expr *term,
                          int64_t count) {
  int64_t step = pass->terms_per_trip;
  pt_expr *trip = counter_of(p, count / step);
  pt_expr *body = with_counter(p, term, pt_affine(trip, step, 0));
  for (int64_t i = 1; i < step; i++)
    body = pt_add(body, with_counter(p, term, pt_affine(trip, step, i)));
  pt_expr *sum = pt_reduce(PT_OP_REDUCE_SUM, trip, body);
  for (int64_t k = count - count % step; k < count; k++)
    sum = pt_add(sum, with_counter(p, term, pt_position(term->graph, k)));
  return sum;
}

/* How many elements of x are finite from its front on, and from its back on: at 0 and 1 of the
 * rows' axis. A cheap sum usually shows that all are. */
static pt_tensor *finite_stretches(const band_pass *pass, const matrix_product *p) {
  pt_graph *graph = p->x->graph;
  int64_t depth = pt_trips(p->counter);
  pt_shape shape = pt_reduced_shape(pass->shape, ~p->x->variables);
  pt_expr *zeros = sum_terms(pass, p, pt_mul(p->x, pt_like(p->x, 0)), depth);
  pt_expr *all_finite = pt_element(pt_compute(PT_BOOL, shape, pt_lt(zeros, pt_like(zeros, 1))));

  shape.dims[p->row->slot] = 2;
  pt_expr *from_front = pt_with(PT_OP_EQ, pt_axis(graph, p->row->slot, 2), 0);
  pt_expr *distance = pt_select(from_front, p->counter, pt_affine(p->counter, -1, depth - 1));
  pt_expr *is_finite = pt_le(pt_unary(PT_OP_ABS, p->x), pt_like(p->x, FLT_MAX));
  pt_expr *all = pt_integer(graph, PT_I32, depth);
  pt_expr *nearest =
      pt_reduce(PT_OP_REDUCE_MIN, p->counter, pt_select(is_finite, all, pt_cast(PT_I32, distance)));
  return pt_compute(PT_I32, shape, pt_select(all_finite, all, nearest));
}

/* NaN if the band leaves out an element that is not finite, and else 0. */
static pt_expr *sum_outside_band(const band_pass *pass, const matrix_product *p, pt_expr *start,
                                 int64_t width) {
  pt_tensor *stretches = finite_stretches(pass, p);
  pt_index at = pt_axes(start->graph, stretches->shape);
  pt_expr *outside[] = {start, pt_affine(start, -1, pt_trips(p->counter) - width)};
  pt_expr *sum = pt_like(p->x, 0);
  for (int end = 0; end < 2; end++) {
    at.at[p->row->slot] = pt_position(start->graph, end);
    sum = pt_select(pt_lt(pt_load(stretches, at), outside[end]), pt_like(sum, NAN), sum);
  }
  return sum;
}

static pt_expr *sum_over_bands(pt_expr *e, void *user) {
  const band_pass *pass = user;
  matrix_product p;
  int64_t width = match_product(e, &p) ? band_width(&p) : 0;
  if (width == 0)
    return e;
  pt_graph *graph = e->graph;
  int64_t rows = pt_trips(p.row), depth = pt_trips(p.counter);
  int32_t *starts = PT_NEW_ARRAY(graph->ctx, int32_t, rows);
  float *bands = PT_NEW_ARRAY(graph->ctx, float, rows *width);
  for (int64_t row = 0; row < rows; row++) {
    starts[row] = (int32_t)pt_min64(band_start(&p, row), depth - width);
    for (int64_t k = 0; k < width; k++)
      bands[row * width + k] = weight_at(&p, row, starts[row] + k);
  }
  pt_expr *start = pt_load(pt_constant(graph, PT_I32, PT_SHAPE(rows), starts), PT_AT(p.row));
  pt_expr *k = counter_of(&p, width);
  pt_expr *x = with_counter(&p, p.x, pt_add(pt_cast(PT_INDEX, start), k));
  pt_expr *weight =
      pt_load(pt_constant(graph, PT_F32, PT_SHAPE(rows, width), bands), PT_AT(p.row, k));
  pt_expr *sum = pt_add(sum_terms(pass, &p, pt_mul(x, weight), width),
                        sum_outside_band(pass, &p, start, width));
  /* Stored, so that what follows can have vectors along the rows. */
  return pt_element(pt_compute(PT_F32, pt_reduced_shape(pass->shape, ~sum->variables), sum));
}

static pt_tensor *skip_zeros(pt_node *node, void *user) {
  band_pass *pass = user;
  pt_tensor *output = node->output;
  bool sums_floats = node->kind == PT_NODE_CONV
                         ? node->conv.sum->type == PT_F32
                         : node->kind == PT_NODE_COMPUTE && node->value->reduces;
  if (!sums_floats || output->is_constant)
    return NULL;
  pass->shape = output->shape;
  pt_expr *rule = pt_node_rule(node), *banded = pt_transform(rule, sum_over_bands, pass);
  return banded == rule ? NULL : pt_compute_or_view(output->type, output->shape, banded);
}

void pt_sum_over_bands(pt_graph *graph, const pt_machine *machine) {
  band_pass pass = {.terms_per_trip = machine->target.has_vector_f32 ? 1 : WIDTH_STEP};
  pt_rewrite(graph, skip_zeros, &pass);
}
