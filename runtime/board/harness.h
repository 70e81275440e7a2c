/* What the parts of the harness share. It is kept small, since it takes memory from the model. */
#ifndef PT_BOARD_HARNESS_H
#define PT_BOARD_HARNESS_H

#include "board/board.h"
#include "board/job.h"

#include <stdbool.h>

/* channel.c. After a transfer has failed, the others do nothing and closing gives false. */
void pt_channel_open(void);
bool pt_channel_close(void);
void pt_channel_read(void *data, uint32_t bytes);
void pt_channel_write(const void *data, uint32_t bytes);
void pt_channel_record(pt_record_kind kind, uint32_t which, const void *data, uint32_t bytes);

/* regions.c. Memory between guard bytes; NULL, after a record that says so, if there is no room. */
void *pt_region_create(pt_region_kind kind, uint32_t bytes);
/* Fills what holds nothing between runs with bytes that differ for each `run`. */
void pt_regions_soil(uint32_t run);
/* False, after a record that says where, if a guard byte has changed. */
bool pt_regions_are_whole(void);

/* observer.c. It lives on the stack, which on a cluster is quick to reach while copies run. */
typedef struct {
  uint32_t flags, layer_count;
  pt_layer_time *times;
  uint32_t layer, event;
  pt_layer_time pending; /* of `layer` */
  uint64_t since, overhead;
} pt_observer;

pantile_observer pt_observe;
bool pt_observer_create(pt_observer *observer, uint32_t flags, uint32_t layer_count);
void pt_observer_begin(pt_observer *observer);
void pt_observer_end(pt_observer *observer, uint64_t time);

#endif
