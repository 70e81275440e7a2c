/* Linear scan. A freed register goes to the back of a queue, which keeps neighbouring values apart
 * and so leaves the scheduler room. */
#include "pulp/asm/schedule.h"

#include "support/arithmetic.h"

/* All but zero, sp, gp and tp. Those that a function need not save come first. */
static const pt_reg usable[] = {10, 11, 12, 13, 14, 15, 16, 17, 5,  6,  7,  28, 29, 30,
                                31, 8,  9,  18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 1};

/* Each spare register loosens the order, and may cost the kernel a save. Two were chosen by trial.
 */
enum { USABLE = PT_COUNT(usable), SPARE = 2 };

/* Instruction i reads at time 2i + 1 and writes at 2i + 2; arguments arrive at 0. */
typedef struct {
  int first, last;
  pt_reg real;
} lifetime;

int pt_matching_end(const pt_asm *a, int begin) {
  for (int i = begin, depth = 0;; i++) {
    pt_mnemonic op = a->code.items[i].op;
    if (op == PT_LOOP || op == PT_IF_NONZERO)
      depth++;
    if (op == PT_END_LOOP || op == PT_END_IF)
      depth--;
    if (depth == 0)
      return i;
  }
}

static void touch(lifetime *life, int time) {
  if (life->first < 0)
    life->first = time;
  if (time > life->last)
    life->last = time;
}

static lifetime *find_lifetimes(const pt_asm *a) {
  lifetime *lives = PT_NEW_ARRAY(a->ctx, lifetime, a->last_register + 1);
  for (pt_reg reg = 0; reg <= a->last_register; reg++)
    lives[reg].first = -1;
  for (int i = 0; i < a->arguments.count; i++)
    touch(&lives[a->arguments.items[i].reg], 0);
  for (int i = 0; i < a->code.count; i++) {
    const pt_instruction *in = &a->code.items[i];
    int reading = 2 * i + 1, writing = 2 * i + 2;
    touch(&lives[in->rs2], reading);
    touch(&lives[in->rs1], pt_writes_rs1(in) ? writing : reading);
    touch(&lives[in->rd], pt_writes_rd(in) ? writing : reading);
  }
  touch(&lives[a->result], 2 * a->code.count + 1);
  /* What a loop reads from before it is needed again in the next round. */
  for (int i = a->code.count - 1; i >= 0; i--) {
    if (a->code.items[i].op != PT_LOOP)
      continue;
    int end = pt_matching_end(a, i);
    for (pt_reg reg = 1; reg <= a->last_register; reg++)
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
    most = (int)pt_max64(most, alive);
  }
  pt_free(a->ctx, changes);
  return most;
}

typedef struct {
  lifetime *lives;
  int busy_until[USABLE];
  int count;
} register_queue;

static void assign(register_queue *queue, pt_reg *reg) {
  lifetime *life = &queue->lives[*reg];
  if (*reg && !life->real) {
    int oldest = 0;
    for (int i = 1; i < queue->count; i++)
      if (queue->busy_until[i] < queue->busy_until[oldest])
        oldest = i;
    assert(queue->busy_until[oldest] <= life->first);
    queue->busy_until[oldest] = life->last + 1;
    life->real = usable[oldest];
  }
  *reg = life->real;
}

static void assign_all(register_queue *queue, pt_asm *a) {
  for (int i = 0; i < a->arguments.count; i++)
    assign(queue, &a->arguments.items[i].reg);
  for (int i = 0; i < a->code.count; i++) {
    assign(queue, &a->code.items[i].rs1);
    assign(queue, &a->code.items[i].rs2);
    assign(queue, &a->code.items[i].rd);
  }
  a->result = queue->lives[a->result].real;
}

bool pt_allocate_registers(pt_asm *a) {
  lifetime *lives = find_lifetimes(a);
  int needed = most_alive(a, lives);
  if (needed <= USABLE)
    assign_all(&(register_queue){.lives = lives, .count = (int)pt_min64(needed + SPARE, USABLE)},
               a);
  pt_free(a->ctx, lives);
  return needed <= USABLE;
}
