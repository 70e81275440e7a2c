#include "workbench/print/progress.h"

#include "workbench/print/text.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

/* Chosen by eye. The first ticks pass in silence, so that a quick command does not flicker. */
enum { TICKS_A_SECOND = 10, SILENT_TICKS = 3, TEXT_BYTES = 512, NANOSECONDS = 1000000000 };

struct pt_progress_line {
  pthread_t thread;
  pthread_mutex_t lock; /* of all that follows, and of standard error */
  pthread_cond_t ended;
  bool has_ended;
  struct timespec start;
  char subject[TEXT_BYTES], step[TEXT_BYTES];
  char drawn[3 * TEXT_BYTES]; /* what the terminal shows */
};

static void erase(pt_progress_line *line) {
  if (*line->drawn)
    fputs(ERASE_LINE, stderr);
  *line->drawn = '\0';
}

/* A job in the background must not write over the shell's prompt. */
static bool is_in_background(void) {
  pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

static long seconds_since(struct timespec start) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  long seconds = (long)(now.tv_sec - start.tv_sec);
  return now.tv_nsec < start.tv_nsec ? seconds - 1 : seconds;
}

static void draw(pt_progress_line *line) {
  if (!*line->step || is_in_background())
    return;
  char text[sizeof line->drawn];
  snprintf(text, sizeof text, "[%ld s] %s%s%s", seconds_since(line->start), line->subject,
           *line->subject ? ": " : "", line->step);
  /* A line that reaches the last column may wrap, and could then not be erased. */
  pt_shorten(pt_make_printable(text), pt_screen_width(stderr) - 1);
  if (strcmp(text, line->drawn) != 0)
    fprintf(stderr, ERASE_LINE "%s", text);
  memcpy(line->drawn, text, strlen(text) + 1);
}

static struct timespec next_tick(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  time.tv_nsec += NANOSECONDS / TICKS_A_SECOND;
  time.tv_sec += time.tv_nsec / NANOSECONDS;
  time.tv_nsec %= NANOSECONDS;
  return time;
}

static void *keep_drawing(void *argument) {
  pt_progress_line *line = argument;
  pthread_mutex_lock(&line->lock);
  for (int64_t tick = 0; !line->has_ended; tick++) {
    if (tick >= SILENT_TICKS)
      draw(line);
    struct timespec deadline = next_tick();
    pthread_cond_timedwait(&line->ended, &line->lock, &deadline);
  }
  erase(line);
  pthread_mutex_unlock(&line->lock);
  return NULL;
}

/* Signals must go to the working thread, which holds them back while it has files to clean up. */
static bool start_thread(pt_progress_line *line) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&line->thread, NULL, keep_drawing, line);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error == 0;
}

pt_progress_line *pt_progress_line_create(void) {
  const char *terminal = getenv("TERM");
  if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
    return NULL;
  pt_progress_line *line = malloc(sizeof *line);
  if (!line)
    return NULL;
  *line = (pt_progress_line){.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
  clock_gettime(CLOCK_MONOTONIC, &line->start);
  if (start_thread(line))
    return line;
  free(line);
  return NULL;
}

void pt_progress_line_destroy(pt_progress_line *line) {
  if (!line)
    return;
  pthread_mutex_lock(&line->lock);
  line->has_ended = true;
  pthread_cond_signal(&line->ended);
  pthread_mutex_unlock(&line->lock);
  pthread_join(line->thread, NULL);
  free(line);
}

void pt_progress_line_set_subject(pt_progress_line *line, const char *subject) {
  if (!line)
    return;
  pthread_mutex_lock(&line->lock);
  snprintf(line->subject, sizeof line->subject, "%s", subject ? subject : "");
  pthread_mutex_unlock(&line->lock);
}

void pt_progress_line_set_step(pt_progress_line *line, const char *step) {
  if (!line)
    return;
  pthread_mutex_lock(&line->lock);
  snprintf(line->step, sizeof line->step, "%s", step ? step : "");
  if (!step)
    erase(line);
  pthread_mutex_unlock(&line->lock);
}

void pt_print_above_progress(pt_progress_line *line, const char *text) {
  if (line) {
    pthread_mutex_lock(&line->lock);
    erase(line);
  }
  fprintf(stderr, "%s\n", text);
  if (line)
    pthread_mutex_unlock(&line->lock);
}
