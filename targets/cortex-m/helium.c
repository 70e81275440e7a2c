/* Helium. One VMLADAVA adds 16 products of bytes, or 8 of halfwords, to a sum in an even core
 * register. The eight such registers hold two pixels by four channels, or one pixel by eight.
 *
 * The cycles here are rough counts of instructions. The limits on unrolling are rules of thumb. */
#include "cortex-m/kernels.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/blocks/portable.h"
#include "codegen/kernels/blocks/products.h"
#include "codegen/kernels/blocks/saturating.h"
#include "codegen/kernels/matmul/blocks.h"
#include "codegen/kernels/pool.h"
#include "codegen/kernels/winograd/winograd.h"
#include "codegen/lanes.h"
#include "cortex-m/float_vector.h"
#include "cortex-m/helium_depthwise.h"
#include "cortex-m/thumb.h"
#include "support/arithmetic.h"

enum { VECTOR_BYTES = 16, MAX_OFFSET = 127, HELD_FIELDS = 2, SCALED_TERMS = 1 << 16 };
enum { STRAIGHT_VECTORS = 18 };                    /* of a filter that needs no loop */
enum { WEIGHTS = 1, INPUT = 3 };                   /* core registers; the second pixel's is r5 */
enum { CELLS = 4, FIELD = 5, FLIP = 6, MASK = 7 }; /* vectors; those below hold the input */

typedef struct {
  pt_thumb code;
  pt_reduction_state *state;
  bool is_wide; /* lanes of 16 bits */
  bool is_near; /* one pointer reaches all of the input */
  bool has_sum[8];
  int64_t input_bytes; /* of one vector */
} helium_stretch;

static const char *input_load(pt_type element, bool is_wide) {
  if (!is_wide)
    return "vldrb.u8";
  if (element == PT_I8)
    return "vldrb.s16";
  return element == PT_U8 ? "vldrb.u16" : "vldrh.u16";
}

static void load_input(helium_stretch *stretch, int pixel, int64_t index,
                       pt_thumb_register vector) {
  const char *mnemonic = input_load(stretch->state->product->element, stretch->is_wide);
  pt_thumb_address address = {
      .base = PT_R(INPUT + 2 * pixel), .bytes = stretch->input_bytes, .advances = true};
  if (stretch->is_near)
    address = (pt_thumb_address){.base = PT_R(INPUT),
                                 .bytes = pixel * stretch->state->pixel_bytes +
                                          index * stretch->input_bytes};
  pt_thumb_load(&stretch->code, mnemonic, &vector, 1, address);
  if (stretch->state->product->input_offset)
    PT_THUMB(&stretch->code, "veor", vector, vector, PT_Q(FLIP));
}

static void load_cells(helium_stretch *stretch, int channel, bool is_last) {
  const pt_inner_product *product = stretch->state->product;
  int64_t bytes = product->depth * pt_ceil_div64(product->bits, 8);
  pt_thumb_address address = {
      .base = PT_R(WEIGHTS), .bytes = is_last ? bytes : channel * bytes, .advances = is_last};
  pt_thumb_load(&stretch->code, bytes == VECTOR_BYTES ? "vldrw.u32" : "vldrb.s16", &PT_Q(CELLS), 1,
                address);
}

/* Both halves of a byte are taken at its top, in one instruction each, and the sums shifted back.
 */
static void unscale(pt_reduction_state *state) {
  for (int i = 0; i < state->sum_count; i++)
    state->sums[i] = LLVMBuildAShr(state->b->ir, state->sums[i], pt_i32(state->b, 4), "");
}

