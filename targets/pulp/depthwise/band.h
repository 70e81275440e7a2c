/* 3x3 depthwise filters without staging. One channel at a time, a band of a few columns is walked
 * downwards; bytes are loaded from where they lie and packed into words of neighbours, which stay
 * in registers for the rows that follow. Padding at the sides is part of a band's code.
 *
 * At stride 1 a word serves two outputs, the second through weights that are shifted by a lane:
 *
 *   upper row   | a0 a1 a2 a3 |     left output:   | w0 w1 w2 0 |  and so on, for each row
 *   lower row   | b0 b1 b2 b3 |     right output:  | 0 w0 w1 w2 |
 *   new row     | c0 c1 c2 c3 |
 *
 * Only the new row is loaded, and each output takes three dot products. */
#ifndef PT_TARGETS_PULP_DEPTHWISE_BAND_H
#define PT_TARGETS_PULP_DEPTHWISE_BAND_H

#include "pulp/kernels.h"

enum { PT_WIDEST_BAND = 8 };

/* A number that is either known or, if `value` is set, comes at run time. */
typedef struct {
  int64_t known;
  LLVMValueRef value;
} pt_band_number;

typedef struct {
  const pt_filters *filters;
  const pt_requantizer *requantizer;
  int64_t column; /* of the first output; any that has the same padding at its sides will do */
  int width;
  int64_t input_row_bytes, input_pixel_bytes, output_row_bytes, output_pixel_bytes;

  /* The input's is the first pixel that is no padding. */
  LLVMValueRef input, output, panel_data;
  pt_band_number reads_top; /* 1 if the first window's top row is no padding */
  pt_band_number rows;      /* of outputs, apart from one whose bottom row is padding */
  pt_band_number has_last;  /* 1 if there is such a row */
  /* Where those three are known, it walks over this many channels; otherwise over one. */
  bool walks_channels;
  LLVMValueRef channels;
} pt_band;

int64_t pt_band_channel_bytes(const pt_filters *filters, const pt_requantizer *requantizer);
void pt_band_pack(const pt_filters *filters, const pt_requantizer *requantizer, int64_t channel,
                  uint8_t *panel_data);
pt_asm pt_write_band(const pt_band *band);

#endif
