/* The order of branches. A beam search over the sets of nodes that are done finds the order with
 * the lowest peak, in one window of nodes at a time so that the time stays linear. */
#include "plan/draft.h"
#include "support/arithmetic.h"

#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, BEAM = 32 };

typedef struct {
  int position;     /* of its producer; -1 for none */
  int last_use;     /* a position; INT32_MAX if it outlives the run */
  uint64_t readers; /* in the window at hand */
} tensor_facts;

typedef struct {
  pt_node **nodes;
  int start, count;
  tensor_facts *tensors;
  uint64_t prerequisites[WINDOW];
} window;

/* Bytes count from those that are live when the window starts. */
typedef struct {
  uint64_t done;
  int64_t live, peak;
  uint8_t order[WINDOW];
} prefix;

static tensor_facts *facts_of_read(const window *w, int node, int read) {
  return &w->tensors[pt_behind_views(w->nodes[node]->reads.items[read])->id];
}

static prefix extend(const window *w, prefix p, int length, int node) {
  p.done |= (uint64_t)1 << node;
  p.order[length] = (uint8_t)node;
  p.live += pt_tensor_bytes(w->nodes[node]->output);
  p.peak = pt_max64(p.peak, p.live);
  for (int i = 0; i < w->nodes[node]->reads.count; i++) {
    const pt_tensor *read = w->nodes[node]->reads.items[i];
    const tensor_facts *facts = facts_of_read(w, node, i);
    if (!read->is_constant && facts->last_use < w->start + w->count && !(facts->readers & ~p.done))
      p.live -= pt_tensor_bytes(read);
  }
  return p;
}

static int compare_prefixes(const void *left, const void *right) {
  const prefix *a = left, *b = right;
  if (a->peak != b->peak)
    return a->peak < b->peak ? -1 : 1;
  if (a->live != b->live)
    return a->live < b->live ? -1 : 1;
  return memcmp(a->order, b->order, sizeof a->order);
}

static void link_window(window *w) {
  for (int node = 0; node < w->count; node++)
    for (int i = 0; i < w->nodes[node]->reads.count; i++)
      facts_of_read(w, node, i)->readers = 0;
  for (int node = 0; node < w->count; node++) {
    for (int i = 0; i < w->nodes[node]->reads.count; i++) {
      tensor_facts *facts = facts_of_read(w, node, i);
      facts->readers |= (uint64_t)1 << node;
      if (facts->position >= w->start)
        w->prerequisites[node] |= (uint64_t)1 << (facts->position - w->start);
    }
  }
}

static int keep_best(prefix *beam, prefix *candidates, int count) {
  qsort(candidates, (size_t)count, sizeof *candidates, compare_prefixes);
  int kept = 0;
  for (int i = 0; i < count && kept < BEAM; i++) {
    int same = 0;
    while (same < kept && beam[same].done != candidates[i].done)
      same++;
    if (same == kept)
      beam[kept++] = candidates[i];
  }
  return kept;
}

static void reorder(window *w, prefix *candidates) {
  link_window(w);
  prefix given = {0}, beam[BEAM] = {0};
  for (int length = 0, width = 1; length < w->count; length++) {
    given = extend(w, given, length, length);
    int count = 0;
    for (int i = 0; i < width; i++)
      for (int node = 0; node < w->count; node++)
        if (!(beam[i].done >> node & 1) && !(w->prerequisites[node] & ~beam[i].done))
          candidates[count++] = extend(w, beam[i], length, node);
    width = keep_best(beam, candidates, count);
  }
  if (beam[0].peak >= given.peak)
    return;
  pt_node *before[WINDOW];
  memcpy(before, w->nodes, sizeof *before * w->count);
  for (int i = 0; i < w->count; i++)
    w->nodes[i] = before[beam[0].order[i]];
}

pt_node_list pt_order_nodes(const pt_graph *graph) {
  pt_context *ctx = graph->ctx;
  pt_node_list nodes = {0};
  tensor_facts *tensors = PT_NEW_ARRAY(ctx, tensor_facts, graph->tensor_count);
  for (int i = 0; i < graph->tensor_count; i++)
    tensors[i].position = -1;
  for (int i = 0; i < graph->nodes.count; i++) {
    pt_node *node = graph->nodes.items[i];
    if (node->kind == PT_NODE_VIEW || node->output->is_constant)
      continue;
    tensors[node->output->id].position = nodes.count;
    for (int k = 0; k < node->reads.count; k++)
      tensors[pt_behind_views(node->reads.items[k])->id].last_use = nodes.count;
    PT_PUSH(ctx, nodes, node);
  }
  for (int i = 0; i < graph->outputs.count; i++)
    tensors[pt_behind_views(graph->outputs.items[i].tensor)->id].last_use = INT32_MAX;
  for (int i = 0; i < graph->states.count; i++) {
    tensors[graph->states.items[i].current->id].last_use = INT32_MAX;
    tensors[pt_behind_views(graph->states.items[i].next)->id].last_use = INT32_MAX;
  }

  prefix *candidates = PT_NEW_ARRAY(ctx, prefix, BEAM * WINDOW);
  for (int start = 0; start < nodes.count; start += WINDOW) {
    window w = {
        nodes.items + start, start, (int)pt_min64(WINDOW, nodes.count - start), tensors, {0}};
    reorder(&w, candidates);
  }
  pt_free(ctx, candidates);
  pt_free(ctx, tensors);
  return nodes;
}
