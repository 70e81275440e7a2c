#include "rv32-vector/finish.h"

#include "codegen/kernels/blocks/arithmetic.h"
#include "codegen/kernels/finish.h"
#include "codegen/kernels/indexing.h"
#include "codegen/lanes.h"
#include "rv32-vector/intrinsics.h"
#include "target/cost.h"

#include <math.h>
#include <stdio.h>

enum { TERM_REGISTER = 0, SPARE_REGISTER = 4 };

/* A longer rule would be copied for each sum, and spill the sums that wait for it. */
enum { MOST_RULE_CYCLES = 12, MOST_NARROWED_RULE_CYCLES = 24 };

bool pt_rvv_stores_sums(const pt_machine *machine, const pt_node *node,
                        const pt_epilogue *epilogue) {
  const pt_tensor *output = node->output;
  pt_expr *rule = epilogue->rule;
  return output->packed_bits || output->type == PT_BOOL || pt_type_bytes(output->type) > 4 ||
         node->conv.sum->type == PT_I64 ||
         pt_rule_lanes(machine, rule, PT_SLOT_CHANNEL) < machine->target.vector_bytes / 4 ||
         pt_rule_cycles(&machine->target, rule) >
             (epilogue->scaling ? MOST_NARROWED_RULE_CYCLES : MOST_RULE_CYCLES);
}

int64_t pt_rvv_finish_cycles(const pt_machine *machine, const pt_epilogue *epilogue, int pixels) {
  enum { TERMS_CYCLES = 14, SCALING_CYCLES = 6, LOOP_CYCLES = 3 };
  int64_t rule =
      llround(fmin(pt_rule_cycles(&machine->target, epilogue->rule), MOST_NARROWED_RULE_CYCLES));
  return epilogue->scaling ? TERMS_CYCLES + pixels * (SCALING_CYCLES + rule - LOOP_CYCLES + 1)
                           : pixels * rule;
}

typedef struct {
  pt_rvv_code code;
  const pt_rvv_outputs *outputs;
  int sums[PT_RVV_MOST_SUMS];
  /* The second operand of the instructions that follow, and their suffix. */
  char operand[8];
  const char *form;
} scaler;

static void hold_number(scaler *s, int64_t value) {
  snprintf(s->operand, sizeof s->operand, "$%d", pt_rvv_input(&s->code, pt_i32(s->code.b, value)));
  s->form = "vx";
}

static bool is_shared(const pt_epilogue *epilogue, int term) {
  return epilogue->term_bytes[term] == 0 || (epilogue->has_one_last_step && term >= PT_TERM_OFFSET);
}

static void hold_term(scaler *s, int term) {
  static const pt_type types[] = {[1] = PT_I8, [2] = PT_I16, [4] = PT_I32};
  const pt_rvv_outputs *outputs = s->outputs;
  const pt_epilogue *epilogue = outputs->epilogue;
  if (is_shared(epilogue, term)) {
    hold_number(s, epilogue->channels[0].at[term]);
    return;
  }
  int size = epilogue->term_bytes[term];
  int64_t offset = pt_term_offset(epilogue, term, outputs->channels) + outputs->first * size;
  int address = pt_rvv_input(&s->code, pt_build_past(s->code.b, outputs->terms, offset));
  pt_rvv_load(&s->code, TERM_REGISTER, SPARE_REGISTER, address, types[size], PT_I32);
  snprintf(s->operand, sizeof s->operand, "v%d", TERM_REGISTER);
  s->form = "vv";
}

static void apply(scaler *s, const char *operation, int pixel) {
  pt_rvv_line(&s->code, "%s.%s $%d, $%d, %s", operation, s->form, s->sums[pixel], s->sums[pixel],
              s->operand);
}

static void apply_to_all(scaler *s, const char *operation) {
  for (int pixel = 0; pixel < s->outputs->pixels; pixel++)
    apply(s, operation, pixel);
}

/* For an operation that a zero leaves out. */
static void apply_term(scaler *s, const char *operation, int term) {
  const pt_epilogue *epilogue = s->outputs->epilogue;
  if (is_shared(epilogue, term) && epilogue->channels[0].at[term] == 0)
    return;
  hold_term(s, term);
  apply_to_all(s, operation);
}

