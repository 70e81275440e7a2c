/* The checksum of a self-test, which the driver and the device must compute alike. */
#ifndef PT_WALKER_CHECKSUM_H
#define PT_WALKER_CHECKSUM_H

#include <stdint.h>

/* FNV-1a */
static inline uint32_t pt_layer_checksum(const uint8_t *data, uint32_t bytes) {
  uint32_t sum = 2166136261U;
  for (uint32_t i = 0; i < bytes; i++)
    sum = (sum ^ data[i]) * 16777619U;
  return sum;
}

#endif
