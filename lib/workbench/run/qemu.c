#include "workbench/run/qemu.h"

#include "board/job.h"
#include "support/words.h"
#include "workbench/files/files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A plugin must state its version of the interface before it can ask for QEMU's. So each is tried:
 * that of QEMU up to 8.2, that from 9.0, and that from 11.1. */
static const char *const plugin_versions[] = {"1", "2", "7"};

bool pt_run_metered(pt_workbench *w, pt_process qemu, const char *option) {
  const char *estimates = pt_path_in(w->ctx, qemu.folder, PT_ESTIMATES_FILE);
  for (int i = 0; i < PT_COUNT(plugin_versions); i++) {
    pt_process metered = qemu;
    PT_ADD_ARGUMENTS(w->ctx, &metered, "-plugin", option);
    metered.variable = pt_format(w->ctx, PT_PLUGIN_VERSION_VARIABLE "=%s", plugin_versions[i]);
    pt_child child = pt_start_process(w, metered);
    /* The meter makes its file as soon as it is loaded. */
    bool was_refused = pt_await_end(&child) && access(estimates, F_OK) != 0;
    if (!was_refused) {
      pt_finish_process(w, &child);
      return true;
    }
    pt_stop_process(&child);
  }
  pt_run_process(w, qemu);
  pt_warning(w->ctx, "cycles are not estimated, because %s cannot load the plugin that counts them",
             qemu.arguments.items[0]);
  return false;
}

/* 7.2 is 7002. */
static long version_number(const char *text) {
  char *rest;
  long major = strtol(text, &rest, 10);
  return 1000 * major + (*rest == '.' ? strtol(rest + 1, NULL, 10) : 0);
}

void pt_note_old_qemu(pt_workbench *w, pt_process qemu, const char *least_version) {
  static const char opening[] = "QEMU emulator version ";
  pt_process question = {.folder = qemu.folder, .timeout_seconds = qemu.timeout_seconds};
  PT_ADD_ARGUMENTS(w->ctx, &question, qemu.arguments.items[0], "--version");
  pt_child child = pt_start_process(w, question);
  pt_await_end(&child);
  pt_stop_process(&child);
  const char *answer = pt_process_log(w->ctx, qemu.folder);
  if (!pt_starts_with(answer, opening))
    return;
  const char *version = answer + strlen(opening);
  if (version_number(version) >= version_number(least_version))
    return;
  w->outcome->status = PT_EXIT_MISSING_PROGRAM;
  pt_note(w->ctx, "this is QEMU %.*s, which lacks what some boards need; install QEMU %s or later",
          (int)strcspn(version, " \n"), version, least_version);
}
