#include "support/map.h"

#include <string.h>

#define BY_IDENTITY SIZE_MAX

typedef struct pt_map_entry {
  const void *key;
  size_t key_bytes;
  uint64_t hash;
  void *value;
} pt_map_entry;

/* The multiplier is 2^64 over the golden ratio. The shift brings high bits down to the slot's. */
static uint64_t mix(uint64_t value) {
  value *= UINT64_C(0x9E3779B97F4A7C15);
  return value ^ value >> 29;
}

uint64_t pt_hash(uint64_t seed, const void *data, size_t size_bytes) {
  const uint8_t *bytes = data;
  uint64_t hash = mix(seed + size_bytes + 1), word;
  for (; size_bytes >= sizeof word; size_bytes -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    hash = mix(hash ^ word);
  }
  for (word = 0; size_bytes > 0; size_bytes--)
    word = word << 8 | *bytes++;
  return mix(mix(hash ^ word));
}

static pt_map_entry make_entry(const void *key, size_t key_bytes, void *value) {
  assert(key);
  uint64_t hash = key_bytes == BY_IDENTITY ? mix(mix((uintptr_t)key)) : pt_hash(0, key, key_bytes);
  return (pt_map_entry){.key = key, .key_bytes = key_bytes, .hash = hash, .value = value};
}

static bool same_key(const pt_map_entry *a, const pt_map_entry *b) {
  if (a->hash != b->hash || a->key_bytes != b->key_bytes)
    return false;
  return a->key == b->key ||
         (a->key_bytes != BY_IDENTITY && memcmp(a->key, b->key, a->key_bytes) == 0);
}

/* The entry that has this key, or the empty one where it belongs. */
static pt_map_entry *probe(const pt_map *map, const pt_map_entry *wanted) {
  size_t mask = map->capacity - 1, slot = wanted->hash & mask;
  while (map->entries[slot].key && !same_key(&map->entries[slot], wanted))
    slot = (slot + 1) & mask;
  return &map->entries[slot];
}

static void grow(pt_context *ctx, pt_map *map) {
  pt_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
  grown.entries = PT_NEW_ARRAY(ctx, pt_map_entry, grown.capacity);
  for (size_t i = 0; i < map->capacity; i++)
    if (map->entries[i].key)
      *probe(&grown, &map->entries[i]) = map->entries[i];
  pt_free(ctx, map->entries);
  *map = grown;
}

void *pt_map_get_bytes(const pt_map *map, const void *key, size_t key_bytes) {
  if (map->count == 0)
    return NULL;
  pt_map_entry wanted = make_entry(key, key_bytes, NULL);
  return probe(map, &wanted)->value;
}

void pt_map_put_bytes(pt_context *ctx, pt_map *map, const void *key, size_t key_bytes,
                      void *value) {
  if (2 * map->count >= map->capacity)
    grow(ctx, map);
  pt_map_entry added = make_entry(key, key_bytes, value);
  pt_map_entry *slot = probe(map, &added);
  if (!slot->key)
    map->count++;
  *slot = added;
}

void *pt_map_get(const pt_map *map, const void *key) {
  return pt_map_get_bytes(map, key, BY_IDENTITY);
}

void pt_map_put(pt_context *ctx, pt_map *map, const void *key, void *value) {
  pt_map_put_bytes(ctx, map, key, BY_IDENTITY, value);
}

void *pt_map_get_text(const pt_map *map, const char *key) {
  return pt_map_get_bytes(map, key, strlen(key));
}

void pt_map_put_text(pt_context *ctx, pt_map *map, const char *key, void *value) {
  pt_map_put_bytes(ctx, map, key, strlen(key), value);
}

void pt_map_clear(pt_context *ctx, pt_map *map) {
  pt_free(ctx, map->entries);
  *map = (pt_map){0};
}
