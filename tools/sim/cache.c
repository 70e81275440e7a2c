/* The instruction caches: four ways, random replacement and one refill at a time. In front of its
 * cache each core keeps the last line that it fetched. */
#include "chip.h"

#include <string.h>

void pt_sim_flush_cache(pt_sim_cache *cache) {
  memset(cache->ready_at, 0xFF, sizeof cache->ready_at);
  memset(cache->lines, 0, sizeof cache->lines);
}

/* The same 8-bit shift register as GVSoC's, so that the same lines fall out. */
static unsigned next_way(pt_sim_cache *cache) {
  cache->random = (uint8_t)(cache->random << 1 | !__builtin_parity(cache->random & 0x8E));
  return bits(cache->random, 1, 2);
}

static unsigned fetch_line(pt_sim_chip *chip, const pt_sim_core *core, size_t line) {
  pt_sim_cache *cache = core->cache;
  if (cache->ready_at[line] != UINT64_MAX)
    return later(cache->ready_at[line], chip->now) - chip->now;
  unsigned latency = pt_sim_book_l2(chip, core->id != CONTROLLER, LINE_BYTES);
  if (!cache->is_enabled)
    return latency;
  uint32_t *way = &cache->lines[line % cache->set_count][next_way(cache)];
  if (*way)
    cache->ready_at[*way - 1] = UINT64_MAX;
  *way = line + 1;
  cache->refilled_at = later(cache->refilled_at, chip->now) + latency + LINE_BYTES / 4;
  cache->ready_at[line] = cache->refilled_at;
  return cache->refilled_at - chip->now;
}

unsigned pt_sim_fetch(pt_sim_chip *chip, pt_sim_core *core, const pt_sim_instruction *previous,
                      const pt_sim_instruction *next) {
  size_t first = first_line_of(chip, next), last = line_of(chip, next);
  size_t held = core->holds_line ? line_of(chip, previous) : SIZE_MAX;
  core->holds_line = true;
  if (first != last && first != held)
    fetch_line(chip, core, first);
  else if (last == held)
    return 0;
  unsigned cycles = fetch_line(chip, core, last);
  charge(chip, core, next, STALL_CACHE, cycles);
  return cycles;
}
