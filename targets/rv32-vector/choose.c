#include "rv32-vector/kernels.h"

#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/matmul/blocks.h"
#include "codegen/kernels/skeleton.h"
#include "rv32-vector/intrinsics.h"
#include "rv32-vector/product.h"
#include "support/arithmetic.h"

/* Blocks that LLVM arranges hold up to eight sums of so many lanes, in two registers each. */
enum { ARRANGED_LANES = 8 };
/* From so many rows on, packing pays. The shared estimates miss what LLVM's vectors cost here. */
enum { PACKED_ROWS = 4 };
/* Fewer sums of 64 bits are as fast in scalar registers. */
enum { FEWEST_LONG_LANES = 4 };
/* Pixels or channels from which the generic loops beat a block of one lane, by trial. */
enum { LONG_AXIS = 16 };

/* As on rv32imc, for sums that no vector holds. */
static const pt_block_traits scalar_traits = {
    .integers = {.lanes = 1, .pixels = 4, .vectors = 4, .depthwise_pixels = 8, .constraint = "r"},
    .floats = {.lanes = 1, .pixels = 2, .vectors = 2, .depthwise_pixels = 2},
};

static const pt_block_traits *traits_of(const pt_machine *machine, const pt_node *node, int lanes) {
  pt_register_block block = {.lanes = lanes, .pixels = 4, .vectors = 2, .depthwise_pixels = 4};
  pt_block_traits traits = {.integers = block,
                            .floats = machine->target.has_vector_f32 ? block : scalar_traits.floats,
                            .fuses = machine->target.has_f32,
                            .fraction_product = pt_rvv_fraction_product,
                            .scale_cycles = 8};
  return pt_copy(node->output->graph->ctx, &traits, sizeof traits);
}

static bool suits_vectors(const pt_machine *machine, pt_type input, pt_type sum) {
  if (sum == PT_F32)
    return machine->target.has_vector_f32;
  return sum == PT_I32 && input != PT_U16;
}

/* The right factor is packed at run time, and so not in pairs. */
static pt_inner_product packed_product(const pt_machine *machine, const pt_filters *filters,
                                       const pt_block_traits *traits) {
  const pt_node *node = filters->node;
  if (!suits_vectors(machine, filters->input_type, node->conv.sum->type))
    return pt_portable_product(machine, filters, &scalar_traits);
  int64_t rows = node->output->shape.dims[2];
  int pixels = (int)pt_even_part(rows, PT_RVV_MOST_SUMS);
  pt_rvv_block block = {.shape = pt_rvv_shape_of(&machine->target, traits->integers.lanes),
                        .pixels = pixels,
                        .vectors = 1,
                        .bits = filters->bits};
  return pt_rvv_product(machine, filters->input_type,
                        pt_copy(node->output->graph->ctx, &block, sizeof block));
}

static pt_kernel *choose_matmul(const pt_machine *machine, const pt_node *node) {
  int most_lanes = pt_rvv_most_lanes(&machine->target);
  const pt_block_traits *traits =
      traits_of(machine, node, (int)pt_min64(ARRANGED_LANES, most_lanes / 2));
  pt_kernel *of_blocks = pt_weight_blocks_kernel(machine, node, traits, NULL);
  const pt_matmul_layer *layer = of_blocks ? NULL : pt_matmul_layer_of(machine, node);
  if (!layer)
    return of_blocks;
  pt_matmul_finisher finisher = pt_matmul_finisher_of(layer, traits);
  pt_kernel *in_place = pt_matmul_in_place(layer, NULL, &finisher);
  if (layer->rows == 1)
    return in_place;
  int lanes = (int)pt_min64(layer->columns, most_lanes);
  pt_matmul_unit unit = {
      .traits = traits_of(machine, node, pt_rvv_shape_of(&machine->target, lanes).capacity),
      .inner_product = packed_product,
      .prefers_bytes = true};
  finisher = pt_matmul_finisher_of(layer, unit.traits);
  pt_kernel *packed = pt_packed_matmul(layer, &unit, &finisher);
  return packed && layer->rows >= PACKED_ROWS ? packed
                                              : pt_faster_kernel(machine, in_place, packed);
}

/* A single filter gives the blocks one lane. The generic loops take their lanes from its depth or
 * from a row of pixels, unless padding or packed elements stand in the way. */
static bool prefers_loops(const pt_filters *filters) {
  const pt_node *node = filters->node;
  if (filters->count > 1 || filters->bits < 8 || node->input->packed_bits ||
      node->output->packed_bits || pt_conv_has_padding(node))
    return false;
  const int64_t *dims = node->output->shape.dims;
  int64_t row = dims[2] > 1 ? dims[2] : dims[1];
  return filters->height * filters->width == 1 || filters->depth >= LONG_AXIS || row >= LONG_AXIS;
}

pt_kernel *pt_rvv_kernel(const pt_machine *machine, const pt_node *node) {
  pt_filters filters;
  if (!pt_filters_of(node, &filters))
    return choose_matmul(machine, node);
  if (node->conv.sum->type == PT_I64 && pt_has_short_products(&filters) &&
      pt_group_filters(&filters) >= FEWEST_LONG_LANES)
    return pt_rvv_convolution(machine, &filters, &scalar_traits);
  if (!suits_vectors(machine, filters.input_type, node->conv.sum->type))
    return pt_portable_kernel(machine, &filters, &scalar_traits);
  if (prefers_loops(&filters))
    return NULL;
  pt_kernel *depthwise = pt_rvv_depthwise(machine, &filters, &scalar_traits);
  return depthwise ? depthwise : pt_rvv_convolution(machine, &filters, &scalar_traits);
}
