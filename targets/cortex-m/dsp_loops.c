/* The generic loops of bytes, four elements at a time.
 *
 * Loads overlap only where they follow each other, so those of four elements come first, and their
 * stores last. Where a row of bytes is only multiplied by halfwords, one SXTAB16 widens two of them
 * and takes their zero point off, and LLVM multiplies the halves where they lie. */
#include "cortex-m/kernels.h"

#include "codegen/kernels/indexing.h"
#include "codegen/memory.h"
#include "codegen/translator.h"
#include "cortex-m/smlad.h"
#include "graph/match.h"
#include "graph/traverse.h"
#include "target/cost.h"

enum { WORD_ELEMENTS = 4, MOST_SOURCES = 3 };
/* From cycles and code sizes on Cortex-M4. */
enum { LONGEST_RULE = 48, RUNS_FOR_A_CYCLE = 16 };

/* A part of the rule that is made for all four elements ahead of the rest. */
typedef struct {
  pt_expr *part;
  pt_expr *row; /* the load of bytes that is widened to it, or NULL if the part is a load */
  int64_t zero;
  LLVMValueRef values[WORD_ELEMENTS];
} word_source;

typedef struct {
  pt_translator *t;
  const pt_innermost_loop *loop;
  word_source sources[MOST_SOURCES];
  int source_count;
} word_loop;

static bool is_row_of_bytes(const word_loop *w, const pt_tensor *tensor, pt_index index) {
  return pt_type_bytes(tensor->type) == 1 && tensor->type != PT_BOOL &&
         pt_has_unit_stride(pt_frame_buffer(w->t->frame, tensor), index, w->loop->axis);
}

/* The only part that reads `e`, or NULL. */
static pt_expr *sole_user(pt_expr_list parts, const pt_expr *e) {
  pt_expr *user = NULL;
  for (int i = 0; i < parts.count; i++)
    for (int k = 0; k < parts.items[i]->operand_count; k++)
      if (parts.items[i]->operands[k] == e) {
        if (user && user != parts.items[i])
          return NULL;
        user = parts.items[i];
      }
  return user;
}

static word_source source_of(const word_loop *w, pt_expr_list parts, pt_expr *load) {
  word_source plain = {.part = load}, widened = {.part = sole_user(parts, load), .row = load};
  if (!is_row_of_bytes(w, load->tensor, pt_load_index(load)) || !widened.part ||
      widened.part->op != PT_OP_CAST || widened.part->type != PT_I32)
    return plain;
  pt_expr *user = sole_user(parts, widened.part);
  if (user && pt_has_constant(user, PT_OP_ADD)) {
    widened.part = user;
    widened.zero = -user->operands[1]->constant.i;
    user = sole_user(parts, user);
  }
  bool multiplies_halfwords = user && user->op == PT_OP_MUL &&
                              pt_range_fits(user->operands[0]->range, PT_I16) &&
                              pt_range_fits(user->operands[1]->range, PT_I16);
  return multiplies_halfwords ? widened : plain;
}

static bool is_source(const word_loop *w, const pt_expr *e) {
  if (e->op != PT_OP_LOAD || !(e->variables >> w->loop->axis & 1))
    return false;
  for (int dim = 0; dim < e->operand_count; dim++)
    if (e->operands[dim]->loads)
      return false;
  return true;
}

/* False if there are none, or more than the registers hold. */
static bool find_sources(word_loop *w) {
  pt_expr_list parts = pt_expr_parts(w->loop->rule);
  for (int i = 0; i < parts.count; i++)
    if (is_source(w, parts.items[i])) {
      if (w->source_count < MOST_SOURCES)
        w->sources[w->source_count] = source_of(w, parts, parts.items[i]);
      w->source_count++;
    }
  pt_free(w->t->b->ctx, parts.items);
  return w->source_count > 0 && w->source_count <= MOST_SOURCES;
}

static void enter_element(const word_loop *w, pt_scope *scope, LLVMValueRef first, int element,
                          int lanes) {
  pt_enter(w->t, scope, w->loop->axis, pt_build_affine(w->t->b, first, 1, element), lanes);
}