static pt_thumb_register extract_field(helium_stretch *stretch, int field) {
  int bits = stretch->state->product->bits, width = stretch->is_wide ? 16 : 8;
  pt_thumb_register from = PT_Q(CELLS);
  if (bits >= 8)
    return from;
  if (stretch->state->product->complete == unscale) {
    if (field == 0)
      pt_thumb_immediate(&stretch->code, "vshl.i8", PT_Q(FIELD), from, NULL, 4);
    else
      PT_THUMB(&stretch->code, "vand", PT_Q(FIELD), from, PT_Q(MASK));
    return PT_Q(FIELD);
  }
  /* The top field's sign is extended already. */
  bool is_top = (field + 1) * bits == 8;
  if (!is_top) {
    pt_thumb_immediate(&stretch->code, stretch->is_wide ? "vshl.i16" : "vshl.i8", PT_Q(FIELD), from,
                       NULL, width - bits * (field + 1));
    from = PT_Q(FIELD);
  }
  pt_thumb_immediate(&stretch->code, stretch->is_wide ? "vshr.s16" : "vshr.s8", PT_Q(FIELD), from,
                     NULL, (is_top ? 8 : width) - bits);
  if (bits == 1)
    PT_THUMB(&stretch->code, "vorr", PT_Q(FIELD), PT_Q(FIELD), PT_Q(MASK));
  return PT_Q(FIELD);
}

static void accumulate(helium_stretch *stretch, int sum, pt_thumb_register x,
                       pt_thumb_register weights) {
  static const char *const mnemonics[2][2] = {{"vmladav.s8", "vmladava.s8"},
                                              {"vmladav.s16", "vmladava.s16"}};
  PT_THUMB(&stretch->code, mnemonics[stretch->is_wide][stretch->has_sum[sum]], PT_R(2 * sum), x,
           weights);
  stretch->has_sum[sum] = true;
}

/* Input vectors `index` on, `held` of each pixel. Each is loaded as late as can be, and the next
 * round's first right after its last use, so that loads stand between multiplications. */
static void multiply_round(helium_stretch *stretch, int64_t index, int held, int fields,
                           bool is_first, bool is_last) {
  const pt_reduction_state *state = stretch->state;
  int channels = state->product->channels, first_field = (int)(index % fields);
  if (is_first)
    load_input(stretch, 0, index, PT_Q(0));
  for (int channel = 0; channel < channels; channel++) {
    load_cells(stretch, channel, first_field + held == fields);
    for (int field = 0; field < held; field++) {
      pt_thumb_register weights = extract_field(stretch, first_field + field);
      for (int pixel = 0; pixel < state->pixels; pixel++) {
        pt_thumb_register x = PT_Q(2 * field + pixel);
        if (channel == 0 && field + pixel > 0)
          load_input(stretch, pixel, index + field, x);
        accumulate(stretch, pixel * channels + channel, x, weights);
        if (channel == channels - 1 && field + pixel == 0 && !is_last)
          load_input(stretch, 0, index + held, x);
      }
    }
  }
}

static void multiply(pt_reduction_state *state, int steps) {
  const pt_inner_product *product = state->product;
  int fields = pt_product_step(product) / product->depth, held = (int)pt_min64(fields, HELD_FIELDS);
  int64_t vectors = steps * fields;
  helium_stretch stretch = {.code = {.b = state->b},
                            .state = state,
                            .is_wide = product->depth < VECTOR_BYTES,
                            .input_bytes = product->depth * pt_type_bytes(product->element)};
  stretch.is_near =
      (state->pixels - 1) * state->pixel_bytes + (vectors - 1) * stretch.input_bytes <= MAX_OFFSET;
  LLVMValueRef inputs[] = {
      state->input, pt_build_offset(state->b, state->input, pt_i32(state->b, state->pixel_bytes))};
  pt_thumb_bind(&stretch.code, PT_R(WEIGHTS), &state->weights);
  for (int pixel = 0; pixel < (stretch.is_near ? 1 : state->pixels); pixel++)
    pt_thumb_bind(&stretch.code, PT_R(INPUT + 2 * pixel), &inputs[pixel]);
  for (int i = 0; i < state->sum_count; i++) {
    stretch.has_sum[i] = state->sums[i];
    pt_thumb_bind(&stretch.code, PT_R(2 * i), &state->sums[i]);
  }
  const char *fill = stretch.is_wide ? "vmov.i16" : "vmov.i8";
  if (product->input_offset)
    pt_thumb_constant(&stretch.code, fill, PT_Q(FLIP), product->input_offset);
  if (product->bits == 1 || product->complete == unscale)
    pt_thumb_constant(&stretch.code, fill, PT_Q(MASK), product->bits == 1 ? 1 : 0xF0);
  for (int64_t index = 0; index < vectors; index += held)
    multiply_round(&stretch, index, held, fields, index == 0, index + held == vectors);
  pt_thumb_finish(&stretch.code);
  /* The caller moves it on again, and LLVM cancels the two. */
  if (!stretch.is_near)
    state->input =
        pt_build_offset(state->b, inputs[0], pt_i32(state->b, -vectors * stretch.input_bytes));
}

