/* A float matrix by one vector. Each weight is used once, so loads are half of the work, and LLVM
 * makes one for each register. Here one instruction fills many:
 *
 *   FPU      VLDM takes eight elements of the vector into s8-s15, and the weights of two of them
 *            into s16-s31
 *   Helium   LDM takes four elements into r2-r5, by which VFMA multiplies whole vectors
 *
 * The weights lie as for the portable block, and the sums are added in its order. */
#include "cortex-m/float_vector.h"

#include "codegen/kernels/indexing.h"
#include "cortex-m/thumb.h"
#include "support/arithmetic.h"
#include "support/stream.h"

enum { FLOAT_BYTES = 4, MOST_SUMS = 8, MOST_VECTOR_SUMS = 7, UNROLLED_STEPS = 16 };
enum { FIRST_ELEMENT = 8, HELD_ELEMENTS = 8, FIRST_WEIGHT = 16, HELD_WEIGHTS = 16 };
enum { FIRST_WORD = 2, HELD_WORDS = 4 };

/* In the assembly, the sums are followed by these two. */
static int weights_operand(const pt_reduction_state *state) { return state->sum_count; }
static int input_operand(const pt_reduction_state *state) { return state->sum_count + 1; }

static const char *multiplication(const pt_reduction_state *state, int step) {
  return step == 0 && !state->sums[0] ? "vmul.f32" : "vfma.f32";
}

static void write_load(FILE *text, const char *mnemonic, int pointer, char bank, int first,
                       int64_t count) {
  fprintf(text, "%s\t$%d!, {%c%d", mnemonic, pointer, bank, first);
  for (int i = 1; i < count; i++)
    fprintf(text, ", %c%d", bank, first + i);
  fputs("}\n\t", text);
}

static void write_scalars(const pt_reduction_state *state, int steps, FILE *text, FILE *clobbers) {
  int sums = state->sum_count, together = HELD_WEIGHTS / sums;
  for (int step = 0; step < steps; step++) {
    if (step % HELD_ELEMENTS == 0)
      write_load(text, "vldmia", input_operand(state), 's', FIRST_ELEMENT,
                 pt_min64(HELD_ELEMENTS, steps - step));
    if (step % together == 0)
      write_load(text, "vldmia", weights_operand(state), 's', FIRST_WEIGHT,
                 sums * pt_min64(together, steps - step));
    for (int i = 0; i < sums; i++)
      fprintf(text, "%s\t$%d, s%d, s%d\n\t", multiplication(state, step), i,
              FIRST_WEIGHT + step % together * sums + i, FIRST_ELEMENT + step % HELD_ELEMENTS);
  }
  for (int r = FIRST_ELEMENT; r < FIRST_WEIGHT + HELD_WEIGHTS; r++)
    fprintf(clobbers, "~{s%d},", r);
}

static void write_vectors(const pt_reduction_state *state, int steps, FILE *text, FILE *clobbers) {
  for (int step = 0; step < steps; step++) {
    if (step % HELD_WORDS == 0 && step + 1 == steps)
      fprintf(text, "ldr\tr%d, [$%d], #4\n\t", FIRST_WORD, input_operand(state));
    else if (step % HELD_WORDS == 0)
      write_load(text, "ldmia", input_operand(state), 'r', FIRST_WORD,
                 pt_min64(HELD_WORDS, steps - step));
    for (int i = 0; i < state->sum_count; i++)
      fprintf(text, "vldrw.u32\tq%d, [$%d], #16\n\t%s\t$%d, q%d, r%d\n\t", MOST_VECTOR_SUMS,
              weights_operand(state), multiplication(state, step), i, MOST_VECTOR_SUMS,
              FIRST_WORD + step % HELD_WORDS);
  }
  fprintf(clobbers, "~{q%d},", MOST_VECTOR_SUMS);
  for (int r = FIRST_WORD; r < FIRST_WORD + HELD_WORDS; r++)
    fprintf(clobbers, "~{r%d},", r);
}

