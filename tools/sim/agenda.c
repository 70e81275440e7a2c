/* The slow side of the agenda: actors due beyond the wheel's reach, and the end of time. */
#include "chip.h"

static void plan_check(pt_sim_chip *chip) {
  pt_sim_agenda *agenda = &chip->agenda;
  agenda->next_check = chip->options.max_cycles;
  if (!agenda->distant_count)
    return;
  uint64_t in_reach = agenda->distant[agenda->distant_count - 1].time - (WHEEL_CYCLES - 1);
  if (in_reach < agenda->next_check)
    agenda->next_check = in_reach;
}

void pt_sim_schedule_distant(pt_sim_chip *chip, unsigned actor, uint64_t time) {
  pt_sim_agenda *agenda = &chip->agenda;
  unsigned place = agenda->distant_count++;
  for (; place && agenda->distant[place - 1].time < time; place--)
    agenda->distant[place] = agenda->distant[place - 1];
  agenda->distant[place].time = time;
  agenda->distant[place].actor = actor;
  plan_check(chip);
}

void pt_sim_review_agenda(pt_sim_chip *chip) {
  pt_sim_agenda *agenda = &chip->agenda;
  if (!agenda->due_cycles && !agenda->distant_count)
    pt_sim_stuck(chip, "deadlock");
  if (!agenda->due_cycles)
    chip->now = agenda->distant[agenda->distant_count - 1].time;
  if (chip->now >= chip->options.max_cycles)
    pt_sim_stuck(chip, "the cycle limit is reached");
  for (; agenda->distant_count; agenda->distant_count--) {
    uint64_t delay = agenda->distant[agenda->distant_count - 1].time - chip->now;
    if (delay >= WHEEL_CYCLES)
      break;
    schedule(chip, agenda->distant[agenda->distant_count - 1].actor, delay);
  }
  plan_check(chip);
}