static LLVMValueRef shift_left(pt_builder *b, LLVMValueRef value, LLVMValueRef amounts) {
  LLVMTypeRef types[] = {LLVMTypeOf(value), LLVMTypeOf(amounts)};
  LLVMValueRef saturates = pt_i32(b, 1), rounds = pt_i32(b, 0), is_unsigned = pt_i32(b, 0);
  return pt_build_intrinsic(b, "llvm.arm.mve.vshl.vector", types, 2,
                            (LLVMValueRef[]){value, amounts, saturates, rounds, is_unsigned}, 5);
}

static LLVMValueRef scale(pt_builder *b, const pt_scaling *scaling, LLVMValueRef sums,
                          const LLVMValueRef *terms) {
  static const pt_saturating_unit unit = {"llvm.arm.mve.vqdmulh", "llvm.arm.mve.vqrdmulh",
                                          shift_left};
  return pt_saturating_scale(b, &unit, scaling, sums, terms);
}

/* Blocks that fit the registers. No search over other sizes is on record. */
static const pt_block_traits traits = {
    .integers = {.lanes = 4, .pixels = 2, .vectors = 2, .depthwise_pixels = 3, .constraint = "w"},
    .floats = {.lanes = 4, .pixels = 3, .vectors = 2, .depthwise_pixels = 4, .constraint = "w"},
    .fuses = true,
    .scale = scale,
    .encode = pt_saturating_encode,
    .scale_cycles = 8,
};

/* The products are signed, so an unsigned input that fills its lanes has its top bit flipped. */
static int64_t input_offset(pt_type input, bool is_wide) {
  if (input == PT_U16)
    return 0x8000;
  return input == PT_U8 && !is_wide ? 0x80 : 0;
}

static pt_inner_product inner_product(const pt_machine *machine, const pt_filters *filters,
                                      const pt_block_traits *own) {
  if (!pt_has_short_products(filters))
    return pt_portable_product(machine, filters, own);
  pt_type input = filters->input_type;
  bool is_wide = filters->bits > 8 || pt_type_bits(input) > 8;
  bool is_single = pt_tensor_count(filters->node->output) == filters->count;
  bool is_small = machine->optimization == PT_OPTIMIZE_SIZE;
  pt_inner_product product = {.name = "conv helium",
                              .pixels = is_single ? 1 : 2,
                              .channels =
                                  is_single && !is_small && pt_group_filters(filters) > 4 ? 8 : 4,
                              .sum_lanes = 1,
                              .lanes = 4,
                              .sum_type = PT_I32,
                              .element = input,
                              .input_offset = input_offset(input, is_wide),
                              .depth = is_wide ? VECTOR_BYTES / 2 : VECTOR_BYTES,
                              .multiply = multiply};
  product.bits = pt_product_bits(filters, product.depth);
  if (product.bits == 4 && !is_wide && pt_filter_size(filters) <= SCALED_TERMS)
    product.complete = unscale;
  int fields = pt_product_step(&product) / product.depth;
  int vectors = is_single ? 8 : 12;
  /* Or a loop over the filter's rows would have to clear the sums first. */
  if (!is_single && fields == 1 && filters->height > 1 &&
      pt_filter_size(filters) <= STRAIGHT_VECTORS * product.depth)
    vectors = STRAIGHT_VECTORS;
  if (is_small)
    vectors = 2;
  product.unroll = (int)pt_max64(vectors / fields, 1);
  product.step_cycles = fields * (product.pixels * product.channels + product.pixels +
                                  product.channels * (fields > 1 ? 2 : 1));
  return product;
}

