/* The model's memories, each between guard bytes. */
#include "board/harness.h"

#include <stddef.h>

enum { GUARD_BYTES = 64, GUARD_VALUE = 0xA5 };

typedef struct region {
  struct region *next;
  pt_region_kind kind;
  uint8_t *base;
  uint32_t bytes, guard_bytes;
} region;

static region *regions;
static uint32_t used_bytes;

static uint32_t aligned(uint32_t bytes) {
  return (bytes + PANTILE_ALIGNMENT - 1) & -PANTILE_ALIGNMENT;
}

static void *no_room(pt_region_kind kind, uint32_t needed_bytes, uint32_t free_bytes) {
  uint32_t sizes[] = {needed_bytes, free_bytes};
  pt_channel_record(PT_RECORD_NO_ROOM, kind, sizes, sizeof sizes);
  return NULL;
}

static void *take(pt_region_kind kind, uint32_t bytes) {
  pantile_region ram = pt_board_ram();
  if (bytes > ram.bytes - used_bytes)
    return no_room(kind, bytes, ram.bytes - used_bytes);
  used_bytes += bytes;
  return (uint8_t *)ram.base + used_bytes - bytes;
}

/* A model may fill a board's real L1, so the guards there get only what is left. */
static uint8_t *take_l1(region *r) {
  pantile_region l1 = pt_board_l1();
  if (r->bytes > l1.bytes)
    return no_room(r->kind, r->bytes, l1.bytes);
  uint32_t spare_bytes = (l1.bytes - r->bytes) / 2 & -PANTILE_ALIGNMENT;
  if (spare_bytes < r->guard_bytes)
    r->guard_bytes = spare_bytes;
  return l1.base;
}

void *pt_region_create(pt_region_kind kind, uint32_t bytes) {
  region *r = take(PT_REGION_HARNESS, aligned(sizeof *r));
  if (!r)
    return NULL;
  *r = (region){.next = regions, .kind = kind, .bytes = bytes, .guard_bytes = GUARD_BYTES};
  uint8_t *start = kind == PT_REGION_L1 && pt_board_l1().bytes > 0
                       ? take_l1(r)
                       : take(kind, aligned(bytes) + 2 * GUARD_BYTES);
  if (!start)
    return NULL;
  r->base = start + r->guard_bytes;
  for (uint32_t i = 0; i < r->guard_bytes; i++)
    start[i] = r->base[bytes + i] = GUARD_VALUE;
  regions = r;
  return r->base;
}

/* The noise is that of a linear congruential generator. In every other run each word is a NaN,
 * which even a product with zero does not hide. */
static void soil(const region *r, uint32_t run) {
  uint32_t noise = run, not_a_number = run % 2 ? 0 : 0x7F800001;
  uint32_t *words = (uint32_t *)r->base;
  for (uint32_t i = 0; i < r->bytes / 4; i++) {
    noise = noise * 1664525 + 1013904223;
    words[i] = noise | not_a_number;
  }
  for (uint32_t i = r->bytes & -4; i < r->bytes; i++)
    r->base[i] = (uint8_t)(run * 37 + i + 91);
}

void pt_regions_soil(uint32_t run) {
  for (const region *r = regions; r; r = r->next)
    if (r->kind == PT_REGION_ARENA || r->kind == PT_REGION_L1 || r->kind == PT_REGION_OUTPUT ||
        r->kind == PT_REGION_EXTERNAL_RAM)
      soil(r, run);
}

static bool is_guard(const region *r, int32_t offset) {
  if (r->base[offset] == GUARD_VALUE)
    return true;
  pt_channel_record(PT_RECORD_OVERRUN, r->kind, &offset, sizeof offset);
  return false;
}

bool pt_regions_are_whole(void) {
  for (const region *r = regions; r; r = r->next)
    for (int32_t i = 0; i < (int32_t)r->guard_bytes; i++)
      if (!is_guard(r, -1 - i) || !is_guard(r, (int32_t)r->bytes + i))
        return false;
  return true;
}
