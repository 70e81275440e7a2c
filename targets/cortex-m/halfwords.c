#include "cortex-m/halfwords.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/indexing.h"
#include "cortex-m/smlad.h"
#include "cortex-m/thumb.h"
#include "support/arithmetic.h"

enum { QUAD = 4, HELD_WORDS = 6 };

/* Pixels `first` to `first + count`: the loads in one run, and then the rest. */
static void copy_pixels(pt_builder *b, const pt_halfword_copy *copy, LLVMValueRef source,
                        LLVMValueRef target, int first, int count) {
  int words = pt_type_bytes(copy->element);
  LLVMValueRef loaded[HELD_WORDS];
  for (int i = 0; i < count * words; i++) {
    int64_t offset = (first + i / words) * copy->pixel_bytes + i % words * PT_WORD_BYTES;
    loaded[i] = pt_build_load(b, b->i32, pt_build_past(b, source, offset), copy->alignment);
  }
  pt_gather_words(b, loaded, count * words);
  for (int half = 0; half < 2; half++)
    for (int i = 0; i < count; i++) {
      LLVMValueRef pair =
          words == 1 ? pt_widen_pair(b, copy->element, loaded[i], half) : loaded[2 * i + half];
      if (copy->flips_sign)
        pair = LLVMBuildXor(b->ir, pair, pt_i32(b, 0x80008000), "");
      int place = copy->reverses ? copy->pixels - 1 - first - i : first + i;
      pt_store_word(b, pair,
                    pt_build_past(b, target, PT_WORD_BYTES * (half * copy->pixels + place)));
    }
}

static void copy_quad(pt_builder *b, const pt_halfword_copy *copy, LLVMValueRef source,
                      LLVMValueRef target) {
  int64_t groups = pt_ceil_div64(copy->pixels * pt_type_bytes(copy->element), HELD_WORDS);
  int most = (int)pt_ceil_div64(copy->pixels, groups);
  for (int first = 0; first < copy->pixels; first += most)
    copy_pixels(b, copy, source, target, first, (int)pt_min64(most, copy->pixels - first));
}

static int64_t choose_unroll(const pt_machine *machine, const pt_halfword_copy *copy) {
  enum { CACHED_QUADS = 12, MOST_QUADS = 24 }; /* of all pixels, in a round */
  if (machine->optimization == PT_OPTIMIZE_SIZE)
    return 1;
  int64_t unroll =
      pt_max64((pt_is_cortex_m4(machine) ? CACHED_QUADS : MOST_QUADS) / copy->pixels, 1);
  while (copy->quads % unroll != 0)
    unroll--;
  return unroll;
}

void pt_copy_halfwords(const pt_conv_call *call, const pt_halfword_copy *copy) {
  pt_builder *b = call->frame->b;
  int64_t source_bytes = QUAD * pt_type_bytes(copy->element);
  int64_t target_bytes = 2 * PT_WORD_BYTES * copy->pixels, unroll = choose_unroll(b->machine, copy);
  pt_local targets = pt_local_create(b, call->scratch);
  pt_loop run = pt_loop_begin(b, "widen_run", pt_i32(b, 0), pt_i32(b, call->layer->runs), 1);
  pt_local sources = pt_local_create(b, pt_build_step(b, call->input, run.index, call->run_bytes));
  pt_loop quad = pt_loop_begin(b, "widen", pt_i32(b, 0), pt_i32(b, copy->quads), unroll);
  /* Or LLVM would keep several pointers into each, and compute them again in every round. */
  LLVMValueRef source = pt_build_pin(b, pt_local_get(b, sources), "r");
  LLVMValueRef target = pt_build_pin(b, pt_local_get(b, targets), "r");
  for (int64_t i = 0; i < unroll; i++)
    copy_quad(b, copy, pt_build_past(b, source, i * source_bytes),
              pt_build_past(b, target, i * target_bytes));
  pt_local_set(b, sources, pt_build_past(b, source, unroll * source_bytes));
  pt_local_set(b, targets, pt_build_past(b, target, unroll * target_bytes));
  pt_loop_end(b, &quad);
  pt_loop_end(b, &run);
}
