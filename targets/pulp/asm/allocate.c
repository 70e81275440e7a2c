/* Linear scan. A freed register goes to the back of a queue, which keeps neighbouring values apart
 * and so leaves the scheduler room. */
#include "pulp/asm/schedule.h"

#include "support/arithmetic.h"

/* All but zero, sp, gp and tp. Those that a function need not save come first. */
static const pt_reg usable[] = {10, 11, 12, 13, 14, 15, 16, 17, 5,  6,  7,  28, 29, 30,
                                31, 8,  9,  18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 1};

enum { USABLE = PT_COUNT(usable), SPARE = 2 };

/* Instruction i reads at time 2i + 1 and writes at 2i + 2; arguments arrive at 0. */
typedef struct {
  int first, last;
  pt_reg real;
} lifetime;

int pt_matching_end(const pt_asm *a, int begin) {
  for (int i = begin, depth = 0;; i++) {
    pt_mnemonic op = a->code.items[i].op;
    depth += (op == PT_LOOP || op == PT_IF_NONZERO) - (op == PT_END_LOOP || op == PT_END_IF);
    if (depth == 0)
      return i;
  }
}

static void touch(lifetime *life, int time) {
  life->first = life->first < 0 ? time : life->first;
  life->last = time > life->last ? time : life->last;
}

static lifetime *find_lifetimes(const pt_asm *a) {
  lifetime *lives = PT_NEW_ARRAY(a->ctx, lifetime, a->last_register + 1);
  for (pt_reg reg = 0; reg <= a->last_register; reg++)
    lives[reg].first = -1;
  for (int i = 0; i < a->arguments.count; i++)
    touch(&lives[a->arguments.items[i].reg], 0);
  for (int i = 0; i < a->code.count; i++) {
    const pt_instruction *in = &a->code.items[i];
    touch(&lives[in->rs2], 2 * i + 1);
    touch(&lives[in->rs1], 2 * i + 1 + pt_writes_rs1(in));
    touch(&lives[in->rd], 2 * i + 1 + pt_writes_rd(in));
  }
  touch(&lives[a->result], 2 * a->code.count + 1);
  /* What a loop reads from before it is needed again in the next round. */
  for (int i = a->code.count - 1; i >= 0; i--) {
    int end = a->code.items[i].op == PT_LOOP ? pt_matching_end(a, i) : -1;
    for (pt_reg reg = 1; reg <= a->last_register && end >= 0; reg++)
      if (lives[reg].first <= 2 * i && lives[reg].last > 2 * i + 2)
        touch(&lives[reg], 2 * end + 1);
  }
  return lives;
}

static int most_alive(const pt_asm *a, const lifetime *lives) {
  int times = 2 * a->code.count + 3, alive = 0, most = 0;
  int *changes = PT_NEW_ARRAY(a->ctx, int, times);
  for (pt_reg reg = 1; reg <= a->last_register; reg++)
    if (lives[reg].first >= 0) {
      changes[lives[reg].first]++;
      changes[lives[reg].last + 1]--;
    }
  for (int time = 0; time < times; time++) {
    alive += changes[time];
    most = alive > most ? alive : most;
  }
  pt_free(a->ctx, changes);
  return most;
}

typedef struct {
  lifetime *lives;
  int busy_until[USABLE];
  int count;
} pool;

static void assign(pool *p, pt_reg *reg) {
  lifetime *life = &p->lives[*reg];
  if (*reg && !life->real) {
    int oldest = 0;
    for (int i = 1; i < p->count; i++)
      oldest = p->busy_until[i] < p->busy_until[oldest] ? i : oldest;
    assert(p->busy_until[oldest] <= life->first);
    p->busy_until[oldest] = life->last + 1;
    life->real = usable[oldest];
  }
  *reg = life->real;
}

bool pt_allocate_registers(pt_asm *a) {
  pool p = {.lives = find_lifetimes(a)};
  int needed = most_alive(a, p.lives);
  p.count = (int)pt_min64(needed + SPARE, USABLE);
  for (int i = 0; i < a->arguments.count && needed <= USABLE; i++)
    assign(&p, &a->arguments.items[i].reg);
  for (int i = 0; i < a->code.count && needed <= USABLE; i++) {
    assign(&p, &a->code.items[i].rs1);
    assign(&p, &a->code.items[i].rs2);
    assign(&p, &a->code.items[i].rd);
  }
  a->result = p.lives[a->result].real;
  pt_free(a->ctx, p.lives);
  return needed <= USABLE;
}
