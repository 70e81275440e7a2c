/* Growable arrays in a context's memory. A zeroed list is empty. */
#ifndef PT_SUPPORT_LIST_H
#define PT_SUPPORT_LIST_H

#include "support/context.h"

#define PT_LIST(type)                                                                              \
  struct {                                                                                         \
    __typeof__(type) *items;                                                                       \
    int count, capacity;                                                                           \
  }

/* Appends the last argument, which may be a compound literal. Moves the items. */
#define PT_PUSH(ctx, list, ...)                                                                    \
  do {                                                                                             \
    __typeof__(*(list).items) pushed_ = __VA_ARGS__;                                               \
    if ((list).count == (list).capacity)                                                           \
      (list).items = pt_list_grow(ctx, (list).items, &(list).capacity, sizeof pushed_);            \
    (list).items[(list).count++] = pushed_;                                                        \
  } while (0)

typedef PT_LIST(const char *) pt_text_list;

void *pt_list_grow(pt_context *ctx, void *items, int *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));

#endif
