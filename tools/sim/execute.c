/* The inner loops: actors take turns, and a core's turn interprets instructions. Timing follows
 * GVSoC: an instruction has all its effects in its first cycle, fetches its successor then, and is
 * followed by its stalls. */
#include "chip.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

/* How far a core may run ahead on registers alone, so that an empty loop meets the cycle limit. */
enum { RUN_AHEAD_CYCLES = 4096 };

/* The part of a core's state that stays in the host's registers during a turn. */
typedef struct {
  pt_sim_chip *chip;
  pt_sim_core *core;
  pt_sim_instruction *instruction, *next;
  uint64_t time;
  uint64_t turn_ends; /* no other actor is due before this cycle; 0 ends the turn early */
  uint32_t cycles;    /* of the current instruction */
  bool in_cluster;
} turn;

/* Makes the state whole for a function outside this file. */
INLINE void publish(const turn *t) { t->core->instruction = t->instruction; }

INLINE void stall(turn *t, pt_sim_stall kind, unsigned cycles) {
  t->cycles += cycles;
  if (t->in_cluster)
    t->chip->counts[t->instruction - t->chip->code].stalls[kind] += cycles;
}

INLINE uint32_t dot(uint32_t a, uint32_t b, bool a_is_signed, bool b_is_signed) {
  int32_t sum = 0;
  for (unsigned low = 0; low < 32; low += 8)
    sum += (a_is_signed ? (int8_t)(a >> low) : (uint8_t)(a >> low)) *
           (b_is_signed ? (int8_t)(b >> low) : (uint8_t)(b >> low));
  return (uint32_t)sum;
}

INLINE uint32_t clamp(int32_t value, int32_t low, int32_t high) {
  value = value > high ? high : value;
  return value < low ? low : value;
}

/* Everything but a plain access to L1. False if the instruction must be run again. */
INLINE bool access_bus(turn *t, pt_sim_access *access) {
  publish(t);
  t->chip->now = t->time;
  pt_sim_access_bus(t->chip, t->core, access);
  t->cycles += access->stall;
  /* A device may have woken another actor, or put this core to sleep. */
  if (access->address - L2_BASE >= L2_BYTES)
    t->turn_ends = 0;
  if (access->must_repeat)
    t->time++;
  return !access->must_repeat;
}

/* False if the access has to wait for a later turn. */
INLINE bool load_or_store(turn *t, unsigned size_bytes, bool is_write, bool is_signed) {
  if (t->time > t->turn_ends)
    return false;
  const pt_sim_instruction *in = t->instruction;
  uint32_t *x = t->core->x, value = is_write ? x[in->rs2] : 0, marks = 0;
  uint32_t sum = x[in->rs1] + x[in->rs3] + in->immediate;
  uint32_t address = in->updated == DISCARD_REGISTER ? sum : x[in->rs1], offset = address - L1_BASE;
  bool is_plain = t->in_cluster && offset < L1_BYTES && offset % 4 + size_bytes <= 4;
  if (is_plain)
    memcpy(&marks, t->chip->l1.marks + offset, size_bytes);
  if (RARELY(!is_plain || (is_write ? marks : marks & MARK_DESTINATION * 0x01010101U))) {
    pt_sim_access access = {
        .address = address, .value = value, .size_bytes = size_bytes, .is_write = is_write};
    if (!access_bus(t, &access))
      return false;
    value = access.value;
  } else {
    if (is_write)
      memcpy(t->chip->l1.bytes + offset, &value, size_bytes);
    else
      memcpy(&value, t->chip->l1.bytes + offset, size_bytes);
    stall(t, STALL_BANK, book_bank(t->chip, address, t->time));
  }
  x[in->updated] = sum;
  if (!is_write)
    x[in->rd] = is_signed ? sign_extend(value, 8 * size_bytes) : value;
  return true;
}

/* False if the core has run too far ahead. */
INLINE bool jump(turn *t, uint32_t address, unsigned penalty) {
  if (RARELY(t->time > t->turn_ends + RUN_AHEAD_CYCLES))
    return false;
  publish(t);
  uint32_t offset = address - L2_BASE;
  t->next =
      offset < L2_BYTES ? t->chip->code + offset / 2 : pt_sim_code_at(t->chip, t->core, address);
  if (RARELY(t->core->loops[0].count | t->core->loops[1].count))
    pt_sim_check_jump(t->chip, t->core, t->next);
  stall(t, STALL_BRANCH, penalty);
  return true;
}

INLINE bool branch(turn *t, bool is_taken) {
  return !is_taken || jump(t, t->instruction->immediate, 2);
}

