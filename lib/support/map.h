/* Hash maps to pointers, with linear probing in a table that is at most half full. A zeroed map is
 * empty. There is no iteration, so that no output can come to depend on an address. One map has one
 * kind of key. */
#ifndef PT_SUPPORT_MAP_H
#define PT_SUPPORT_MAP_H

#include "support/context.h"

typedef struct {
  struct pt_map_entry *entries;
  size_t count, capacity;
} pt_map;

/* Keyed by identity. A missing key gives NULL. */
void *pt_map_get(const pt_map *map, const void *key);
void pt_map_put(pt_context *ctx, pt_map *map, const void *key, void *value);

/* Keyed by content. The key is borrowed, and must outlive the map. */
void *pt_map_get_bytes(const pt_map *map, const void *key, size_t key_bytes);
void pt_map_put_bytes(pt_context *ctx, pt_map *map, const void *key, size_t key_bytes, void *value);
void *pt_map_get_text(const pt_map *map, const char *key);
void pt_map_put_text(pt_context *ctx, pt_map *map, const char *key, void *value);

/* Empties the map and frees its table. */
void pt_map_clear(pt_context *ctx, pt_map *map);

/* Not cryptographic. Chain calls through `seed` to hash several pieces. */
uint64_t pt_hash(uint64_t seed, const void *data, size_t size_bytes);

#endif
