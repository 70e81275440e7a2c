/* Armv6-M's fastest inner product, of four pixels by one channel. One MULS makes two products of
 * bytes and adds them:
 *
 *   (x0 + 65536 x1) (w1 + 65536 w0) = x0 w1 + 65536 (x0 w0 + x1 w1)   modulo 2^32
 *
 * Without a weight of -128, both terms fit their halves. ASRS takes the upper one, which is 1 too
 * small if the lower is negative. The carry then holds that 1, and ADCS adds both to the sum.
 *
 * The pixels are paired and interleaved once, for all channels. */
#include "cortex-m/baseline_products.h"

#include "codegen/kernels/indexing.h"
#include "cortex-m/thumb.h"
#include "support/arithmetic.h"

enum { PIXELS = 4, DEPTH = 2 };
enum { MOST_STEPS = 8 /* whose words a load's offset reaches */ };
enum { PIXEL_CYCLES = 5, WEIGHT_CYCLES = 7, PREPARE_CYCLES = 11 };
enum { WEIGHTS = 0, INPUT = 1, WEIGHT_PAIR = 2, PRODUCT = 3, FIRST_SUM = 4, EXCESS = 12 };

/* Only the load of an unsigned byte takes a constant offset. */
static void make_unsigned(uint8_t *weights, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i++)
    weights[i] ^= 0x80;
}

static LLVMValueRef load_signed(pt_builder *b, const pt_inner_product *product,
                                LLVMValueRef address) {
  LLVMValueRef byte = pt_build_load(b, b->i8, address, 1);
  return pt_build_affine(b, LLVMBuildIntCast2(b->ir, byte, b->i32, product->element == PT_I8, ""),
                         1, -product->input_offset);
}

/* Into [run][step][pixel]. One pixel at a time leaves LLVM registers enough. */
static void prepare(const pt_conv_call *call, const pt_inner_product *product) {
  pt_builder *b = call->frame->b;
  int64_t steps = call->layer->run_length / DEPTH, step_bytes = PT_WORD_BYTES * call->pixels;
  int64_t unroll = b->machine->optimization == PT_OPTIMIZE_SIZE ? 1 : pt_gcd64(steps, MOST_STEPS);
  pt_loop pixel = pt_loop_begin(b, "pair_pixel", pt_i32(b, 0), pt_i32(b, call->pixels), 1);
  pt_loop run = pt_loop_begin(b, "pair_run", pt_i32(b, 0), pt_i32(b, call->layer->runs), 1);
  pt_loop step = pt_loop_begin(b, "pair", pt_i32(b, 0), pt_i32(b, steps), unroll);
  LLVMValueRef input = pt_build_step(b, call->input, pixel.index, call->pixel_bytes);
  input = pt_build_step(b, pt_build_step(b, input, run.index, call->run_bytes), step.index, DEPTH);
  LLVMValueRef target = pt_build_step(b, call->scratch, pixel.index, PT_WORD_BYTES);
  target = pt_build_step(b, target, run.index, steps * step_bytes);
  target = pt_build_step(b, target, step.index, step_bytes);
  for (int64_t i = 0; i < unroll; i++) {
    LLVMValueRef first = load_signed(b, product, pt_build_past(b, input, DEPTH * i));
    LLVMValueRef second = load_signed(b, product, pt_build_past(b, input, DEPTH * i + 1));
    pt_build_store(b, pt_build_add(b, first, pt_build_affine(b, second, 1 << 16, 0)),
                   pt_build_past(b, target, i * step_bytes), PT_WORD_BYTES);
  }
  pt_loop_end(b, &step);
  pt_loop_end(b, &run);
  pt_loop_end(b, &pixel);
}

static void load(pt_thumb *code, const char *mnemonic, int target, int base, int64_t offset) {
  pt_thumb_load(code, mnemonic, &PT_R(target), 1,
                (pt_thumb_address){.base = PT_R(base), .bytes = offset});
}

static void load_weight_pair(pt_thumb *code, int step) {
  load(code, "ldrb", WEIGHT_PAIR, WEIGHTS, DEPTH * step);
  load(code, "ldrb", PRODUCT, WEIGHTS, DEPTH * step + 1);
  pt_thumb_immediate(code, "lsls", PT_R(WEIGHT_PAIR), PT_R(WEIGHT_PAIR), NULL, 16);
  PT_THUMB(code, "add", PT_R(WEIGHT_PAIR), PT_R(PRODUCT));
  PT_THUMB(code, "add", PT_R(WEIGHT_PAIR), PT_R(EXCESS));
}

static void multiply(pt_reduction_state *state, int steps) {
  pt_thumb code = {.b = state->b, .changes_flags = true};
  LLVMValueRef excess = pt_i32(state->b, -0x00800080);
  pt_thumb_bind(&code, PT_R(WEIGHTS), &state->weights);
  pt_thumb_bind(&code, PT_R(INPUT), &state->input);
  pt_thumb_bind(&code, PT_R(EXCESS), &excess);
  for (int pixel = 0; pixel < state->pixels; pixel++) {
    if (!state->sums[pixel])
      pt_thumb_constant(&code, "movs", PT_R(FIRST_SUM + pixel), 0);
    pt_thumb_bind(&code, PT_R(FIRST_SUM + pixel), &state->sums[pixel]);
  }
  for (int step = 0; step < steps; step++) {
    load_weight_pair(&code, step);
    for (int pixel = 0; pixel < state->pixels; pixel++) {
      load(&code, "ldr", PRODUCT, INPUT, PT_WORD_BYTES * (step * state->pixels + pixel));
      PT_THUMB(&code, "muls", PT_R(PRODUCT), PT_R(WEIGHT_PAIR), PT_R(PRODUCT));
      pt_thumb_immediate(&code, "asrs", PT_R(PRODUCT), PT_R(PRODUCT), NULL, 16);
      PT_THUMB(&code, "adcs", PT_R(FIRST_SUM + pixel), PT_R(PRODUCT));
    }
  }
  pt_thumb_constant(&code, "adds", PT_R(WEIGHTS), DEPTH * steps);
  pt_thumb_constant(&code, "adds", PT_R(INPUT), PT_WORD_BYTES * steps * state->pixels);
  pt_thumb_finish(&code);
}

pt_inner_product pt_paired_product(const pt_machine *machine, const pt_filters *filters) {
  return (pt_inner_product){.name = "conv paired",
                            .pixels = PIXELS,
                            .channels = 1,
                            .sum_lanes = 1,
                            .lanes = 1,
                            .sum_type = PT_I32,
                            .element = filters->input_type,
                            .input_offset = filters->input_type == PT_U8 ? 128 : 0,
                            .depth = DEPTH,
                            .bits = 8,
                            .adjust = make_unsigned,
                            .unroll = machine->optimization == PT_OPTIMIZE_SIZE ? 4 : MOST_STEPS,
                            .step_cycles = WEIGHT_CYCLES + PIXELS * PIXEL_CYCLES,
                            .prepare = prepare,
                            .prepared_bytes = PIXELS * PT_WORD_BYTES,
                            .prepare_cycles = PREPARE_CYCLES,
                            .multiply = multiply};
}
