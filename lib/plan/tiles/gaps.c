#include "plan/tiles/gaps.h"

#include "support/arithmetic.h"

pt_interval *pt_smallest_gap(const pt_gap_list *gaps, int64_t bytes) {
  pt_interval *best = NULL;
  for (int i = 0; i < gaps->count; i++) {
    pt_interval *gap = &gaps->items[i];
    if (gap->end - gap->begin >= bytes &&
        (!best || gap->end - gap->begin < best->end - best->begin))
      best = gap;
  }
  return best;
}

pt_interval pt_largest_gap(const pt_gap_list *gaps) {
  pt_interval largest = {0};
  for (int i = 0; i < gaps->count; i++)
    if (gaps->items[i].end - gaps->items[i].begin > largest.end - largest.begin)
      largest = gaps->items[i];
  return largest;
}

void pt_remove_from_gaps(pt_context *ctx, pt_gap_list *gaps, int64_t offset, int64_t bytes) {
  int count = gaps->count;
  for (int i = 0; i < count; i++) {
    pt_interval gap = gaps->items[i];
    if (offset >= gap.end || offset + bytes <= gap.begin)
      continue;
    gaps->items[i].end = pt_max64(offset, gap.begin);
    if (offset + bytes < gap.end)
      PT_PUSH(ctx, *gaps, (pt_interval){offset + bytes, gap.end});
  }
}
