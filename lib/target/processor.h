/* A C compiler's flags for the processor, and how they change a target. */
#ifndef PT_TARGET_PROCESSOR_H
#define PT_TARGET_PROCESSOR_H

#include "support/file.h"
#include "target/target.h"

/* As clang spells them; NULL where not given. */
typedef struct {
  const char *cpu, *arch, *fpu, *float_abi, *abi;
  /* What clang has made of those already, in LLVM's spelling. */
  const char *triple, *features;
  PT_LIST(const char *) switches; /* the others, whole and in order: "-mlong-calls", "-frwpi" */
  bool runs_here;                 /* only on the machine that compiles it, as -march=native says */
} pt_processor_flags;

/* What the program must have switched on before it calls an object. */
enum { PT_NEEDS_FPU = 1, PT_NEEDS_HELIUM = 2, PT_NEEDS_UNALIGNED_ACCESS = 4 };

typedef struct pt_instruction_set {
  const char *architecture; /* how the triples of its targets start */
  /* The target that these flags speak of; NULL if they are not this instruction set's. */
  const pt_target *(*target_for)(pt_context *ctx, const pt_processor_flags *flags);
  /* Changes a copy of one of its targets. Fails on a flag that does not suit it. */
  void (*apply)(pt_context *ctx, const pt_processor_flags *flags, pt_target *target);
  /* Of a stretch of whole instructions. NULL where nothing can be switched off. */
  unsigned (*needs)(const pt_target *target, pt_bytes code);
  /* Optional. The part of a function's frame that LLVM does not report. */
  int64_t (*hidden_frame_bytes)(const pt_target *target, pt_bytes function);
} pt_instruction_set;

typedef struct {
  const char *pattern;  /* as for fnmatch */
  const char *features; /* that it adds, each after a comma; "" if it has no bearing on a model */
  const char *refusal;  /* in their place: why it cannot be followed */
} pt_switch;

/* The features of the first row that matches, here or among the switches that every instruction set
 * has. Fails on a refusal, and where there is no row. The rows end with an empty one. */
const char *pt_switch_features(pt_context *ctx, const pt_target *target, const pt_switch *rows,
                               const char *word);
/* Appends ",+a,-b" to the target's features. */
void pt_add_features(pt_context *ctx, pt_target *target, const char *features);

/* Whether the last mention of `name` in "+a,-b" enables it. */
bool pt_has_feature(const char *features, const char *name);

/* Whether `text` is `name`, alone or with "+extensions". False for NULL. */
bool pt_names_base(const char *text, const char *name);
/* Whether the word is one of "a b c". */
bool pt_is_among(const char *word, const char *words);

/* Fails if the flag was given. */
void pt_refuse_flag(pt_context *ctx, const pt_target *target, const char *flag, const char *value);
/* Fails, with the flag that names the processor. */
_Noreturn void pt_refuse_processor(pt_context *ctx, const pt_target *target,
                                   const pt_processor_flags *flags);

#endif
