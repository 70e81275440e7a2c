/* List scheduling of each straight stretch, after register allocation. The core issues in order,
 * and its only hazard is that a load or a multiplication delays a reader right behind it. */
#include "pulp/asm/schedule.h"

#include <string.h>

typedef struct {
  pt_instruction in;
  uint32_t reads, writes, late; /* a bit for each register */
  int height;                   /* cycles from here to the end, along the longest chain */
  int waits_for;                /* -1 once it is placed */
} item;

static item describe(const pt_instruction *in) {
  uint32_t rd = UINT32_C(1) << in->rd & ~1U, rs1 = UINT32_C(1) << in->rs1 & ~1U;
  return (item){.in = *in,
                .reads = rs1 | (UINT32_C(1) << in->rs2 & ~1U) | (pt_reads_rd(in) ? rd : 0),
                .writes = (pt_writes_rd(in) ? rd : 0) | (pt_writes_rs1(in) ? rs1 : 0),
                .late = pt_has_late_result(in) ? rd : 0};
}

static bool must_follow(const item *earlier, const item *later) {
  return earlier->writes & (later->reads | later->writes) || earlier->reads & later->writes;
}

/* The hardware does not know which part of rd an instruction needs. */
static bool stalls(const item *earlier, const item *later) {
  return earlier->late & (later->reads | (later->in.is_fresh ? later->writes : 0));
}

static void find_dependences(item *items, int count) {
  for (int i = count - 1; i >= 0; i--)
    for (int later = i + 1; later < count; later++) {
      if (!must_follow(&items[i], &items[later]))
        continue;
      int height = items[later].height + 1 + stalls(&items[i], &items[later]);
      items[i].height = height > items[i].height ? height : items[i].height;
      items[later].waits_for++;
    }
}

static int choose_next(const item *items, int count, const item *previous) {
  int best = -1, best_rank = -1;
  for (int i = 0; i < count; i++) {
    int rank = items[i].height + (previous && stalls(previous, &items[i]) ? 0 : 2 * count);
    if (items[i].waits_for == 0 && rank > best_rank) {
      best = i;
      best_rank = rank;
    }
  }
  return best;
}

static void schedule_stretch(pt_context *ctx, pt_instruction *code, int count) {
  item *items = PT_NEW_ARRAY(ctx, item, count);
  for (int i = 0; i < count; i++)
    items[i] = describe(&code[i]);
  find_dependences(items, count);
  const item *previous = NULL;
  for (int placed = 0; placed < count; placed++) {
    int next = choose_next(items, count, previous);
    previous = &items[next];
    code[placed] = previous->in;
    items[next].waits_for = -1;
    for (int later = next + 1; later < count; later++)
      items[later].waits_for -= must_follow(previous, &items[later]);
  }
  pt_free(ctx, items);
}

bool pt_asm_finish(pt_asm *a) {
  if (!pt_allocate_registers(a))
    return false;
  for (int begin = 0, end = 0; begin < a->code.count; begin = ++end) {
    while (end < a->code.count && !pt_is_structure(&a->code.items[end]))
      end++;
    schedule_stretch(a->ctx, a->code.items + begin, end - begin);
  }
  return true;
}

static int64_t cycles_between(const pt_asm *a, int begin, int end, const int64_t *counts) {
  enum { TAKEN_BRANCH_CYCLES = 3, MULH_CYCLES = 5 };
  int64_t cycles = 0;
  item previous = {0};
  for (int i = begin; i < end; i++) {
    item current = describe(&a->code.items[i]);
    cycles += current.in.op == PT_MULH ? MULH_CYCLES : current.in.op != PT_END_IF;
    cycles += stalls(&previous, &current);
    previous = current;
    if (current.in.op != PT_LOOP)
      continue;
    int last = pt_matching_end(a, i);
    int64_t count = current.in.immediate ? current.in.immediate : *counts;
    cycles += count * (cycles_between(a, i + 1, last, counts + !current.in.immediate) +
                       (a->code.items[last].rs1 ? TAKEN_BRANCH_CYCLES : 0));
    i = last;
  }
  return cycles;
}

int64_t pt_asm_cycles(const pt_asm *a, const int64_t *counts) {
  return cycles_between(a, 0, a->code.count, counts);
}

int64_t pt_asm_try(pt_asm *a, const int64_t *counts) {
  int64_t cycles = pt_asm_finish(a) ? pt_asm_cycles(a, counts) : 0;
  pt_asm_free(a);
  return cycles;
}