static void widen_row(const word_loop *w, word_source *source, LLVMValueRef first) {
  pt_builder *b = w->t->b;
  pt_scope scope;
  enter_element(w, &scope, first, 0, WORD_ELEMENTS);
  LLVMValueRef halfwords =
      pt_smlad_widen(b, pt_translate(w->t, source->row), source->row->type, source->zero);
  pt_leave(w->t);
  for (int element = 0; element < WORD_ELEMENTS; element++)
    source->values[element] = LLVMBuildSExt(
        b->ir, LLVMBuildExtractElement(b->ir, halfwords, pt_i32(b, element), ""), b->i32, "");
}

static void load_source(const word_loop *w, word_source *source, LLVMValueRef first) {
  if (source->row) {
    widen_row(w, source, first);
    return;
  }
  for (int element = 0; element < WORD_ELEMENTS; element++) {
    pt_scope scope;
    enter_element(w, &scope, first, element, 1);
    source->values[element] = pt_translate(w->t, source->part);
    pt_leave(w->t);
  }
}

static void emit_word(word_loop *w, LLVMValueRef first) {
  pt_builder *b = w->t->b;
  const pt_innermost_loop *loop = w->loop;
  for (int i = 0; i < w->source_count; i++)
    load_source(w, &w->sources[i], first);
  LLVMValueRef results[WORD_ELEMENTS];
  pt_scope scope;
  for (int element = 0; element < WORD_ELEMENTS; element++) {
    enter_element(w, &scope, first, element, 1);
    for (int i = 0; i < w->source_count; i++)
      pt_map_put(b->ctx, &scope.values, w->sources[i].part, w->sources[i].values[element]);
    results[element] = pt_translate(w->t, loop->rule);
    pt_leave(w->t);
  }
  for (int element = 0; element < WORD_ELEMENTS; element++) {
    enter_element(w, &scope, first, element, 1);
    pt_translate_store(w->t, loop->output, loop->position, results[element]);
    pt_leave(w->t);
  }
}

static bool repays(const word_loop *w) {
  const pt_innermost_loop *loop = w->loop;
  const pt_machine *machine = w->t->b->machine;
  pt_expr *rule = loop->rule;
  if (machine->optimization != PT_OPTIMIZE_SPEED || rule->reduces || loop->output->packed_bits ||
      pt_type_bytes(rule->type) != 1 || loop->extent < 2 * WORD_ELEMENTS)
    return false;
  /* The generic loops copy a row by words themselves. */
  if (rule->op == PT_OP_LOAD && is_row_of_bytes(w, rule->tensor, pt_load_index(rule)) &&
      is_row_of_bytes(w, loop->output, loop->position))
    return false;
  double cycles = pt_rule_cycles(&machine->target, rule);
  return cycles <= LONGEST_RULE &&
         (double)pt_tensor_count(loop->output) >= RUNS_FOR_A_CYCLE * cycles;
}

bool pt_dsp_word_loop(pt_translator *t, const pt_innermost_loop *loop) {
  pt_builder *b = t->b;
  word_loop w = {.t = t, .loop = loop};
  if (!b->machine->target.allows_unaligned || !repays(&w) || !find_sources(&w))
    return false;
  /* A loop that counts in ones lets LLVM walk with pointers, where it would else add an index. */
  LLVMValueRef count = pt_build_quotient(b, pt_build_sub(b, loop->end, loop->begin), WORD_ELEMENTS);
  pt_loop words = pt_loop_begin(b, "word", pt_i32(b, 0), count, 1);
  emit_word(&w, pt_build_add(b, loop->begin, pt_build_affine(b, words.index, WORD_ELEMENTS, 0)));
  pt_loop_end(b, &words);
  if (loop->unit % WORD_ELEMENTS == 0)
    return true;
  LLVMValueRef whole = pt_build_add(b, loop->begin, pt_build_affine(b, count, WORD_ELEMENTS, 0));
  pt_loop rest = pt_loop_begin(b, "rest", whole, loop->end, 1);
  pt_scope scope;
  enter_element(&w, &scope, rest.index, 0, 1);
  pt_translate_store(t, loop->output, loop->position, pt_translate(t, loop->rule));
  pt_leave(t);
  pt_loop_end(b, &rest);
  return true;
}
