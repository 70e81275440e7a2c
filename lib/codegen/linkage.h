/* How an optimised module presents itself to a linker and a debugger. */
#ifndef PT_CODEGEN_LINKAGE_H
#define PT_CODEGEN_LINKAGE_H

#include "codegen/object.h"

typedef struct {
  bool position_independent; /* -fPIC */
  bool debug_info;           /* -g */
  const char *code_section;  /* for the kernels; NULL: one for each */
} pt_linkage;

/* Gives each function and constant that has no section one of its own, so that a linker can drop
 * or place it. */
void pt_assign_sections(const pt_backend *backend, pt_linkage linkage);

/* Names every function and describes its frames, in DWARF 4, which the oldest linkers accept. All
 * code counts as the first line of the model's file. */
void pt_add_debug_info(const pt_backend *backend, const char *model_path);

#endif
