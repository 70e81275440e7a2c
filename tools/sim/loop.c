/* Hardware loops: setting them up, and the rules that silicon has and GVSoC does not check. */
#include "chip.h"

enum { SET_START, SET_END, SET_COUNT, SET_COUNT_IMMEDIATE, SETUP, SETUP_IMMEDIATE };

static void check_body(pt_sim_chip *chip, pt_sim_core *core, const pt_sim_loop *loop) {
  uint32_t start = address_of(chip, loop->start), end = address_of(chip, loop->end);
  if (start >= end)
    pt_sim_fault(chip, core, "the hardware loop at 0x%08x has fewer than 2 instructions", start);
  pt_sim_instruction *in = loop->start;
  for (;; in += in->halves) {
    if (in->op == OP_UNDECODED)
      pt_sim_decode_slot(chip, core, in);
    if (in >= loop->end)
      break;
    if (in->op == OP_JALR || (in->op == OP_JAL && in->rd != DISCARD_REGISTER))
      pt_sim_fault(chip, core, "the hardware loop at 0x%08x contains a call", start);
    if (changes_flow(in->op) && in->immediate == end)
      pt_sim_fault(chip, core,
                   "the last instruction of the hardware loop at 0x%08x is a branch target", start);
  }
  if (in != loop->end)
    pt_sim_fault(chip, core, "the hardware loop at 0x%08x ends inside an instruction", start);
  if (changes_flow(in->op))
    pt_sim_fault(chip, core, "the hardware loop at 0x%08x ends in a jump or branch", start);
}

void pt_sim_check_loop(pt_sim_chip *chip, pt_sim_core *core, pt_sim_loop *loop) {
  loop->is_checked = true;
  if (!loop->start)
    pt_sim_fault(chip, core, "a hardware loop has no start address");
  if (chip->options.is_lenient)
    return;
  const pt_sim_loop *inner = &core->loops[0], *outer = &core->loops[1];
  if (inner->count && outer->count && inner->end == outer->end)
    pt_sim_fault(chip, core, "both hardware loops end at 0x%08x", address_of(chip, loop->end));
  pt_sim_instruction **checked_start = &chip->checked_starts[loop->end - chip->code];
  if (*checked_start != loop->start)
    check_body(chip, core, loop);
  *checked_start = loop->start;
}

void pt_sim_set_loop(pt_sim_chip *chip, pt_sim_core *core, uint32_t rs1) {
  uint32_t word = core->instruction->word, pc = address_of(chip, core->instruction);
  uint32_t function = bits(word, 12, 3), field = word >> 20;
  pt_sim_loop *loop = &core->loops[bits(word, 7, 1)];
  bool sets_all = function >= SETUP;
  loop->is_checked = false;
  if (function == SET_START || sets_all)
    loop->start = pt_sim_code_at(chip, core, sets_all ? pc + 4 : pc + 2 * field);
  if (function == SET_END || sets_all) {
    uint32_t halves = function == SETUP_IMMEDIATE ? bits(word, 15, 5) : field;
    loop->end = pt_sim_code_at(chip, core, pc + 2 * halves);
    loop->end->ends_loop = true;
  }
  if (function >= SET_COUNT) {
    loop->count = function == SET_COUNT || function == SETUP ? rs1 : field;
    PT_SIM_REQUIRE(chip, core, loop->count, "a hardware loop has a count of 0");
  }
  /* A loop set up piecemeal is checked when it first reaches its end. */
  if (sets_all)
    pt_sim_check_loop(chip, core, loop);
}

void pt_sim_check_jump(const pt_sim_chip *chip, const pt_sim_core *core,
                       const pt_sim_instruction *target) {
  for (const pt_sim_loop *loop = core->loops; loop < core->loops + 2; loop++) {
    if (!loop->count || !loop->start || !loop->end)
      continue;
    bool from_inside = core->instruction >= loop->start && core->instruction <= loop->end;
    PT_SIM_REQUIRE(chip, core, from_inside || target <= loop->start || target > loop->end,
                   "jump into the middle of the hardware loop at 0x%08x",
                   address_of(chip, loop->start));
  }
}