/* LLVM makes one VMLADAVA or VMLALDAVA of this. */
static LLVMValueRef add_products(pt_builder *b, LLVMValueRef sum, LLVMValueRef left,
                                 pt_type left_type, LLVMValueRef right) {
  LLVMValueRef x = pt_build_widen(b, left, left_type, LLVMTypeOf(sum) == b->i64 ? PT_I64 : PT_I32,
                                  pt_lane_count(left));
  LLVMValueRef products =
      LLVMBuildMul(b->ir, x, LLVMBuildSExt(b->ir, right, LLVMTypeOf(x), ""), "");
  return LLVMBuildAdd(b->ir, sum, pt_build_total(b, products), "");
}

static LLVMValueRef gather_eight(pt_builder *b, pt_type type, LLVMValueRef address,
                                 int64_t step_bytes) {
  LLVMValueRef lanes[VECTOR_BYTES / 2];
  for (int lane = 0; lane < PT_COUNT(lanes); lane++)
    lanes[lane] = LLVMConstInt(b->i16, (uint64_t)(lane * step_bytes), false);
  LLVMValueRef offsets = LLVMConstVector(lanes, PT_COUNT(lanes)), unscaled = pt_i32(b, 0);
  LLVMTypeRef types[] = {LLVMTypeOf(offsets), b->ptr, LLVMTypeOf(offsets)};
  LLVMValueRef arguments[] = {address, offsets, pt_i32(b, pt_type_bits(type)), unscaled,
                              pt_i32(b, type == PT_I8 ? 0 : 1)};
  return pt_build_intrinsic(b, "llvm.arm.mve.vldr.gather.offset", types, PT_COUNT(types), arguments,
                            PT_COUNT(arguments));
}

pt_kernel *pt_helium_kernel(const pt_machine *machine, const pt_node *node) {
  static const pt_dot_unit dot = {
      .depth = VECTOR_BYTES / 2, .cycles = 2, .add_products = add_products};
  static const pt_dot_unit byte_dot = {.depth = VECTOR_BYTES,
                                       .takes_bytes = true,
                                       .is_signed = true,
                                       .cycles = 2,
                                       .add_products = add_products};
  static const pt_matmul_unit unit = {.traits = &traits,
                                      .inner_product = inner_product,
                                      .prefers_bytes = true,
                                      .dot = &dot,
                                      .byte_dot = &byte_dot,
                                      .gather = gather_eight};
  pt_filters filters;
  if (!pt_filters_of(node, &filters)) {
    pt_kernel *matmul = pt_choose_matmul(machine, node, &unit);
    return matmul ? matmul : pt_pool_kernel(machine, node, &pt_vector_pool_unit);
  }
  if (!pt_has_short_products(&filters)) {
    pt_kernel *depthwise = pt_helium_depthwise(machine, &filters, &traits);
    return depthwise ? depthwise : pt_cortex_m_portable_kernel(machine, &filters, &traits);
  }
  pt_inner_product product = inner_product(machine, &filters, &traits);
  return pt_product_kernel(machine, &filters, &traits, &product);
}

void pt_offer_helium_kernels(const pt_machine *machine, const pt_node *node,
                             pt_kernel_list *others) {
  pt_offer_portable_winograd(machine, node, &traits, others);
}
