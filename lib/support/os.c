#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include "support/os.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

const char *pt_base_name(const char *path) { return basename(path); }

char *pt_take_field(char **rest, const char *separators) { return strsep(rest, separators); }

bool pt_contains_in_any_case(const char *text, const char *part) {
  return strcasestr(text, part) != NULL;
}

bool pt_bytes_contain(const void *bytes, size_t size_bytes, const char *part) {
  return memmem(bytes, size_bytes, part, strlen(part)) != NULL;
}

bool pt_matches_pattern(const char *pattern, const char *text) {
  return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

char *pt_working_folder(void) { return get_current_dir_name(); }

char *pt_program_path(void) { return realpath("/proc/self/exe", NULL); }

int pt_scan_folder(const char *folder, struct dirent ***entries) {
  return scandir(folder, entries, NULL, versionsort);
}

int pt_make_private_file(char *pattern) { return mkostemp(pattern, O_CLOEXEC); }

void pt_descriptor_path(int descriptor, char path[PT_DESCRIPTOR_PATH_BYTES]) {
  snprintf(path, PT_DESCRIPTOR_PATH_BYTES, "/proc/self/fd/%d", descriptor);
}

int pt_screen_columns(int descriptor) {
  struct winsize size;
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

/* glibc's posix_madvise ignores POSIX_MADV_DONTNEED. */
void pt_drop_pages(const void *mapping, size_t size_bytes) {
  madvise((void *)mapping, size_bytes, MADV_DONTNEED);
}

void pt_use_one_heap(void) { mallopt(M_ARENA_MAX, 1); }

void pt_end_with_parent(void) { prctl(PR_SET_PDEATHSIG, SIGKILL); }

void *pt_find_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

bool pt_random_bytes(void *bytes, size_t size_bytes) { return getentropy(bytes, size_bytes) == 0; }
