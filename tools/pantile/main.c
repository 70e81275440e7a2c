/* pantile: the command line. */
#include "commands.h"
#include "completion.h"
#include "support/os.h"
#include "support/stack.h"
#include "targets.h"
#include "workbench/commands/idle_flags.h"

#include <errno.h>
#include <libgen.h>
#include <llvm/Config/llvm-config.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void print_overview(FILE *out) {
  fputs("usage: pantile COMMAND [OPTIONS]\n"
        "Compiles an ONNX or TFLite model into one object file for a microcontroller.\n\n",
        out);
  for (int i = 0; pt_commands[i]; i++)
    fprintf(out, "  %-8s %-8s %s\n", pt_commands[i]->name, pt_commands[i]->operands,
            pt_commands[i]->summary);
  fputs("\n`pantile COMMAND --help` lists a command's options; `pantile --version` gives the "
        "version.\n"
        "`pantile --completion bash|zsh|fish` prints a script that lets the shell complete them.\n"
        "Exit status: 0 done, 1 refused or different, 2 wrong usage, 3 a program is missing.\n",
        out);
}

static bool is_help(const char *word) {
  return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static const pt_command *find_command(pt_context *ctx, const char *name) {
  const pt_command *command = pt_command_named(name);
  if (command)
    return command;
  const char *known = pt_commands[0]->name;
  for (int i = 1; pt_commands[i]; i++)
    known = pt_format(ctx, "%s, %s", known, pt_commands[i]->name);
  pt_fail(ctx, "unknown command '%s'; the commands are %s", name, known);
}

static void print_help(pt_workbench *w, const pt_command *command) {
  printf("usage: pantile %s [OPTIONS] %s\n  %s\n", command->name, command->operands,
         command->summary);
  pt_flag_tables tables = pt_used_flags(w, command);
  for (int i = 0; i < tables.count; i++)
    pt_print_flags(&tables.items[i], stdout);
}

static void check_operands(pt_workbench *w, const pt_command *command) {
  int wanted = *command->operands ? 1 : 0;
  if (w->operands.count < wanted)
    pt_fail(w->ctx, "expected `pantile %s %s`; see --help", command->name, command->operands);
  if (w->operands.count > wanted && !strstr(command->operands, "..."))
    pt_fail(w->ctx, "unexpected argument '%s'; see --help", w->operands.items[wanted]);
}

static const char *program_folder(pt_context *ctx) {
  char *path = pt_program_path();
  if (!path)
    pt_fail(ctx, "cannot find where this program is: %s", strerror(errno));
  pt_defer(ctx, free, path);
  return dirname(path);
}

/* NULL if there is nothing more to do. */
static const pt_command *parse(pt_workbench *w) {
  const char *first = w->words.items[0];
  if (strcmp(first, "--version") == 0) {
    puts("pantile " PT_VERSION " (LLVM " LLVM_VERSION_STRING ")");
    return NULL;
  }
  const char *second = w->words.count > 1 ? w->words.items[1] : "";
  if (strcmp(first, "--completion") == 0) {
    pt_print_completion_script(w->ctx, second);
    return NULL;
  }
  if (strcmp(first, "--complete") == 0) {
    pt_print_completions(w, second);
    return NULL;
  }
  if (is_help(first) || strcmp(first, "help") == 0) {
    if (w->words.count > 1)
      print_help(w, find_command(w->ctx, second));
    else
      print_overview(stdout);
    return NULL;
  }
  const pt_command *command = find_command(w->ctx, first);
  /* These count even where the words before them are wrong. */
  if (pt_has_flag(w, "--help") || pt_has_flag(w, "-h")) {
    print_help(w, command);
    return NULL;
  }
  w->settings.json = pt_has_flag(w, "--json");
  pt_flag_group groups[PT_MAX_FLAG_GROUPS];
  w->operands = pt_parse_arguments(w->ctx, groups, pt_flag_groups(w, command, groups),
                                   w->words.items + 1, w->words.count - 1);
  check_operands(w, command);
  w->options.processor.runs_here = command->only_runs;
  w->machine = pt_choose_machine(w->ctx, w->targets, &w->options);
  return command;
}

static void invoke(void *argument) {
  pt_workbench *w = argument;
  w->outcome->status = PT_EXIT_USAGE;
  const pt_command *command = parse(w);
  w->outcome->status = PT_EXIT_DONE;
  if (!command)
    return;
  w->program_folder = program_folder(w->ctx);
  command->run(w);
}

static pt_exit_status run_command_line(pt_text_list words) {
  pt_context ctx;
  pt_outcome outcome = pt_outcome_create();
  pt_context_init(&ctx, pt_print_diagnostic, &outcome);
  pt_workbench w = {.ctx = &ctx,
                    .targets = pt_all_targets(),
                    .words = words,
                    .options = pt_default_options(),
                    .settings = pt_default_settings(),
                    .outcome = &outcome};
  if (!pt_attempt(&ctx, invoke, &w) && outcome.status == PT_EXIT_DONE)
    outcome.status = PT_EXIT_FAILED;
  pt_progress(&outcome, NULL);
  if (w.settings.json)
    pt_print_json(&outcome);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    perror("pantile: error: cannot write to standard output");
    outcome.status = PT_EXIT_FAILED;
  }
  pt_context_release(&ctx);
  pt_outcome_release(&outcome);
  return outcome.status;
}

typedef struct {
  pt_text_list words;
  sigset_t blocked_signals; /* as the program was started */
  pt_exit_status status;
} invocation;

static void take_over(pt_caller *caller, void *argument) {
  (void)caller;
  invocation *call = argument;
  pthread_sigmask(SIG_SETMASK, &call->blocked_signals, NULL);
  call->status = run_command_line(call->words);
}

int main(int count, char **arguments) {
  if (count < 2) {
    print_overview(stderr);
    return PT_EXIT_USAGE;
  }
  /* Children must stay to be waited for, and a file past the size limit is an error like others. */
  signal(SIGCHLD, SIG_DFL);
  signal(SIGXFSZ, SIG_IGN);
  /* Only one thread ever works, so a second heap would only cost time and address space. */
  pt_use_one_heap();

  /* Signals must go to that thread, which holds them back while it has files to clean up. */
  invocation call = {.words = {.items = (const char **)arguments + 1, .count = count - 1}};
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &call.blocked_signals);
  int error = pt_on_large_stack(take_over, &call);
  if (!error)
    return (int)call.status;
  fprintf(stderr, "pantile: error: cannot start a thread: %s\n", strerror(error));
  return PT_EXIT_FAILED;
}
