/* Every call that Linux or glibc has and POSIX.1-2008 lacks. All other C is compiled for POSIX
 * alone, so a port to another system starts with os.c. test/project/design/posix.test checks
 * the rest: system headers and /proc.
 *
 * These functions use nothing else of Pantile's, and report failure through errno. */
#ifndef PT_SUPPORT_OS_H
#define PT_SUPPORT_OS_H

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>

/* Text */

/* What follows the last slash. It points into `path`, and is empty if that ends with a slash. */
const char *pt_base_name(const char *path);
/* Ends the first field of `*rest` at a separator, returns it, and moves `*rest` past it. After the
 * last field `*rest` is NULL, and then so is the result. */
char *pt_take_field(char **rest, const char *separators);
bool pt_contains_in_any_case(const char *text, const char *part);
bool pt_bytes_contain(const void *bytes, size_t size_bytes, const char *part);
/* A shell pattern, which may also have @(a|b) for one of some patterns, ?(...) for at most one,
 * *(...) for any number and +(...) for at least one. */
bool pt_matches_pattern(const char *pattern, const char *text);

/* Files */

/* From malloc, or NULL. */
char *pt_working_folder(void);
/* The running program's, without links. From malloc, or NULL. */
char *pt_program_path(void);
/* scandir, with numbers in their natural order: "set_9" before "set_10". */
int pt_scan_folder(const char *folder, struct dirent ***entries);
/* mkstemp, for a file that child processes do not inherit. */
int pt_make_private_file(char *pattern);

/* A path that opens the descriptor's file again, even if that has no name. */
enum { PT_DESCRIPTOR_PATH_BYTES = 32 };
void pt_descriptor_path(int descriptor, char path[PT_DESCRIPTOR_PATH_BYTES]);

/* Of the terminal behind the descriptor; 0 if that is not known. */
int pt_screen_columns(int descriptor);

/* The process */

/* Gives back the pages of a mapped file. They return, unchanged, when they are next read. */
void pt_drop_pages(const void *mapping, size_t size_bytes);
/* Has all threads allocate from the main thread's heap. */
void pt_use_one_heap(void);
/* In a child process: has it killed when its parent ends. */
void pt_end_with_parent(void);
/* Where the dynamic linker finds this symbol first, or NULL. */
void *pt_find_symbol(const char *name);
/* At most 256 bytes. False on failure. */
bool pt_random_bytes(void *bytes, size_t size_bytes);

#endif
