#include "support/list.h"

#include <limits.h>
#include <string.h>

void *pt_list_grow(pt_context *ctx, void *items, int *capacity, size_t item_bytes) {
  if (*capacity > INT_MAX / 2)
    pt_fail(ctx, "out of memory: a list has more than %d items", *capacity);
  int grown = *capacity ? 2 * *capacity : 4;
  void *moved = pt_alloc(ctx, (size_t)grown, item_bytes);
  if (items)
    memcpy(moved, items, (size_t)*capacity * item_bytes);
  pt_free(ctx, items);
  *capacity = grown;
  return moved;
}
