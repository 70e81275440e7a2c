/* Building LLVM IR: kernels say what is computed, and the builder owns blocks and phis. Positions
 * and counts are i32. */
#ifndef PT_CODEGEN_BUILDER_H
#define PT_CODEGEN_BUILDER_H

#include "support/file.h"
#include "target/target.h"

#include <llvm-c/Core.h>

enum { PT_WORD_BYTES = 4 /* of an i32, on every target */ };

/* An array too large to copy into LLVM. Until the module is emitted, it is only declared. */
typedef struct {
  const char *symbol;
  pt_bytes bytes; /* zeros make up the rest */
} pt_bulk_constant;

typedef PT_LIST(pt_bulk_constant) pt_bulk_constants;

typedef struct pt_builder {
  pt_context *ctx;
  const pt_machine *machine;
  LLVMContextRef llvm;
  LLVMModuleRef module;
  LLVMBuilderRef ir;
  LLVMTypeRef i1, i8, i16, i32, i64, f32, ptr, void_type;
  struct pt_function_set *kernels; /* so that equal layers share a function; see sharing.h */
  pt_bulk_constants bulk_constants;
  bool may_fuse; /* for now, a float product and the sum that takes it may round only once */
} pt_builder;

struct pt_translator;
struct pt_innermost_loop;

/* The aligned elements of a vector, where they lie evenly apart in memory. */
typedef struct {
  LLVMValueRef address; /* of the first */
  int64_t step_bytes;
  int element_bytes, lanes;
} pt_elements_apart;

/* What a target may change in the generic loops and the entry points. */
typedef struct pt_codegen_hooks {
  /* Its own instructions for `e`, given the operands' values; NULL to leave it, and any operands
   * that it has changed, to LLVM. */
  LLVMValueRef (*operation)(pt_builder *b, const pt_expr *e, LLVMValueRef *operands);
  /* The same for several operations at once, which end in `e`. It translates what it needs. */
  LLVMValueRef (*compound)(struct pt_translator *t, const pt_expr *e);
  /* A whole innermost loop in its own way; false leaves it to LLVM. See translator.h. */
  bool (*innermost_loop)(struct pt_translator *t, const struct pt_innermost_loop *loop);
  /* Transposes four vectors of four bytes, for a target with no longer ones. */
  void (*transpose_bytes)(pt_builder *b, LLVMValueRef *rows);
  /* Packs `count` (at least 1) pieces of `words` each, which start `source_bytes` apart. */
  void (*copy_words)(pt_builder *b, LLVMValueRef target, LLVMValueRef source, LLVMValueRef count,
                     int64_t words, int64_t source_bytes);
  /* Elements 4 * index to 4 * index + 3 of a word of the packed tensor, a byte each. */
  LLVMValueRef (*spread)(pt_builder *b, const pt_tensor *tensor, LLVMValueRef word, int index);
  /* The values are vectors of integers. NULL and false leave the lanes to LLVM. */
  LLVMValueRef (*load_apart)(pt_builder *b, pt_elements_apart apart);
  bool (*store_apart)(pt_builder *b, pt_elements_apart apart, LLVMValueRef value);
  /* The aligned elements of a table at a vector of i32 indices; NULL to leave them to LLVM. */
  LLVMValueRef (*look_up)(pt_builder *b, const pt_tensor *tensor, LLVMValueRef table,
                          LLVMValueRef indices);
  /* sum + the elements of x, or their products with those of y unless that is NULL. Each is a
   * vector of `term_bytes`: of bytes, or of i16. A sum of 64 bits takes products of i16, or a
   * vector of several i32. A vector of bytes also has maxima. */
  int term_bytes;
  LLVMValueRef (*add_terms)(pt_builder *b, LLVMValueRef sum, LLVMValueRef x, LLVMValueRef y,
                            bool is_signed);
  /* An i1, without which the entry points return PANTILE_ERROR_PROCESSOR before all else. */
  LLVMValueRef (*processor_suits)(pt_builder *b);
} pt_codegen_hooks;

/* Adds to `module`, which stays the caller's. The builder ends with the context. */
pt_builder *pt_builder_create(pt_context *ctx, const pt_machine *machine, LLVMModuleRef module);