INLINE bool jump_and_link(turn *t, uint32_t address) {
  uint32_t link = address_of(t->chip, t->next);
  if (!jump(t, address, 1))
    return false;
  t->core->x[t->instruction->rd] = link;
  return true;
}

INLINE void close_loops(turn *t) {
  for (pt_sim_loop *loop = t->core->loops; loop < t->core->loops + 2; loop++) {
    if (!loop->count || loop->end != t->instruction)
      continue;
    if (RARELY(!loop->is_checked)) {
      publish(t);
      pt_sim_check_loop(t->chip, t->core, loop);
    }
    if (--loop->count) {
      t->next = loop->start;
      if (RARELY(t->time > t->turn_ends + RUN_AHEAD_CYCLES))
        t->turn_ends = 0;
      return;
    }
  }
}

INLINE bool system_call(turn *t) {
  if (t->time > t->turn_ends)
    return false;
  publish(t);
  t->chip->now = t->time;
  pt_sim_system(t->chip, t->core);
  t->turn_ends = 0;
  return true;
}

#define A (x[in->rs1])
#define B (x[in->rs2] + in->immediate)
#define D (x[in->rs3])
#define RESULT(op, value)                                                                          \
  case op:                                                                                         \
    x[in->rd] = (uint32_t)(value);                                                                 \
    return true

/* False if the instruction did not run and the turn is over. */
INLINE bool perform(turn *t) {
  pt_sim_instruction *in = t->instruction;
  uint32_t *x = t->core->x;
  switch ((pt_sim_op)in->op) {
    RESULT(OP_ADD, A + B);
    RESULT(OP_SUB, A - B);
    RESULT(OP_SLL, A << (B & 31));
    RESULT(OP_SLT, (int32_t)A < (int32_t)B);
    RESULT(OP_SLTU, A < B);
    RESULT(OP_XOR, A ^ B);
    RESULT(OP_SRL, A >> (B & 31));
    RESULT(OP_SRA, (int32_t)A >> (B & 31));
    RESULT(OP_OR, A | B);
    RESULT(OP_AND, A & B);
    RESULT(OP_MUL, A * B);
    RESULT(OP_MULH, (int64_t)(int32_t)A * (int32_t)B >> 32);
    RESULT(OP_MULHSU, (int64_t)(int32_t)A * (int64_t)B >> 32);
    RESULT(OP_MULHU, (uint64_t)A * B >> 32);
    RESULT(OP_MAC, D + A * B);
    RESULT(OP_MSU, D - A * B);
    RESULT(OP_MIN, (int32_t)A < (int32_t)B ? A : B);
    RESULT(OP_MINU, A < B ? A : B);
    RESULT(OP_MAX, (int32_t)A > (int32_t)B ? A : B);
    RESULT(OP_MAXU, A > B ? A : B);
    RESULT(OP_CLIP, clamp(A, ~B, B));
    RESULT(OP_CLIPU, clamp(A, 0, B));
    RESULT(OP_SCALAR, pt_sim_scalar(in->word, A, B));
    RESULT(OP_BIT_FIELD, pt_sim_bit_field(in->word, A, B, D));
    RESULT(OP_NORMALIZE, pt_sim_normalize(in->word, A, B, D));
    RESULT(OP_PACKED, pt_sim_packed(in->word, A, B, D));
    RESULT(OP_DOT_UNSIGNED, D + dot(A, B, false, false));
    RESULT(OP_DOT_MIXED, D + dot(A, B, false, true));
    RESULT(OP_DOT_SIGNED, D + dot(A, B, true, true));
  case OP_DIVIDE:
    stall(t, STALL_OTHER, pt_sim_divide_stall(in->word, B));
    x[in->rd] = pt_sim_divide(in->word, A, B);
    return true;
  case OP_LB:
    return load_or_store(t, 1, false, true);
  case OP_LH:
    return load_or_store(t, 2, false, true);
  case OP_LW:
    return load_or_store(t, 4, false, false);
  case OP_LBU:
    return load_or_store(t, 1, false, false);
  case OP_LHU:
    return load_or_store(t, 2, false, false);
  case OP_SB:
    return load_or_store(t, 1, true, false);
  case OP_SH:
    return load_or_store(t, 2, true, false);
  case OP_SW:
    return load_or_store(t, 4, true, false);
  case OP_BEQ:
    return branch(t, A == x[in->rs2]);
  case OP_BNE:
    return branch(t, A != x[in->rs2]);
  case OP_BLT:
    return branch(t, (int32_t)A < (int32_t)x[in->rs2]);
  case OP_BGE:
    return branch(t, (int32_t)A >= (int32_t)x[in->rs2]);
  case OP_BLTU:
    return branch(t, A < x[in->rs2]);
  case OP_BGEU:
    return branch(t, A >= x[in->rs2]);
  case OP_BEQ_IMMEDIATE:
    return branch(t, A == sign_extend(in->word >> 20, 5));
  case OP_BNE_IMMEDIATE:
    return branch(t, A != sign_extend(in->word >> 20, 5));
  case OP_JAL:
  case OP_JALR:
    return jump_and_link(t, A + in->immediate);
  case OP_LOOP:
    publish(t);
    pt_sim_set_loop(t->chip, t->core, A);
    return true;
  case OP_CSR:
    publish(t);
    x[in->rd] = pt_sim_csr(t->chip, t->core, A + in->immediate);
    return true;
  case OP_MOVE_STACK:
    publish(t);
    pt_sim_move_stack(t->chip, t->core, A, B);
    return true;
  case OP_SYSTEM:
    return system_call(t);
  case OP_UNDECODED:
    publish(t);
    pt_sim_decode_slot(t->chip, t->core, in);
    return false;
  case OP_UNKNOWN:
    publish(t);
    pt_sim_unknown_instruction(t->chip, t->core);
  }
  __builtin_unreachable();
}