static void multiply(pt_reduction_state *state, int steps) {
  pt_builder *b = state->b;
  int lanes = state->product->lanes, count = state->sum_count + 2;
  pt_stream *text = pt_stream_create(b->ctx), *constraints = pt_stream_create(b->ctx);
  LLVMValueRef *values[MOST_SUMS + 2], arguments[MOST_SUMS + 2];
  LLVMTypeRef results[MOST_SUMS + 2], parameters[MOST_SUMS + 2];
  for (int i = 0; i < state->sum_count; i++) {
    values[i] = &state->sums[i];
    results[i] = pt_llvm_type(b, PT_F32, lanes);
    fputs(lanes > 1 ? "=&w," : "=&t,", constraints->file);
  }
  values[weights_operand(state)] = &state->weights;
  values[input_operand(state)] = &state->input;
  results[weights_operand(state)] = b->ptr;
  results[input_operand(state)] = b->ptr;
  fputs("=&r,=&r,", constraints->file);
  unsigned given = 0;
  for (int i = 0; i < count; i++) {
    if (!*values[i])
      continue;
    fprintf(constraints->file, "%d,", i);
    arguments[given] = *values[i];
    parameters[given++] = results[i];
  }
  if (lanes > 1)
    write_vectors(state, steps, text->file, constraints->file);
  else
    write_scalars(state, steps, text->file, constraints->file);
  fputs("~{memory}", constraints->file);

  LLVMTypeRef type = LLVMFunctionType(
      LLVMStructTypeInContext(b->llvm, results, (unsigned)count, false), parameters, given, false);
  pt_bytes code = pt_stream_bytes(text), classes = pt_stream_bytes(constraints);
  LLVMValueRef callee =
      LLVMGetInlineAsm(type, (const char *)code.data, code.size, (const char *)classes.data,
                       classes.size, true, false, LLVMInlineAsmDialectATT, false);
  LLVMValueRef call = LLVMBuildCall2(b->ir, type, callee, arguments, given, "");
  for (int i = 0; i < count; i++)
    *values[i] = LLVMBuildExtractValue(b->ir, call, (unsigned)i, "");
  /* The caller moves it on again, and LLVM cancels the two. */
  state->input = pt_build_past(b, state->input, (int64_t)-steps * FLOAT_BYTES);
}

/* Each cycle of the portable block's estimate is one instruction. The spare bytes are for the
 * longer epilogues of floats, and were measured on MLPerf Tiny's networks. */
static void fit_code_cache(const pt_machine *machine, pt_inner_product *product) {
  enum { INSTRUCTION_BYTES = 4, SPARE_BYTES = 200 };
  if (machine->optimization == PT_OPTIMIZE_SIZE || !pt_is_cortex_m4(machine))
    return;
  product->code_cache_bytes = PT_M4_CODE_CACHE_BYTES - SPARE_BYTES;
  product->step_code_bytes = INSTRUCTION_BYTES * product->step_cycles;
}

pt_kernel *pt_cortex_m_portable_kernel(const pt_machine *machine, const pt_filters *filters,
                                       const pt_block_traits *traits) {
  pt_inner_product product = pt_portable_product(machine, filters, traits);
  int sums = product.channels / product.lanes;
  if (filters->bits != 32 || !machine->target.has_f32 || filters->is_depthwise)
    return pt_portable_kernel(machine, filters, traits);
  if (product.pixels > 1 || sums > (product.lanes > 1 ? MOST_VECTOR_SUMS : MOST_SUMS)) {
    fit_code_cache(machine, &product);
    return pt_product_kernel(machine, filters, product.detail, &product);
  }
  product.multiply = multiply;
  if (machine->optimization == PT_OPTIMIZE_SPEED)
    product.unroll = product.lanes > 1 ? UNROLLED_STEPS : HELD_ELEMENTS;
  return pt_product_kernel(machine, filters, product.detail, &product);
}
