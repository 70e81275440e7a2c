#include "cortex-m/winograd_blocks.h"

#include "cortex-m/smlad.h"
#include "cortex-m/thumb.h"

enum { WEIGHTS = 0, INPUT = 1 };

/* With the DSP extension: four tiles by two channels, or three where r9 is reserved. Both operands
 * are halfwords already. Single loads in a row take a cycle each, and the first one more. */
enum { SMLAD_DEPTH = 4, SMLAD_CHANNELS = 2, FIRST_WEIGHTS = 2, FIRST_PAIR = 4, FIRST_SUM = 6 };

static pt_thumb_register smlad_sum(const pt_thumb *code, int sum) {
  return pt_free_register(code->b->machine, FIRST_SUM, sum);
}

static int smlad_cell(const pt_inner_product *product, int channel, int index) {
  return (index / 2 * product->channels + channel) * 2 + index % 2;
}

static void load_word(pt_thumb *code, int target, int base, int64_t offset) {
  pt_thumb_load(code, "ldr", &PT_R(target), 1,
                (pt_thumb_address){.base = PT_R(base), .bytes = offset});
}

static void multiply_pair(pt_thumb *code, const pt_reduction_state *state, int pair) {
  for (int channel = 0; channel < SMLAD_CHANNELS; channel++)
    load_word(code, FIRST_WEIGHTS + channel, WEIGHTS,
              PT_WORD_BYTES * (pair * SMLAD_CHANNELS + channel));
  for (int first = 0; first < state->pixels; first += 2) {
    int count = state->pixels - first > 1 ? 2 : 1;
    for (int i = 0; i < count; i++)
      load_word(code, FIRST_PAIR + i, INPUT,
                (first + i) * state->pixel_bytes + PT_WORD_BYTES * pair);
    for (int i = 0; i < count * SMLAD_CHANNELS; i++) {
      int sum = first * SMLAD_CHANNELS + i;
      pt_thumb_register x = PT_R(FIRST_PAIR + i / SMLAD_CHANNELS);
      pt_thumb_register weights = PT_R(FIRST_WEIGHTS + i % SMLAD_CHANNELS);
      if (pair == 0 && !state->sums[sum])
        PT_THUMB(code, "smuad", smlad_sum(code, sum), x, weights);
      else
        PT_THUMB(code, "smlad", smlad_sum(code, sum), x, weights, smlad_sum(code, sum));
    }
  }
}

static void multiply_by_smlad(pt_reduction_state *state, int steps) {
  pt_thumb code = {.b = state->b};
  int pairs = steps * SMLAD_DEPTH / 2;
  pt_thumb_bind(&code, PT_R(WEIGHTS), &state->weights);
  pt_thumb_bind(&code, PT_R(INPUT), &state->input);
  for (int i = 0; i < state->sum_count; i++)
    pt_thumb_bind(&code, smlad_sum(&code, i), &state->sums[i]);
  for (int pair = 0; pair < pairs; pair++)
    multiply_pair(&code, state, pair);
  pt_thumb_immediate(&code, "add", PT_R(WEIGHTS), PT_R(WEIGHTS), NULL,
                     PT_WORD_BYTES * pairs * SMLAD_CHANNELS);
  pt_thumb_finish(&code);
}

static LLVMValueRef combine_pairs(pt_builder *b, LLVMValueRef x, LLVMValueRef y, bool subtracts) {
  return pt_thumb_on_words(b, subtracts ? "ssub16\t$0, $1, $2" : "sadd16\t$0, $1, $2", "=r,r,r",
                           (LLVMValueRef[]){x, y}, 2);
}

pt_winograd_block pt_smlad_winograd_block(const pt_machine *machine,
                                          const pt_block_traits *traits) {
  static const pt_halfword_pairs pairs = {.widen = pt_widen_pair, .combine = combine_pairs};
  int tiles = pt_reserves_r9(machine) ? 3 : 4;
  int pair_cycles = (SMLAD_CHANNELS + tiles + 2) + SMLAD_CHANNELS * tiles;
  return (pt_winograd_block){.product = {.name = "conv winograd smlad",
                                         .pixels = tiles,
                                         .channels = SMLAD_CHANNELS,
                                         .sum_lanes = 1,
                                         .lanes = 1,
                                         .sum_type = PT_I32,
                                         .element = PT_I16,
                                         .depth = SMLAD_DEPTH,
                                         .bits = 16,
                                         .cell = smlad_cell,
                                         .unroll = 4,
                                         .step_cycles = 2 * pair_cycles,
                                         .multiply = multiply_by_smlad},
                             .traits = traits,
                             .pairs = &pairs,
                             .position_cycles = 16,
                             .transform_cycles = 100};
}

/* On Armv6-M: four tiles by one channel. One LDM fetches an element of each, as words, and the sums
 * stay in high registers, which an ADD can reach. */
enum { BASELINE_TILES = 4, WEIGHT_PAIR = 2, WEIGHT = 3, FIRST_ELEMENT = 4 };

static pt_thumb_register baseline_sum(int tile) {
  static const int numbers[BASELINE_TILES] = {8, 10, 11, 12};
  return PT_R(numbers[tile]);
}

static void multiply_element(pt_thumb *code, pt_thumb_register weight, bool starts) {
  pt_thumb_load_multiple(code, PT_R(INPUT), PT_R(FIRST_ELEMENT), BASELINE_TILES);
  for (int tile = 0; tile < BASELINE_TILES; tile++) {
    pt_thumb_register x = PT_R(FIRST_ELEMENT + tile);
    PT_THUMB(code, "muls", x, weight, x);
    PT_THUMB(code, starts ? "mov" : "add", baseline_sum(tile), x);
  }
}

static void multiply_by_muls(pt_reduction_state *state, int steps) {
  pt_thumb code = {.b = state->b, .changes_flags = true};
  pt_thumb_bind(&code, PT_R(WEIGHTS), &state->weights);
  pt_thumb_bind(&code, PT_R(INPUT), &state->input);
  for (int tile = 0; tile < BASELINE_TILES; tile++)
    pt_thumb_bind(&code, baseline_sum(tile), &state->sums[tile]);
  for (int step = 0; step < steps; step++) {
    pt_thumb_load_multiple(&code, PT_R(WEIGHTS), PT_R(WEIGHT_PAIR), 1);
    PT_THUMB(&code, "sxth", PT_R(WEIGHT), PT_R(WEIGHT_PAIR));
    multiply_element(&code, PT_R(WEIGHT), step == 0 && !state->sums[0]);
    pt_thumb_immediate(&code, "asrs", PT_R(WEIGHT), PT_R(WEIGHT_PAIR), NULL, 16);
    multiply_element(&code, PT_R(WEIGHT), false);
  }
  pt_thumb_finish(&code);
}

pt_winograd_block pt_baseline_winograd_block(const pt_block_traits *traits) {
  return (pt_winograd_block){.product = {.name = "conv winograd",
                                         .pixels = BASELINE_TILES,
                                         .channels = 1,
                                         .sum_lanes = 1,
                                         .lanes = 1,
                                         .sum_type = PT_I32,
                                         .element = PT_I32,
                                         .depth = 2,
                                         .bits = 16,
                                         .unroll = 16,
                                         .step_cycles = 4 + 2 * (1 + 3 * BASELINE_TILES),
                                         .multiply = multiply_by_muls},
                             .interleaves_tiles = true,
                             .traits = traits,
                             .position_cycles = 30,
                             .transform_cycles = 190};
}