/* Runs instructions until one has to wait, or its successor is not in the cache. */
INLINE void run_turn(turn *t) {
  pt_sim_core *core = t->core;
  const uint64_t *ready_at = core->cache->ready_at;
  uint32_t fetch_stall = core->fetch_stall;
  uint64_t retired = core->retired;
  for (;;) {
    pt_sim_instruction *in = t->instruction;
    t->next = in + in->halves;
    t->cycles = in->cycles + fetch_stall;
    if (!perform(t))
      break;
    retired++;
    in->executed += t->in_cluster;
    fetch_stall = 0;
    if (in->ends_loop)
      close_loops(t);
    t->instruction = t->next;
    if (RARELY(ready_at[line_of(t->chip, t->next)] > t->time)) {
      core->fetch_after = in;
      core->fetch_after_cycles = t->cycles;
      break;
    }
    t->time += t->cycles;
    if (RARELY(!t->turn_ends))
      break;
  }
  core->instruction = t->instruction;
  core->time = t->time;
  core->fetch_stall = fetch_stall;
  core->retired = retired;
}

/* A refill is seen by the other cores, so it waits for its turn like an access. */
static void finish_fetch(pt_sim_chip *chip, pt_sim_core *core) {
  core->fetch_stall = pt_sim_fetch(chip, core, core->fetch_after, core->instruction);
  core->fetch_after = NULL;
  core->time += core->fetch_after_cycles;
}

INLINE void run_core(pt_sim_chip *chip, pt_sim_core *core) {
  if (RARELY(core->fetch_after) && core->time <= chip->now)
    finish_fetch(chip, core);
  if (!core->fetch_after) {
    turn t = {.chip = chip,
              .core = core,
              .instruction = core->instruction,
              .time = core->time,
              .turn_ends = chip->due_cycles ? next_turn(chip) : chip->now + RUN_AHEAD_CYCLES};
    /* Two copies of the loop, so that neither asks which kind of core it runs. */
    if (core->id == CONTROLLER) {
      run_turn(&t);
    } else {
      t.in_cluster = true;
      run_turn(&t);
    }
  }
  if (core->state == CORE_RUNNING)
    schedule(chip, core->id, core->time);
  else if (core->fetch_after)
    finish_fetch(chip, core);
}

/* Of the actors due in one cycle, the first goes first in even cycles and the last in odd ones, so
 * that no core always wins a bank. The DMA goes before the cores: on GVSoC they hardly slow it. */
static unsigned take_actor(pt_sim_chip *chip) {
  unsigned slot = chip->now % WHEEL_CYCLES, due = chip->due_actors[slot];
  unsigned actor = slot % 2 || due >> ACTOR_DMA ? 31 - __builtin_clz(due) : __builtin_ctz(due);
  due &= ~(1U << actor);
  chip->due_actors[slot] = due;
  chip->due_cycles &= ~((uint64_t)!due << slot);
  return actor;
}

void pt_sim_run(pt_sim_chip *chip) {
  while (chip->due_cycles) {
    chip->now = next_turn(chip);
    if (chip->now > chip->options.max_cycles)
      pt_sim_stuck(chip, "the cycle limit is reached");
    unsigned actor = take_actor(chip);
    if (actor < CORE_COUNT)
      run_core(chip, &chip->cores[actor]);
    else if (actor == ACTOR_DMA)
      pt_sim_step_dma(chip);
    else
      pt_sim_step_udma(chip);
  }
  pt_sim_stuck(chip, "deadlock");
}
