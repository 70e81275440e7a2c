/* Each step multiplies vectors of neighbouring channels' weights by one element of each pixel. */
#include "codegen/kernels/blocks/portable.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "support/arithmetic.h"

enum { BYTE_DOT_DEPTH = 4, HALFWORD_DOT_DEPTH = 2 };

/* Chosen by trial, and not measured further. */
enum {
  UNROLLED_PRODUCTS = 96,       /* in one stretch of code */
  SMALL_UNROLLED_PRODUCTS = 16, /* the same under -Os */
  MOST_UNROLLED_STEPS = 8,
  EMULATED_FLOAT_FACTOR = 50, /* how many times longer a step takes without an FPU */
};

/* For sums that the traits' own registers cannot hold. */
static const pt_register_block scalar_block = {
    .lanes = 1, .pixels = 2, .vectors = 2, .depthwise_pixels = 2};

pt_register_block pt_register_block_of(const pt_block_traits *traits, const pt_node *node) {
  pt_type type = node->conv.sum->type;
  if (type == PT_I64)
    return scalar_block;
  return type == PT_F32 ? traits->floats : traits->integers;
}

/* Pixel `pixel`'s elements for one field, the same in every lane. */
static LLVMValueRef load_input(const pt_reduction_state *s, int pixel, int64_t index) {
  pt_builder *b = s->b;
  const pt_inner_product *product = s->product;
  int size = pt_type_bytes(product->element), lanes = product->lanes;
  LLVMValueRef address = pt_build_past(b, s->input, pixel * s->pixel_bytes + index * size);
  if (product->depth == 1) {
    LLVMValueRef x = pt_build_load(b, pt_llvm_type(b, product->element, 1), address, size);
    return pt_splat(b, pt_build_widen(b, x, product->element, product->sum_type, 1), lanes);
  }
  LLVMValueRef x = LLVMBuildBitCast(b->ir, pt_splat(b, pt_build_load(b, b->i32, address, 1), lanes),
                                    pt_llvm_type(b, product->element, lanes * product->depth), "");
  return product->input_offset ? LLVMBuildXor(b->ir, x, pt_build_like(x, INT8_MIN), "") : x;
}

static LLVMValueRef load_weights(const pt_reduction_state *s, int vector, int field) {
  pt_builder *b = s->b;
  const pt_inner_product *product = s->product;
  pt_type type = pt_weight_cell_type(product->bits);
  int cells = product->lanes * product->depth, size = pt_type_bytes(type);
  LLVMValueRef address = pt_build_past(b, s->weights, vector * cells * size);
  LLVMValueRef weights = pt_build_load(b, pt_llvm_type(b, type, cells), address, size);
  pt_type factor = product->depth == 1 ? product->sum_type : product->element;
  return pt_build_weight(b, weights, product->bits, field, factor, cells);
}

static void multiply_field(pt_reduction_state *s, int field, int64_t index) {
  pt_builder *b = s->b;
  const pt_inner_product *product = s->product;
  const pt_block_traits *traits = product->detail;
  const char *constraint = pt_register_block_of(traits, s->filters->node).constraint;
  pt_lane_dot *dot = product->depth == BYTE_DOT_DEPTH ? traits->dot : traits->halfword_dot;
  int vectors = product->channels / product->lanes;
  LLVMValueRef weights[PT_MAX_SUM_REGISTERS] = {0};
  for (int pixel = 0; pixel < s->pixels; pixel++) {
    LLVMValueRef x = load_input(s, pixel, index);
    for (int v = 0; v < vectors; v++) {
      LLVMValueRef *sum = &s->sums[pixel * vectors + v];
      if (!weights[v])
        weights[v] = load_weights(s, v, field);
      if (product->depth == 1)
        *sum = pt_build_multiply_add(b, traits, product->sum_type, *sum, weights[v], x);
      else
        *sum = dot(b, *sum ? *sum : LLVMConstNull(pt_llvm_type(b, PT_I32, product->lanes)),
                   weights[v], x);
      *sum = pt_build_pin(b, *sum, constraint);
    }
  }
}

static void multiply(pt_reduction_state *s, int steps) {
  const pt_inner_product *product = s->product;
  int length = pt_product_step(product);
  int64_t bytes = pt_product_step_bytes(product);
  for (int step = 0; step < steps; step++) {
    for (int field = 0; field < length / product->depth; field++)
      multiply_field(s, field, step * length + field * product->depth);
    s->weights = pt_build_past(s->b, s->weights, bytes);
  }
}