/* An internal function for the machine's processor, with the builder at its entry. */
LLVMValueRef pt_function_begin(pt_builder *b, const char *name, LLVMTypeRef type);
/* Gives any function the attributes of those that pt_function_begin makes. */
void pt_mark_function(pt_builder *b, LLVMValueRef function);
void pt_add_attribute(pt_builder *b, LLVMValueRef function, unsigned index, const char *name);

/* Half floats are i16. `lanes` above 1 makes a vector. */
LLVMTypeRef pt_llvm_type(pt_builder *b, pt_type type, int lanes);
LLVMValueRef pt_i32(pt_builder *b, int64_t value);
LLVMValueRef pt_splat(pt_builder *b, LLVMValueRef scalar, int lanes);

/* On i32. */
LLVMValueRef pt_build_affine(pt_builder *b, LLVMValueRef x, int64_t scale, int64_t offset);
LLVMValueRef pt_build_add(pt_builder *b, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef pt_build_sub(pt_builder *b, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef pt_build_min(pt_builder *b, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef pt_build_max(pt_builder *b, LLVMValueRef x, LLVMValueRef y);
LLVMValueRef pt_build_less(pt_builder *b, LLVMValueRef x, LLVMValueRef y);

/* The pointer, moved by a signed number of bytes. */
LLVMValueRef pt_build_offset(pt_builder *b, LLVMValueRef pointer, LLVMValueRef bytes);
LLVMValueRef pt_build_load(pt_builder *b, LLVMTypeRef type, LLVMValueRef pointer, int alignment);
void pt_build_store(pt_builder *b, LLVMValueRef value, LLVMValueRef pointer, int alignment);

/* Any intrinsic, by its name without type suffixes; `types` are its overloaded ones. */
LLVMValueRef pt_build_intrinsic(pt_builder *b, const char *name, LLVMTypeRef *types, int type_count,
                                LLVMValueRef *arguments, int argument_count);

/* One of LLVM's reductions of a vector, such as "smax". "fadd", which adds in the lanes' order, is
 * only for a target with `vector_register_bits`. */
LLVMValueRef pt_build_reduction(pt_builder *b, const char *name, LLVMValueRef vector);

/* A mutable value that crosses loops and branches. It ends up in a register. */
typedef struct {
  LLVMValueRef address;
  LLVMTypeRef type;
} pt_local;

pt_local pt_local_create(pt_builder *b, LLVMValueRef initial);
LLVMValueRef pt_local_get(pt_builder *b, pt_local local);
void pt_local_set(pt_builder *b, pt_local local, LLVMValueRef value);

/* for (index = begin; index < end; index += step). LLVM does not vectorize it. */
typedef struct {
  LLVMValueRef index, end;
  int64_t step;
  int copies; /* above 1 by its end: LLVM unrolls it so many times, and else not at all */
  LLVMBasicBlockRef body, after;
} pt_loop;

pt_loop pt_loop_begin(pt_builder *b, const char *name, LLVMValueRef begin, LLVMValueRef end,
                      int64_t step);
void pt_loop_end(pt_builder *b, const pt_loop *loop);

/* A jump forward, to a label that is placed later or to a loop's `after`. */
LLVMBasicBlockRef pt_label_create(pt_builder *b);
void pt_label_place(pt_builder *b, LLVMBasicBlockRef label);
void pt_jump_unless(pt_builder *b, LLVMValueRef condition, LLVMBasicBlockRef label);

/* A loop without a counter: it runs at least once, and until a pointer has reached its end. */
LLVMBasicBlockRef pt_repeat_begin(pt_builder *b);
void pt_repeat_until(pt_builder *b, LLVMBasicBlockRef start, pt_local pointer, LLVMValueRef end);

typedef struct {
  LLVMBasicBlockRef otherwise, after;
} pt_branch;

pt_branch pt_if(pt_builder *b, LLVMValueRef condition);
void pt_else(pt_builder *b, pt_branch *branch); /* optional */
void pt_end_if(pt_builder *b, pt_branch *branch);

#endif
