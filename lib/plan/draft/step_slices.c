/* A step's slice of a sequence has a place that moves with the step:
 *
 *   y[i] = f(x[t, i])    =>    s[0, i] = x[t, i], which is x from t rows on;    y[i] = f(s[0, i])
 *
 * So its reader is a kernel like any other, and only the slice is fetched. One with gaps is first
 * copied together. Where the slices do not start at whole words, the kernel loads the step's number
 * and finds them itself. */
#include "graph/linear.h"
#include "graph/loop.h"
#include "graph/traverse.h"
#include "plan/draft/split.h"

/* The box of its tensor that a load stays in during one step. */
typedef struct {
  pt_shape shape;
  pt_index corner;
  pt_expr *shift; /* of the corner, in bytes */
} step_box;

static pt_expr *terms_of_steps(pt_expr *index) {
  pt_linear form = pt_linear_form(index);
  pt_expr *sum = pt_position(index->graph, 0);
  for (int i = 0; i < form.count; i++)
    if (pt_is_step_arithmetic(form.terms[i].atom))
      sum = pt_add(sum, pt_affine(form.terms[i].atom, form.terms[i].scale, 0));
  return sum;
}

static bool is_always_aligned(pt_expr *bytes) {
  pt_linear form = pt_linear_form(bytes);
  bool is_aligned = form.offset % PT_ALIGNMENT == 0;
  for (int i = 0; i < form.count; i++)
    is_aligned &= form.terms[i].scale % PT_ALIGNMENT == 0;
  return is_aligned;
}

static pt_place place_of_box(const pt_tensor *whole, const pt_place *start, pt_expr *shift) {
  pt_place place = pt_place_within(whole, start, 0);
  place.shift = start->shift ? pt_add(start->shift, shift) : shift;
  return place;
}

static bool has_aligned_rows(const pt_tensor *whole, pt_shape shape) {
  pt_place place = pt_dense_place(whole, NULL, 0);
  pt_tensor box = {.type = whole->type, .shape = shape};
  return pt_place_is_dense(&place, &box) || pt_has_aligned_strides(&place, shape.rank);
}

static bool find_box(const pt_expr *load, step_box *box) {
  if (load->op != PT_OP_LOAD || load->tensor->packed_bits)
    return false;
  const pt_tensor *whole = load->tensor;
  *box = (step_box){.shape = whole->shape, .corner = {.rank = whole->shape.rank}};
  bool is_leading = true;
  for (int dim = 0; dim < whole->shape.rank; dim++) {
    pt_expr *moving = terms_of_steps(load->operands[dim]);
    pt_range rest = pt_sub(load->operands[dim], moving)->range;
    is_leading &= rest.low == rest.high;
    if (!moving->loads && !is_leading) {
      box->corner.at[dim] = moving;
      continue;
    }
    box->corner.at[dim] = pt_affine(moving, 1, (int64_t)rest.low);
    box->shape.dims[dim] = (int64_t)(rest.high - rest.low) + 1;
    pt_range corner = box->corner.at[dim]->range;
    if (corner.low < 0 || corner.high > (double)(whole->shape.dims[dim] - box->shape.dims[dim]))
      return false;
  }
  box->shift = pt_affine(pt_flatten_index(load->graph, whole->shape, box->corner),
                         pt_type_bytes(whole->type), 0);
  return pt_is_step_arithmetic(box->shift) && is_always_aligned(box->shift) &&
         has_aligned_rows(whole, box->shape);
}

static pt_expr *element_of_box(pt_tensor *whole, const step_box *box) {
  pt_index index = pt_axes(whole->graph, box->shape);
  for (int dim = 0; dim < index.rank; dim++)
    index.at[dim] = pt_add(index.at[dim], box->corner.at[dim]);
  return pt_load_stored(whole, index);
}

/* Whether the node is just the box of its load. */
static bool is_step_slice(const pt_node *node, step_box *box) {
  return node->kind == PT_NODE_COMPUTE && node->within && !node->output->packed_bits &&
         find_box(node->value, box) && pt_shape_equal(box->shape, node->output->shape) &&
         node->value == element_of_box(node->value->tensor, box);
}

typedef struct {
  const pt_node *reader;
  pt_node_list nodes;
  pt_map slices; /* of the reader, by their rules */
} slice_splitter;

static pt_expr *load_from_slice(pt_expr *e, void *splitter) {
  slice_splitter *s = splitter;
  pt_context *ctx = e->graph->ctx;
  step_box box;
  if (!find_box(e, &box))
    return e;
  pt_expr *rule = element_of_box(e->tensor, &box);
  pt_tensor *slice = pt_map_get(&s->slices, rule);
  if (!slice) {
    ctx->origin = s->reader->origin;
    slice = pt_compute(e->type, box.shape, rule);
    slice->producer->within = s->reader->within;
    pt_map_put(ctx, &s->slices, rule, slice);
    PT_PUSH(ctx, s->nodes, slice->producer);
  }
  pt_index index = pt_load_index(e);
  for (int dim = 0; dim < index.rank; dim++)
    index.at[dim] = pt_sub(index.at[dim], box.corner.at[dim]);
  return pt_load_stored(slice, index);
}

void pt_split_off_step_slices(pt_node_list *ordered) {
  slice_splitter s = {0};
  for (int i = 0; i < ordered->count; i++) {
    pt_node *node = ordered->items[i];
    pt_context *ctx = node->output->graph->ctx;
    step_box unused;
    if (node->within && !node->attention &&
        (node->kind == PT_NODE_COMPUTE || node->kind == PT_NODE_CONV) &&
        !is_step_slice(node, &unused)) {
      s.reader = node;
      pt_expr *rule = pt_transform(node->value, load_from_slice, &s);
      if (rule != node->value)
        node = pt_with_rule(node, node->kind, rule);
      pt_map_clear(ctx, &s.slices);
    }
    PT_PUSH(ctx, s.nodes, node);
  }
  *ordered = s.nodes;
}

bool pt_draft_step_slice(pt_drafter *d, const pt_node *node) {
  step_box box;
  if (!is_step_slice(node, &box))
    return false;
  pt_tensor *whole = node->value->tensor, *output = node->output;
  pt_place place = place_of_box(whole, pt_drafter_place(d, whole), box.shift);
  if (pt_place_is_dense(&place, output) && !pt_map_get(&d->places, output)) {
    pt_drafter_set_place(d, output, pt_place_within(output, &place, 0));
    return true;
  }
  pt_tensor *source = pt_tensor_create(d->graph, output->type, output->shape);
  pt_drafter_set_place(d, source, place);
  pt_expr *rule = pt_load_stored(source, pt_axes(d->graph, source->shape));
  pt_drafter_add_layer(
      d, pt_generic_kernel(d->plan->machine, pt_with_rule(node, PT_NODE_COMPUTE, rule)));
  return true;
}
