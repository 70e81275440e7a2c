#include "workbench/execute.h"

#include "workbench/system.h"

#include <string.h>
#include <unistd.h>

typedef struct {
  pt_workbench *w;
  pt_batch batch;
  const pt_board *board;
  const pt_simulator *simulator;
  const char *simulator_path, *linker_path, *libgcc_path;
} launch;

const pt_simulator *pt_choose_simulator(pt_workbench *w) {
  const pt_board *board = w->machine->target.board;
  const char *wanted = w->settings.simulator, *known = "";
  for (int i = 0; i < board->simulator_count; i++) {
    if (!wanted || strcmp(wanted, board->simulators[i].name) == 0)
      return &board->simulators[i];
    known = pt_format(w->ctx, "%s%s%s", known, i ? " or " : "", board->simulators[i].name);
  }
  PT_FAIL_WITH(w, PT_EXIT_USAGE, "--simulator wants %s for %s, not '%s'", known,
               w->machine->target.name, wanted);
}

static const char *board_file(const launch *l, const char *name) {
  return pt_format(l->w->ctx, "%s/../lib/pantile/boards/%s/%s", l->w->program_folder,
                   l->board->name, name);
}

static const char *in_folder(pt_context *ctx, const char *folder, const char *name) {
  return pt_format(ctx, "%s/%s", folder, name);
}

static void link_program(const launch *l, const char *folder) {
  pt_context *ctx = l->w->ctx;
  pt_compilation *c = l->batch.compilation;
  pt_write_file(ctx, in_folder(ctx, folder, "model.o"), c->object.bytes);
  pt_process linker = {.folder = folder, .failure = "cannot link the model with the board"};
  PT_ADD_ARGUMENTS(ctx, &linker, l->linker_path, "--threads=1", "-o", "program.elf", "model.o",
                   pt_format(ctx, "--defsym=pt_board_model=%s_model", c->program.name));
  if (l->board->is_native)
    PT_ADD_ARGUMENTS(ctx, &linker, "--shared", "-Bsymbolic");
  else
    PT_ADD_ARGUMENTS(ctx, &linker, "--gc-sections", "--script", board_file(l, "link.ld"),
                     board_file(l, "board.o"));
  if (l->libgcc_path)
    PT_ADD_ARGUMENTS(ctx, &linker, l->libgcc_path);
  pt_run_process(l->w, linker);
}

/* Long enough for soft floats in the slowest simulator, on a busy machine. */
static double timeout_seconds(const launch *l) {
  enum { LEAST_SECONDS = 60, STEPS_A_SECOND = 100000 };
  const pt_compilation *c = l->batch.compilation;
  if (l->w->settings.timeout_seconds > 0)
    return l->w->settings.timeout_seconds;
  double steps = (double)c->macs + (double)c->plan->estimated_cycles;
  return LEAST_SECONDS + steps * l->batch.run_count * l->w->settings.repeat / STEPS_A_SECOND;
}

static void simulate(const launch *l, const char *folder) {
  pt_context *ctx = l->w->ctx;
  const pt_plan *plan = l->batch.compilation->plan;
  pt_process process = {.folder = folder,
                        .timeout_seconds = timeout_seconds(l),
                        .failure =
                            pt_format(ctx, "the run on %s failed", plan->machine->target.name)};
  PT_ADD_ARGUMENTS(ctx, &process, l->simulator_path);
  if (l->board->has_external_devices && plan->l3_flash_bytes > 0) {
    pt_write_file(ctx, in_folder(ctx, folder, "image.bin"), pt_plan_image(plan));
    pt_add_arguments(ctx, &process, l->simulator->image_arguments);
  }
  if (plan->machine->blocking_dma)
    pt_add_arguments(ctx, &process, l->simulator->blocking_dma_arguments);
  pt_add_arguments(ctx, &process, l->simulator->arguments);
  pt_run_process(l->w, process);
}

static void launch_in(const char *folder, void *argument) {
  const launch *l = argument;
  pt_context *ctx = l->w->ctx;
  int repeat = l->w->settings.repeat;
  const char *results_path = in_folder(ctx, folder, PT_RESULTS_FILE), *report = NULL;
  link_program(l, folder);
  pt_write_file(ctx, in_folder(ctx, folder, PT_JOB_FILE), pt_write_job(l->batch, repeat));
  /* Under --keep, an earlier launch's results may still be mapped. */
  unlink(results_path);
  simulate(l, folder);
  if (l->simulator->writes_report)
    report = pt_read_text(ctx, in_folder(ctx, folder, "report.txt"));
  pt_read_results(l->batch, repeat, pt_read_file(ctx, results_path), report);
}

static const char *find_libgcc(const launch *l) {
  const char *note = board_file(l, "libgcc.txt");
  const char *path = access(note, R_OK) == 0 ? pt_read_text(l->w->ctx, note) : "";
  if (access(path, R_OK) != 0)
    PT_FAIL_WITH(l->w, PT_EXIT_MISSING_PROGRAM,
                 "cannot find libgcc for %s; install the package %s and configure Pantile again",
                 l->board->name, l->board->libgcc_package);
  return path;
}

void pt_execute(pt_workbench *w, pt_batch batch) {
  launch l = {w, batch, w->machine->target.board, pt_choose_simulator(w), NULL, NULL, NULL};
  pt_progress(w->outcome, "compiling");
  pt_compile_object(batch.compilation);
  const char *program = l.board->is_native ? board_file(&l, "loader") : l.simulator->program;
  l.simulator_path = pt_find_program(w, program, l.simulator->package);
  l.linker_path = pt_find_program(w, PT_LINKER, PT_LINKER_PACKAGE);
  if (l.board->libgcc_package)
    l.libgcc_path = find_libgcc(&l);
  pt_progress(w->outcome, "running");
  pt_in_scratch_folder(w, launch_in, &l);
  pt_progress(w->outcome, NULL);
}
