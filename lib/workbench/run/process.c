#include "workbench/run/process.h"

#include "support/os.h"
#include "workbench/files/files.h"
#include "workbench/files/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LOG_FILE "log.txt"
enum { LOG_LINES = 8, CANNOT_EXECUTE = 127, CHECK_MILLISECONDS = 100 };

const char *pt_find_program(pt_workbench *w, const char *program, const char *package) {
  const char *search_path = getenv("PATH");
  char *rest = pt_format(w->ctx, "%s", search_path ? search_path : "");
  for (const char *folder = w->program_folder; folder; folder = pt_take_field(&rest, ":")) {
    const char *path = program;
    if (!strchr(program, '/'))
      path = pt_path_in(w->ctx, *folder ? folder : ".", program);
    if (access(path, X_OK) == 0)
      return pt_absolute_path(w->ctx, path);
  }
  w->ctx->file = NULL;
  PT_FAIL_WITH(w, PT_EXIT_MISSING_PROGRAM,
               "cannot find the program '%s'; it comes with the package %s", program, package);
}

/* A process is passed by value, and a list that grows would free the items of its other copies. */
static void own_arguments(pt_context *ctx, pt_process *process) {
  pt_text_list shared = process->arguments;
  process->arguments = (pt_text_list){0};
  for (int i = 0; i < shared.count; i++)
    PT_PUSH(ctx, process->arguments, shared.items[i]);
}

void pt_add_arguments(pt_context *ctx, pt_process *process, const char *const *arguments) {
  own_arguments(ctx, process);
  for (; arguments && *arguments; arguments++)
    PT_PUSH(ctx, process->arguments, *arguments);
}

/* In its own group, so that whatever it starts can be ended with it. Its temporary files go with
 * the folder. */
static _Noreturn void become(const pt_process *process) {
  /* LLVM's programs take this signal for a crash even if it is ignored. Held, it is an error. */
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGXFSZ);
  setpgid(0, 0);
  pt_end_with_parent();
  setrlimit(RLIMIT_CORE, &(struct rlimit){.rlim_cur = 0, .rlim_max = 0});
  sigprocmask(SIG_SETMASK, &held, NULL);
  if (process->variable)
    putenv(process->variable);
  if (chdir(process->folder) == 0 && setenv("TMPDIR", pt_working_folder(), true) == 0) {
    int input = open("/dev/null", O_RDONLY);
    int log = creat(LOG_FILE, 0666);
    if (input >= 0 && log >= 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(log, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0)
      execv(process->arguments.items[0], (char *const *)process->arguments.items);
  }
  perror(process->arguments.items[0]);
  _exit(CANNOT_EXECUTE);
}

static double now_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

typedef enum { ENDED, TIMED_OUT, INTERRUPTED } child_ending;

/* Leaves the child to be collected, so that its group's number stays its own. */
static bool has_ended(const pt_child *child) {
  siginfo_t state = {0};
  return waitid(P_PID, (id_t)child->id, &state, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         state.si_pid != 0;
}

static bool is_overdue(const pt_child *child) {
  return child->process.timeout_seconds > 0 && now_seconds() > child->deadline_seconds;
}

void pt_restart_timeout(pt_child *child) {
  child->deadline_seconds = now_seconds() + child->process.timeout_seconds;
}

bool pt_await_pipe(const pt_child *child, int descriptor, short events) {
  struct pollfd wanted = {.fd = descriptor, .events = events};
  while (!is_overdue(child)) {
    if (poll(&wanted, 1, CHECK_MILLISECONDS) > 0)
      return true;
    if (has_ended(child))
      return poll(&wanted, 1, 0) > 0;
    if (pt_is_interrupted())
      return false;
  }
  return false;
}

static child_ending await(const pt_child *child) {
  const struct timespec pause = {.tv_nsec = CHECK_MILLISECONDS * 1000000L};
  sigset_t signals = pt_held_signals();
  for (;;) {
    if (has_ended(child))
      return ENDED;
    if (is_overdue(child))
      return TIMED_OUT;
    int received = sigtimedwait(&signals, NULL, &pause);
    if (received > 0 && received != SIGCHLD) {
      raise(received); /* to take effect after the cleaning up */
      return INTERRUPTED;
    }
  }
}

bool pt_await_end(const pt_child *child) { return await(child) == ENDED; }

const char *pt_process_log(pt_context *ctx, const char *folder) {
  return pt_read_text(ctx, pt_path_in(ctx, folder, LOG_FILE));
}

/* False if it is empty. Warnings are left out: an emulator gives one for each unconnected device.
 */
static bool show_log(pt_context *ctx, const char *folder) {
  char *rest = (char *)pt_process_log(ctx, folder);
  pt_text_list lines = {0};
  for (const char *line; (line = pt_take_field(&rest, "\n"));)
    if (*line && !strstr(line, ": warning: "))
      PT_PUSH(ctx, lines, line);
  for (int i = lines.count > LOG_LINES ? lines.count - LOG_LINES : 0; i < lines.count; i++)
    pt_note(ctx, "%s", lines.items[i]);
  return lines.count > 0;
}

pt_child pt_start_process(pt_workbench *w, pt_process process) {
  own_arguments(w->ctx, &process);
  PT_PUSH(w->ctx, process.arguments, NULL);
  pt_child child = {.process = process, .id = fork()};
  if (child.id < 0)
    pt_fail(w->ctx, "cannot start '%s': %s", process.arguments.items[0], strerror(errno));
  if (child.id == 0)
    become(&process);
  setpgid(child.id, child.id);
  pt_restart_timeout(&child);
  return child;
}

int pt_stop_process(pt_child *child) {
  int status = 0;
  if (child->id > 0) {
    kill(-child->id, SIGKILL);
    waitpid(child->id, &status, 0);
  }
  child->id = 0;
  return status;
}

void pt_finish_process(pt_workbench *w, pt_child *child) {
  pt_context *ctx = w->ctx;
  pt_process process = child->process;
  child_ending end = await(child);
  int status = pt_stop_process(child);
  if (end == INTERRUPTED)
    pt_abandon(ctx);
  if (end == ENDED && status == 0)
    return;
  if (WIFEXITED(status) && WEXITSTATUS(status) == PT_EXIT_MISSING_PROGRAM)
    w->outcome->status = PT_EXIT_MISSING_PROGRAM;
  if (end == TIMED_OUT)
    pt_error(ctx, "%s: it had not ended after %g s; --timeout gives it longer", process.failure,
             process.timeout_seconds);
  else if (WIFSIGNALED(status))
    pt_error(ctx, "%s: %s", process.failure, strsignal(WTERMSIG(status)));
  else
    pt_error(ctx, "%s", process.failure);
  if (!show_log(ctx, process.folder) && end == ENDED && WIFEXITED(status))
    pt_note(ctx, "it gave no reason, as when a disk is full; TMPDIR says where it works");
  pt_abandon(ctx);
}

void pt_run_process(pt_workbench *w, pt_process process) {
  pt_child child = pt_start_process(w, process);
  pt_finish_process(w, &child);
}
