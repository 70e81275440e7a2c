#include "codegen/object.h"
#include "workbench/commands/command.h"
#include "workbench/print/summary.h"

static const struct {
  const char *key, *label;
  size_t offset;
} memories[] = {
    {"l1_bytes", "L1", offsetof(pt_budgets, l1)},
    {"l2_bytes", "L2", offsetof(pt_budgets, l2)},
    {"ram_bytes", "arena", offsetof(pt_budgets, ram)},
    {"l3_ram_bytes", "external RAM", offsetof(pt_budgets, l3_ram)},
    {"l3_flash_bytes", "external flash", offsetof(pt_budgets, l3_flash)},
};

static int64_t memory_bytes(const pt_budgets *budgets, int which) {
  return *(const int64_t *)((const char *)budgets + memories[which].offset);
}

static void json_target(pt_context *ctx, cJSON *item, const pt_target *target) {
  pt_json_text(ctx, item, "name", target->name);
  pt_json_text(ctx, item, "summary", target->summary);
  pt_json_text(ctx, item, "triple", target->processor.triple);
  pt_json_text(ctx, item, "cpu", target->processor.cpu);
  pt_json_text(ctx, item, "fpu", target->fpu);
  pt_json_text(ctx, item, "float_abi", target->float_abi);
  pt_json_number(item, "cores", target->cores);
  cJSON *budgets = cJSON_AddObjectToObject(item, "budgets");
  cJSON *sizes = cJSON_AddObjectToObject(item, "sizes");
  for (int i = 0; i < PT_COUNT(memories); i++) {
    pt_json_number(budgets, memories[i].key, memory_bytes(&target->budgets, i));
    pt_json_number(sizes, memories[i].key, memory_bytes(&target->sizes, i));
  }
  cJSON *simulators = cJSON_AddArrayToObject(item, "simulators");
  for (int i = 0; i < target->board->simulator_count; i++)
    pt_json_text(ctx, simulators, NULL, target->board->simulators[i].name);
}

static void print_target(pt_context *ctx, const pt_target *target) {
  printf("%-14s %s\n", target->name, target->summary);
  printf("%14s %s, FPU %s, %s-float ABI\n", "", target->processor.triple, target->fpu,
         target->float_abi);
  printf("%14s %d core%s, run by ", "", target->cores, target->cores == 1 ? "" : "s");
  for (int i = 0; i < target->board->simulator_count; i++)
    printf("%s%s", i ? " or " : "", target->board->simulators[i].name);
  bool has_levels = false;
  for (int i = 0; i < PT_COUNT(memories); i++) {
    int64_t budget = memory_bytes(&target->budgets, i), size = memory_bytes(&target->sizes, i);
    if (budget > 0 || size > 0)
      printf("\n%14s %s: %s bytes by default", "", memories[i].label, pt_grouped(ctx, budget));
    if (size > 0)
      printf(", of %s", pt_grouped(ctx, size));
    has_levels |= budget > 0 || size > 0;
  }
  puts(has_levels ? "" : "; memory: flash and one RAM, unbounded by default");
}

static void list_targets(pt_workbench *w) {
  cJSON *items = cJSON_AddArrayToObject(w->outcome->json, "targets");
  for (int i = 0; i < w->targets.count; i++) {
    if (!pt_has_back_end(w->targets.items[i]->processor.triple))
      continue;
    if (w->settings.json)
      json_target(w->ctx, pt_json_item(items), w->targets.items[i]);
    else
      print_target(w->ctx, w->targets.items[i]);
  }
}

const pt_command pt_targets_command = {
    .name = "targets",
    .operands = "",
    .summary = "list the targets",
    .run = list_targets,
};
