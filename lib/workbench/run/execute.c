#include "workbench/run/execute.h"

#include "support/os.h"
#include "workbench/files/outputs.h"
#include "workbench/system.h"

#include <string.h>
#include <unistd.h>

typedef struct {
  pt_workbench *w;
  pt_batch batch;
  const pt_board *board;
  const pt_simulator *simulator;
  const char *simulator_path, *linker_path, *libgcc_path;
  const char *folder;
} launch;

/* The one that --simulator names, or else the board's first. */
static const pt_simulator *choose_simulator(pt_workbench *w) {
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

static void link_program(const launch *l) {
  pt_context *ctx = l->w->ctx;
  pt_compilation *c = l->batch.compilation;
  pt_write_file(ctx, pt_path_in(ctx, l->folder, "model.o"), c->object.bytes);
  pt_process linker = {.folder = l->folder, .failure = "cannot link the model with the board"};
  /* Through a mapping, a full disk would be a bus error. */
  PT_ADD_ARGUMENTS(ctx, &linker, l->linker_path, "--threads=1", "--no-mmap-output-file", "-o",
                   "program.elf", "model.o",
                   pt_format(ctx, "--defsym=pt_board_model=%s_model", c->program.name));
  const pt_target *target = &c->machine->target;
  if (target->worker_stack_bytes)
    PT_ADD_ARGUMENTS(
        ctx, &linker, pt_format(ctx, "--defsym=pt_board_main_stack=%d", target->main_stack_bytes),
        pt_format(ctx, "--defsym=pt_board_worker_stack=%d", target->worker_stack_bytes));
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

static void simulate(const launch *l) {
  pt_context *ctx = l->w->ctx;
  const pt_plan *plan = l->batch.compilation->plan;
  pt_process process = {.folder = l->folder,
                        .timeout_seconds = timeout_seconds(l),
                        .failure =
                            pt_format(ctx, "the run on %s failed", plan->machine->target.name)};
  PT_ADD_ARGUMENTS(ctx, &process, l->simulator_path);
  if (l->board->has_external_devices && plan->l3_flash_bytes > 0) {
    pt_write_file(ctx, pt_path_in(ctx, l->folder, "image.bin"), pt_plan_image(plan));
    pt_add_arguments(ctx, &process, l->simulator->image_arguments);
  }
  if (plan->machine->blocking_dma)
    pt_add_arguments(ctx, &process, l->simulator->blocking_dma_arguments);
  pt_add_arguments(ctx, &process, l->simulator->arguments);
  pt_run_process(l->w, process);
}

static void run_program(void *argument) {
  const launch *l = argument;
  pt_context *ctx = l->w->ctx;
  simulate(l);
  const char *report = NULL;
  if (l->simulator->writes_report)
    report = pt_read_text(ctx, pt_path_in(ctx, l->folder, "report.txt"));
  pt_read_results(l->batch, l->w->settings.repeat,
                  pt_map_file(ctx, pt_path_in(ctx, l->folder, PT_RESULTS_FILE)), report);
}

static void keep_files(const launch *l, const char *destination) {
  pt_context *ctx = l->w->ctx;
  /* An earlier run's results must not pass for those of one that never started. */
  pt_write_bytes(pt_path_in(ctx, l->folder, PT_RESULTS_FILE), "ab", (pt_bytes){(uint8_t *)"", 0});
  pt_path_list paths = pt_list_folder(ctx, l->folder, "*");
  pt_output_files files = {0};
  for (int i = 0; i < paths.count; i++)
    if (!pt_is_special_file(paths.items[i]))
      pt_add_output(l->w, &files, pt_path_in(ctx, destination, pt_base_name(paths.items[i])),
                    pt_map_file(ctx, paths.items[i]));
  pt_write_outputs(ctx, destination, files);
}

/* A run that fails is the one most worth keeping. */
static void launch_in(const char *folder, void *argument) {
  launch *l = argument;
  pt_context *ctx = l->w->ctx;
  const pt_settings *settings = &l->w->settings;
  l->folder = folder;
  link_program(l);
  pt_write_file(ctx, pt_path_in(ctx, folder, PT_JOB_FILE),
                pt_write_job(l->batch, settings->repeat));
  bool succeeded = pt_attempt(ctx, run_program, l);
  if (settings->keep_folder)
    keep_files(l, settings->keep_folder);
  if (!succeeded)
    pt_abandon(ctx);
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
  launch l = {
      .w = w, .batch = batch, .board = w->machine->target.board, .simulator = choose_simulator(w)};
  pt_workbench_compile(w, batch.compilation);
  const char *program = l.board->is_native ? board_file(&l, "loader") : l.simulator->program;
  l.simulator_path = pt_find_program(w, program, l.simulator->package);
  l.linker_path = pt_find_program(w, PT_LINKER, PT_LINKER_PACKAGE);
  if (l.board->libgcc_package)
    l.libgcc_path = find_libgcc(&l);
  pt_progress(w->outcome, pt_format(w->ctx, "running on %s", w->machine->target.name));
  pt_in_scratch_folder(w->ctx, launch_in, &l);
  pt_progress(w->outcome, NULL);
}
