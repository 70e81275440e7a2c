/* The outputs, as the caller gets them. Not every one is the result of a layer that is compared. */
#include "workbench/data/terminals.h"
#include "workbench/print/text.h"
#include "workbench/verify/check.h"
#include "workbench/verify/expectation.h"

/* For an array in the model's own layout. */
static pt_expectation expect_output(const pt_reference *reference, const pt_compilation *c,
                                    int index, pt_array got, pt_reference_tensor found) {
  const pt_terminal *output = &c->graph->outputs.items[index];
  const pt_tensor *declared = reference->graph->outputs.items[index].tensor;
  pt_source *source = PT_NEW(c->ctx, pt_source);
  *source = (pt_source){.name = output->name, .shape = got.shape};
  for (int axis = 0; axis < got.shape.rank; axis++)
    source->order[axis] = axis;
  pt_expectation expected = {.node = pt_behind_views(output->tensor)->producer,
                             .source = source,
                             .tensor = *output->tensor};
  expected.tensor.shape = got.shape;
  expected.tensor.packed_bits = 0;
  expected.tensor.quantization =
      output->quantization.count == 1 ? output->quantization : (pt_quantization){0};
  if (found.quantization.count == 0 && !reference->is_another_model &&
      found.array.type == declared->type && declared->quantization.count == 1 &&
      pt_is_quantized(declared))
    found.quantization = declared->quantization;
  pt_expect(reference, &found, &expected);
  /* No format says how --output-type rounds. */
  expected.rounds |= pt_is_quantized(&expected.tensor) && expected.tensor.type != declared->type;
  return expected;
}

static pt_bytes bytes_of(pt_array array) {
  return (pt_bytes){.data = array.data, .size = pt_array_bytes(array)};
}

static const char *absence(const pt_reference *reference, const char *name) {
  if (!reference->is_saved)
    return "the reference has no such tensor; --outputs chooses what to verify";
  return pt_format(reference->ctx,
                   "the reference has no such tensor; save it as %s.npy or output_K.npy, or choose "
                   "what to verify with --outputs",
                   name);
}

/* Only a saved tensor may have more or fewer leading axes of 1. */
static const char *find_misfit(const pt_reference *reference, pt_array got,
                               const pt_reference_tensor *found) {
  pt_context *ctx = reference->ctx;
  if (!found)
    return absence(reference, got.name);
  pt_shape shape = found->array.shape;
  if (found->path ? pt_shapes_agree(got.shape, shape) : pt_shape_equal(got.shape, shape))
    return NULL;
  return pt_format(ctx, "it has the shape %s, but the reference's has %s",
                   pt_shape_text(ctx, got.shape), pt_shape_text(ctx, shape));
}

pt_output_checks pt_check_outputs(pt_compilation *c, const pt_layer_checks *layers) {
  const pt_reference *reference = layers->rounding->reference;
  pt_array_list plain = pt_declared_outputs(c, layers->outputs[PT_ACCUMULATED]);
  pt_array_list own = pt_declared_outputs(c, layers->outputs[PT_OWN]);
  pt_output_checks checks = {0};
  for (int i = 0; i < plain.count; i++) {
    const pt_reference_tensor *found = pt_reference_output(reference, i);
    pt_output_check check = {.name = plain.items[i].name,
                             .misfit = find_misfit(reference, plain.items[i], found)};
    if (!check.misfit) {
      pt_expectation expected = expect_output(reference, c, i, plain.items[i], *found);
      pt_rounding *rounding = layers->rounding;
      if (pt_shape_equal(own.items[i].shape, plain.items[i].shape))
        pt_judge(rounding, &expected, bytes_of(own.items[i]), PT_OWN, &check.fault);
      if (!check.fault && !layers->has_stepped)
        pt_judge(rounding, &expected, bytes_of(plain.items[i]), PT_ACCUMULATED, &check.fault);
    }
    PT_PUSH(c->ctx, checks, check);
  }
  return checks;
}

void pt_check_strips(pt_compilation *c, const pt_layer_checks *layers, const pt_bytes *outputs) {
  pt_array_list got = pt_declared_outputs(c, outputs);
  pt_array_list wanted = pt_declared_outputs(c, layers->outputs[PT_ACCUMULATED]);
  for (int i = 0; i < got.count; i++) {
    pt_array a = got.items[i], b = wanted.items[i];
    pt_tolerance usual = pt_complete_tolerance(PT_NO_TOLERANCE, a.type);
    if (!pt_shape_equal(a.shape, b.shape) ||
        !pt_compare_rounded(layers->rounding, a.name, PT_ACCUMULATED, a, b, usual).passes)
      pt_fail(c->ctx, "output '%s' changes when the layers run in strips", a.name);
  }
}
