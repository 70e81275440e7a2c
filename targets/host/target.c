/* The machine that the compiler runs on. */
#include "target/target.h"
#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/matmul/blocks.h"
#include "codegen/kernels/winograd/winograd.h"
#include "host/x86.h"
#include "support/words.h"
#include "target/board.h"
#include "target/processor.h"

enum { NARROW_LANES = 8, WIDE_LANES = 16 }; /* of AVX2 and of AVX-512 */

static const pt_board board = {
    .name = "host",
    .is_native = true,
    .timer_unit = PT_COUNTS_NANOSECONDS,
    .simulators = &(const pt_simulator){.name = "native", .package = "pantile"},
    .simulator_count = 1,
};

static pt_block_traits *traits_of(const pt_machine *machine, const pt_node *node, int most_lanes) {
  pt_block_traits traits = {
      .integers = {.lanes = 4, .pixels = 4, .vectors = 2, .depthwise_pixels = 6},
      .floats = {.lanes = 4, .pixels = 4, .vectors = 2, .depthwise_pixels = 8}};
  if (pt_starts_with(machine->target.processor.triple, "x86_64"))
    traits = pt_x86_traits(&machine->target, most_lanes);
  return pt_copy(node->output->graph->ctx, &traits, sizeof traits);
}

static pt_block_traits *widest_traits_of(const pt_machine *machine, const pt_node *node,
                                         int64_t channels) {
  return traits_of(machine, node, channels > NARROW_LANES ? WIDE_LANES : NARROW_LANES);
}

/* Without widened pixels and wide panels, which take much scratch and L1. */
static pt_kernel *choose_lean_kernel(const pt_machine *machine, const pt_node *node) {
  enum { LEAN_PIXELS = 4 };
  pt_block_traits *traits = traits_of(machine, node, NARROW_LANES);
  traits->halfword_dot = NULL;
  pt_filters filters;
  if (!pt_filters_of(node, &filters))
    return pt_choose_matmul(machine, node,
                            &(pt_matmul_unit){.traits = traits, .prefers_bytes = traits->dot});
  traits->integers.pixels = LEAN_PIXELS;
  return pt_portable_kernel(machine, &filters, traits);
}

/* A product of two tensors reads its left factor where it lies, so it has only the lean kernel. */
static pt_kernel *choose_kernel(const pt_machine *machine, const pt_node *node) {
  pt_filters filters;
  if (machine->least_ram || !pt_filters_of(node, &filters))
    return choose_lean_kernel(machine, node);
  int64_t channels = filters.is_depthwise ? filters.count : pt_group_filters(&filters);
  return pt_portable_kernel(machine, &filters, widest_traits_of(machine, node, channels));
}

static void offer_kernels(const pt_machine *machine, const pt_node *node, pt_kernel_list *others) {
  if (node->kind != PT_NODE_CONV)
    return;
  /* Wide vectors wait for the larger weights, unless many pixels use them. Measured with AVX-512:
   * 49 pixels took twice the time, 256 about the same, and 625 three quarters. */
  enum { LEAST_PIXELS_FOR_WIDE_VECTORS = 512 };
  const int64_t *dims = node->output->shape.dims;
  const pt_block_traits *traits = widest_traits_of(machine, node, dims[3]);
  if (traits->floats.lanes <= 4 || dims[1] * dims[2] >= LEAST_PIXELS_FOR_WIDE_VECTORS)
    pt_offer_portable_winograd(machine, node, traits, others);
}

const pt_target pt_target_host = {
    .name = "host",
    .summary = "this machine",
    .processor = {.triple = PT_HOST_TRIPLE, .cpu = "generic", .features = ""},
    .fpu = "native",
    .float_abi = "hard",
    .cores = 1,
    .max_cores = 8,
    /* The return address, and realigning for vectors of up to 64 bytes. */
    .call_stack_bytes = 8 + 56,
    /* The red zone, and the dynamic linker, which saves every vector register at a first call. */
    .foreign_stack_bytes = 4096,
    .l1_copy = {.start_cycles = 50, .row_cycles = 5, .bytes_per_cycle = 8},
    .l3_copy = {.start_cycles = 300, .row_cycles = 100, .bytes_per_cycle = 1},
    .vector_bytes = 16,
    .has_f32 = true,
    .has_f64 = true,
    .has_vector_f32 = true,
    .allows_unaligned = true,
    .position_independent = true,
    .choose_kernel = choose_kernel,
    .choose_lean_kernel = choose_lean_kernel,
    .offer_kernels = offer_kernels,
    .board = &board,
};
