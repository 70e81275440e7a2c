/* PULP's block for the convolution's skeleton (codegen/kernels/conv/convolution.h). It holds the
 * sums of four pixels by four output channels in registers. Each step loads a word of each pixel
 * and a word of each channel's weights, and those eight loads feed sixteen dot products.
 *
 * One pointer runs through a panel, which holds four channels in the order of reading:
 *
 *   | biases  | step 0      | step 1      | ... | excesses | requantization | bases |
 *   | 0 1 2 3 | w0 w1 w2 w3 | w0 w1 w2 w3 |     |          | 0   1   2   3  |       |
 *
 * Only some requantizers have biases, and the word of bases is there only where results are left in
 * top bytes. Excesses (excess.h) are a few pt_conv_excess, of which most panels use none.
 * Weights of fewer bits than a lane share it: the lanes of one word then hold several
 * channels' weights, and a shift or two bring out each.
 *
 * The wide block has five pixels, and nine loads for twenty dot products. It holds a step's weights
 * while the pixels pass, and still takes every register, so its output pointer waits on the stack.
 *
 * Neighbouring windows overlap. So a round of steps may slide: it takes the same word of each tap
 * in a row of the filter, and each step after the first loads only the pixel that is new:
 *
 *   tap 0   x0 x1 x2 x3
 *   tap 1      x1 x2 x3 x4
 *   tap 2         x2 x3 x4 x5
 *
 * convolution.c chooses the format and packs; block.c writes the code; gather.c serves first
 * layers, and split.c one pixel of halfwords; binary.c runs single bits through the same block. */
#ifndef PT_TARGETS_PULP_CONV_CONVOLUTION_H
#define PT_TARGETS_PULP_CONV_CONVOLUTION_H

#include "codegen/kernels/conv/convolution.h"
#include "pulp/kernels.h"

enum { PT_BLOCK_PIXELS = 4, PT_WIDE_BLOCK_PIXELS = 5, PT_BLOCK_CHANNELS = 4 };

/* What one element of the window has yet to be multiplied by. */
typedef struct {
  int8_t weights[PT_BLOCK_CHANNELS]; /* all 0 where it is unused */
  uint16_t run, offset;              /* of the element */
} pt_conv_excess;

typedef struct {
  const pt_requantizer *requantizer;
  int lane_bits, weight_bits;
  int fields;      /* weights in one lane */
  int round_steps; /* steps that use up whole words of weights */
  int output_bits; /* of what it stores; 32 or 64 for what the rule has yet to finish */
  /* Sums of 64 bits hand their upper halves to the output after so many rounds; else 0. */
  int64_t safe_rounds;
  int excesses; /* that each panel has room for */
  /* Where they would be too many, this is taken off the weights. The sum of each pixel's window,
   * times this, makes up for it. */
  int64_t weight_offset;
  /* Of two weights in a lane, the lower is only shifted up, by this much, and its channel's sums
   * back down at the end. 0 where they have no room for that. */
  int lower_shift;
  bool is_wide, has_bias, at_top;
  bool shares_constants; /* a panel has one channel's requantization, which serves all */
  bool counts_bits;      /* inputs and weights are single bits, eight to an element */
  /* The rows of a window do not start on words. Each pixel's are first gathered: the whole words of
   * all rows, then the one or two bytes that each has left. */
  bool gathers;
  /* The layer has one pixel, of halfwords. Its low and its high bytes are multiplied apart. */
  bool splits;
} pt_conv_format;

/* The words of a run as the block reads it, and how many runs there are. */
int64_t pt_block_steps(const pt_conv_layer *layer);
int64_t pt_block_runs(const pt_conv_layer *layer);
int pt_block_constant_words(const pt_conv_format *format);

/* The taps of a filter's row that a round slides over, or 1; and which of them a step takes. */
enum { PT_MOST_SLIDING_TAPS = 5 };
int pt_sliding_taps(const pt_conv_layer *layer);
int pt_sliding_tap(const pt_conv_layer *layer, int step);

/* Which element of the window a gathered byte is, or -1. */
int64_t pt_gathered_element(const pt_filters *filters, int64_t byte);
int64_t pt_gathered_words(const pt_filters *filters);
/* Behind the pixels it leaves their window sums, if the weights have an offset. */
pt_asm pt_write_gather(const pt_conv_call *call);
/* Leaves the pixel's low bytes in the call's scratch, and its high bytes behind them. */
pt_asm pt_write_split(const pt_conv_call *call);

/* All of the call's panels or, fed with pointers, one. */
pt_asm pt_write_panels(const pt_conv_call *call);
/* Places that code. */
void pt_emit_panels(const pt_conv_call *call);
/* Calls `emit_part` on the pixels or, where the registers do not suffice, on each half of them. */
void pt_emit_in_halves(const pt_conv_call *call, void (*emit_part)(const pt_conv_call *part));
/* Leaves in the call's scratch what the weights' offset adds for each pixel. */
pt_asm pt_write_window_sums(const pt_conv_call *call);

#endif
