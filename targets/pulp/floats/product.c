/* The inner product of convolutions, dense layers and products of run-time tensors. */
#include "pulp/floats/floats.h"

#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/indexing.h"
#include "codegen/kernels/matmul/blocks.h"
#include "pulp/floats/loop.h"
#include "support/arithmetic.h"

/* A round then takes about half of a core's own instruction cache. */
enum { ROUND_PRODUCTS = 36 };

static const pt_block_traits own_registers = {
    .floats = {.lanes = 1, .pixels = 4, .vectors = 4, .depthwise_pixels = 8, .constraint = "f"},
    .fuses = true};
/* Sixteen sums would leave too few registers for pixels that need a pointer each. */
static const pt_block_traits shared_registers = {
    .floats = {.lanes = 1, .pixels = 4, .vectors = 2, .depthwise_pixels = 8, .constraint = "r"},
    .fuses = true};

/* Rounds are all alike, so that no code is needed for a remainder. */
static int steps_in_round(int steps, int sum_count) {
  enum { MOST = 8 };
  int count = MOST;
  while (count > 1 && (steps % count != 0 || count * sum_count > ROUND_PRODUCTS))
    count--;
  return count;
}

static void multiply(pt_reduction_state *s, int steps) {
  enum { WEIGHTS, INPUT };
  int channels = s->product->channels, together = steps_in_round(steps, s->sum_count);
  int64_t size = sizeof(float);
  pt_float_loop loop = {
      .streams = {[WEIGHTS] = {.start = s->weights, .round_bytes = together * size * channels},
                  [INPUT] = {.start = s->input, .round_bytes = together * size}},
      .rounds = steps / together};
  for (int pixel = 0; s->has_pointers && pixel < s->pixels; pixel++) {
    LLVMValueRef entry = pt_build_past(s->b, s->input, pixel * s->pixel_bytes);
    loop.streams[INPUT + pixel] =
        (pt_float_stream){.start = pt_build_load(s->b, s->b->ptr, entry, PT_ALIGNMENT),
                          .round_bytes = together * size};
  }
  for (int step = 0; step < together; step++)
    for (int pixel = 0; pixel < s->pixels; pixel++) {
      pt_float_place input = {.stream = INPUT, .offset = pixel * s->pixel_bytes + step * size};
      if (s->has_pointers)
        input = (pt_float_place){.stream = INPUT + pixel, .offset = step * size};
      for (int channel = 0; channel < channels; channel++) {
        pt_float_place weight = {.stream = WEIGHTS, .offset = (step * channels + channel) * size};
        PT_PUSH(s->b->ctx, loop.products,
                (pt_float_product){.sum = pixel * channels + channel, .factors = {input, weight}});
      }
    }
  pt_emit_float_loop(s->b, &loop, s->sums, s->sum_count);
  s->weights = pt_build_past(s->b, s->weights, steps * size * channels);
}

/* Weights that are stored as integers keep the portable product, which converts them. */
static pt_inner_product in_hardware_loop(const pt_machine *machine, pt_inner_product product) {
  if (product.bits != 32)
    return product;
  product.name = "conv fmadd";
  product.unroll = PT_WHOLE_RUN;
  product.step_cycles = (int)pt_float_cycles(machine, (int64_t)product.pixels * product.channels,
                                             product.pixels + product.channels + 1);
  product.takes_pointers = true;
  product.multiply = multiply;
  return product;
}

static pt_inner_product inner_product(const pt_machine *machine, const pt_filters *filters,
                                      const pt_block_traits *traits) {
  return in_hardware_loop(machine, pt_portable_product(machine, filters, traits));
}

static bool fits_l1(const pt_machine *machine, int64_t bytes) {
  return machine->budgets.l1 == 0 || bytes <= machine->budgets.l1;
}

static int64_t panel_bytes(const pt_filters *filters, const pt_inner_product *product) {
  return pt_filter_size(filters) * product->channels * product->bits / 8;
}

/* About what the smallest tile takes of L1: a panel, two blocks' input, and the scratch. */
static int64_t least_l1(const pt_machine *machine, const pt_filters *filters,
                        const pt_inner_product *product, const pt_kernel *kernel) {
  const pt_conv *conv = &filters->node->conv;
  const int64_t *dims = filters->node->input->shape.dims;
  int64_t rows = (filters->height - 1) * conv->dilation[0] + 1;
  int64_t columns =
      (product->pixels - 1) * conv->stride[1] + (filters->width - 1) * conv->dilation[1] + 1;
  int64_t input = pt_min64(rows, dims[1]) * pt_min64(columns, dims[2]) * filters->depth;
  int64_t panels =
      conv->groups > 1 ? pt_ceil_div64(pt_group_filters(filters), product->channels) : 1;
  return panels * panel_bytes(filters, product) + 2 * input * (int64_t)sizeof(float) +
         machine->cores * kernel->scratch_bytes;
}

/* With few pixels, the cores share panels. L1 should then hold one for each, and the next ones. */
static int channels_for_all_cores(const pt_machine *machine, const pt_filters *filters,
                                  pt_inner_product product) {
  const int64_t *dims = filters->node->output->shape.dims;
  int64_t panels = pt_ceil_div64(machine->cores, pt_ceil_div64(dims[1] * dims[2], product.pixels));
  while (panels > 1 && product.channels > 1 &&
         !fits_l1(machine, 2 * panels * panel_bytes(filters, &product)))
    product.channels /= 2;
  return product.channels;
}

/* The largest block that leaves room for a tile. Without one, the generic loops work outside L1. */
static pt_kernel *fitting_convolution(const pt_machine *machine, const pt_filters *filters,
                                      const pt_block_traits *traits) {
  pt_inner_product shape = pt_portable_product(machine, filters, traits);
  shape.channels = channels_for_all_cores(machine, filters, shape);
  while (shape.pixels > 0) {
    pt_inner_product product = in_hardware_loop(machine, shape);
    product.most_scratch_bytes = machine->budgets.l1 / 2 / machine->cores;
    pt_kernel *kernel = pt_product_kernel(machine, filters, traits, &product);
    if (fits_l1(machine, least_l1(machine, filters, &product, kernel)))
      return kernel;
    if (shape.channels > 1)
      shape.channels /= 2;
    else
      shape.pixels /= 2;
  }
  return NULL;
}

static pt_kernel *convolution(const pt_machine *machine, const pt_filters *filters,
                              const pt_block_traits *traits) {
  pt_kernel *kernel = pt_pulp_float_depthwise(machine, filters);
  if (!kernel)
    kernel = pt_portable_depthwise(machine, filters, traits);
  if (!kernel)
    return fitting_convolution(machine, filters, traits);
  /* A tile's input is about as large as one core's copy of it, and there are two. */
  return fits_l1(machine, (machine->cores + 2) * kernel->scratch_bytes) ? kernel : NULL;
}

pt_kernel *pt_pulp_float_kernel(const pt_machine *machine, const pt_node *node) {
  if (!machine->target.has_f32)
    return NULL;
  const pt_block_traits *traits =
      pt_floats_share_registers(machine) ? &shared_registers : &own_registers;
  pt_filters filters;
  if (pt_filters_of(node, &filters))
    return node->conv.sum->type == PT_F32 ? convolution(machine, &filters, traits) : NULL;
  const pt_matmul_layer *layer = pt_matmul_layer_of(machine, node);
  if (!layer || layer->product.sum->type != PT_F32)
    return NULL;
  return pt_choose_matmul(machine, node,
                          &(pt_matmul_unit){.traits = traits, .inner_product = inner_product});
}
