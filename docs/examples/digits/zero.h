/* A drawn 0 for the examples: 8x8 pixels, from 0 for paper to 16 for ink. */
#ifndef ZERO_H
#define ZERO_H

#include <stdint.h>

static const uint8_t zero[64] = {
    0, 0, 6,  14, 13, 4,  0, 0, //
    0, 2, 15, 9,  10, 14, 1, 0, //
    0, 5, 14, 0,  0,  13, 6, 0, //
    0, 7, 11, 0,  0,  9,  8, 0, //
    0, 7, 11, 0,  0,  9,  8, 0, //
    0, 5, 14, 0,  1,  13, 5, 0, //
    0, 1, 15, 9,  11, 14, 0, 0, //
    0, 0, 5,  14, 13, 3,  0, 0,
};

static inline void draw_zero(float *picture) {
  for (int i = 0; i < 64; i++)
    picture[i] = (float)zero[i] / 16;
}

#endif