/* Fewer pixels leave registers for more channels, and the other way round. */
static pt_register_block fit_block(pt_register_block block, const pt_filters *filters) {
  const pt_node *node = filters->node;
  int64_t pixels = node->output->shape.dims[1] * node->output->shape.dims[2];
  int64_t channels = pt_group_filters(filters);
  if (pixels < block.pixels) {
    block.vectors = (int)pt_min64(block.vectors * block.pixels / pixels, 2 * block.vectors);
    block.pixels = (int)pixels;
  }
  /* As many panels as before, but with the least waste. */
  int64_t vectors = pt_ceil_div64(channels, block.lanes);
  block.vectors = (int)pt_even_part(vectors, block.vectors);
  return block;
}

/* -mfpu and its kin may take away the registers that the traits count on, and vectors may
 * flush the subnormal numbers that a sum needs. */
static const pt_block_traits *with_float_unit(const pt_block_traits *traits,
                                              const pt_target *target, const pt_node *node) {
  bool has_vectors = target->has_vector_f32 && !node->sum_keeps_subnormals;
  if (target->has_f32 && (has_vectors || traits->floats.lanes == 1))
    return traits;
  pt_block_traits *scalar = pt_copy(node->output->graph->ctx, traits, sizeof *traits);
  scalar->fuses &= target->has_f32;
  scalar->floats = scalar_block;
  return scalar;
}

bool pt_suits_halfword_dot(const pt_block_traits *traits, const pt_filters *filters) {
  return traits->halfword_dot && filters->node->conv.sum->type == PT_I32 &&
         filters->input_type != PT_U16;
}

/* Lets a dot product take several elements at each step, where one suits the layer. */
static void choose_dot(pt_inner_product *product, const pt_filters *filters,
                       const pt_block_traits *traits) {
  pt_type input = filters->input_type, sum = filters->node->conv.sum->type;
  if (traits->dot && sum == PT_I32 && filters->bits <= 8 && pt_type_bits(input) == 8) {
    product->name = "conv dot";
    product->depth = BYTE_DOT_DEPTH;
    /* Flipping a byte's top bit gives it the other sign. */
    if (pt_type_is_signed(input) == traits->dot_is_unsigned)
      product->input_offset = traits->dot_is_unsigned ? -128 : 128;
  } else if (pt_suits_halfword_dot(traits, filters)) {
    product->name = "conv pairs";
    product->depth = HALFWORD_DOT_DEPTH;
    product->element = PT_I16;
  }
}

pt_inner_product pt_portable_product(const pt_machine *machine, const pt_filters *filters,
                                     const pt_block_traits *traits) {
  traits = with_float_unit(traits, &machine->target, filters->node);
  pt_type sum_type = filters->node->conv.sum->type;
  pt_register_block block = fit_block(pt_register_block_of(traits, filters->node), filters);
  pt_inner_product product = {.name = "conv",
                              .pixels = block.pixels,
                              .channels = block.vectors * block.lanes,
                              .sum_lanes = block.lanes,
                              .lanes = block.lanes,
                              .sum_type = sum_type,
                              .element = filters->input_type,
                              .depth = 1,
                              .multiply = multiply,
                              .detail = traits};
  choose_dot(&product, filters, traits);
  product.bits = pt_product_bits(filters, product.depth);
  int fields = pt_product_step(&product) / product.depth, sums = block.pixels * block.vectors;
  int budget =
      machine->optimization == PT_OPTIMIZE_SIZE ? SMALL_UNROLLED_PRODUCTS : UNROLLED_PRODUCTS;
  product.unroll = (int)pt_clamp64(budget / (sums * fields), 1, MOST_UNROLLED_STEPS);
  int product_cycles = product.depth > 1 || sum_type == PT_F32 ? 1 : 2;
  int weight_cycles = fields > 1 ? 3 : 1; /* a load, and two shifts if it is sub-byte */
  product.step_cycles =
      fields * (sums * product_cycles + block.pixels + block.vectors * weight_cycles);
  if (sum_type == PT_F32 && !machine->target.has_f32)
    product.step_cycles *= EMULATED_FLOAT_FACTOR;
  return product;
}

pt_kernel *pt_portable_kernel(const pt_machine *machine, const pt_filters *filters,
                              const pt_block_traits *traits) {
  pt_inner_product product = pt_portable_product(machine, filters, traits);
  traits = product.detail;
  pt_kernel *depthwise = pt_portable_depthwise(machine, filters, traits);
  return depthwise ? depthwise : pt_product_kernel(machine, filters, traits, &product);
}
