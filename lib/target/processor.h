/* A C compiler's flags for the processor, and how they change a target. */
#ifndef PT_TARGET_PROCESSOR_H
#define PT_TARGET_PROCESSOR_H

#include "target/target.h"

/* As clang spells them; NULL where not given. */
typedef struct {
  const char *cpu, *arch, *fpu, *float_abi, *abi;
  /* What clang has made of those already, in LLVM's spelling. Taken as they are. */
  const char *triple, *features;
} pt_processor_flags;

typedef struct pt_instruction_set {
  const char *architecture; /* how the triples of its targets start */
  /* The target that these flags speak of; NULL if they are not this instruction set's. */
  const pt_target *(*target_for)(const pt_processor_flags *flags);
  /* Changes a copy of one of its targets. Fails on a flag that does not suit it. */
  void (*apply)(pt_context *ctx, const pt_processor_flags *flags, pt_target *target);
} pt_instruction_set;

/* Whether the last mention of `name` in "+a,-b" enables it. */
bool pt_has_feature(const char *features, const char *name);

bool pt_starts_with(const char *text, const char *prefix); /* false for NULL */
/* Whether `text` is `name`, alone or with "+extensions". False for NULL. */
bool pt_names_base(const char *text, const char *name);
/* Whether "+name" is among its extensions. False for NULL. */
bool pt_has_extension(const char *text, const char *name);

/* Fails if the flag was given. */
void pt_refuse_flag(pt_context *ctx, const pt_target *target, const char *flag, const char *value);
/* Fails, with the flag that names the processor. */
_Noreturn void pt_refuse_processor(pt_context *ctx, const pt_target *target,
                                   const pt_processor_flags *flags);

#endif