static void multiply(scaler *s) {
  const pt_scaling *scaling = s->outputs->epilogue->scaling;
  pt_rvv_set_rounding(&s->code, scaling->rounds);
  hold_term(s, PT_TERM_MULTIPLIER);
  for (int pixel = 0; pixel < s->outputs->pixels; pixel++) {
    int sum = s->sums[pixel];
    if (scaling->is_split)
      pt_rvv_line(&s->code, "vsra.vi v%d, $%d, 31", SPARE_REGISTER, sum);
    apply(s, "vsmul", pixel);
    if (scaling->is_split)
      pt_rvv_line(&s->code, "vadd.vv $%d, $%d, v%d", sum, sum, SPARE_REGISTER);
  }
}

/* Narrowing saturates, so only bounds within the type take an instruction. */
static void narrow(scaler *s, pt_type type) {
  const pt_scaling *scaling = s->outputs->epilogue->scaling;
  bool is_signed = pt_type_is_signed(type);
  if (!is_signed) {
    hold_number(s, scaling->low);
    apply_to_all(s, "vmax");
  }
  for (int bits = 16; bits >= pt_type_bits(type); bits /= 2) {
    pt_rvv_set_elements(&s->code, bits);
    for (int pixel = 0; pixel < s->outputs->pixels; pixel++)
      pt_rvv_line(&s->code, "%s.wi $%d, $%d, 0", is_signed ? "vnclip" : "vnclipu", s->sums[pixel],
                  s->sums[pixel]);
  }
  if (is_signed && scaling->low > pt_type_range(type).low) {
    hold_number(s, scaling->low);
    apply_to_all(s, "vmax");
  }
  if (scaling->high < pt_type_range(type).high) {
    hold_number(s, scaling->high);
    apply_to_all(s, is_signed ? "vmin" : "vminu");
  }
}

/* Leaves the scaling's values in place of the sums, and returns their type. */
static pt_type scale_all(pt_rvv_outputs *outputs) {
  const pt_scaling *scaling = outputs->epilogue->scaling;
  pt_type type = pt_type_holding(pt_integer_range(scaling->low, scaling->high));
  scaler s = {.code = {.b = outputs->frame->b, .shape = outputs->shape}, .outputs = outputs};
  for (int pixel = 0; pixel < outputs->pixels; pixel++)
    s.sums[pixel] = pt_rvv_sum(&s.code, &outputs->sums[pixel], type);
  pt_rvv_set_elements(&s.code, 32);
  apply_term(&s, "vadd", PT_TERM_BIAS);
  multiply(&s);
  apply_term(&s, "vadd", PT_TERM_OFFSET);
  apply_term(&s, "vsra", PT_TERM_SHIFT);
  if (pt_type_bits(type) <= 16) {
    narrow(&s, type);
  } else {
    hold_number(&s, scaling->low);
    apply_to_all(&s, "vmax");
    hold_number(&s, scaling->high);
    apply_to_all(&s, "vmin");
  }
  pt_rvv_finish(&s.code, PT_RVV_SPARE_REGISTERS);
  return type;
}

void pt_rvv_finish_outputs(pt_rvv_outputs *outputs) {
  pt_builder *b = outputs->frame->b;
  const pt_epilogue *epilogue = outputs->epilogue;
  int lanes = outputs->shape.lanes;
  pt_type scaled = epilogue->scaling ? scale_all(outputs) : PT_I32;
  for (int pixel = 0; pixel < outputs->pixels; pixel++) {
    LLVMValueRef value = pt_build_lanes(b, outputs->sums[pixel], lanes);
    if (epilogue->scaling)
      value = pt_build_widen(b, value, scaled, PT_I32, lanes);
    LLVMValueRef output = pt_build_past(b, outputs->output, pixel * outputs->output_pixel_bytes);
    LLVMValueRef position[] = {outputs->position[0], outputs->position[1],
                               pt_build_affine(b, outputs->position[2], 1, pixel),
                               outputs->position[3]};
    if (outputs->stores_sums)
      pt_build_store(b, value, output, PT_ALIGNMENT);
    else
      pt_store_rule(outputs->frame, epilogue->rule, value, lanes, position, output);
  }
}
