#include "rv32-vector/assembly.h"

#include "support/arithmetic.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
  MOST_GROUP = 4,
  MOST_LANES = 64,
  MOST_IMMEDIATE_LANES = 31, /* of VSETIVLI */
  REGISTER_TYPE_BITS = 64,   /* in the scalable type that stands for one register */
};

int pt_rvv_most_lanes(const pt_target *target) {
  return (int)pt_min64(MOST_GROUP * target->vector_register_bits / 32, MOST_LANES);
}

pt_rvv_shape pt_rvv_shape_of(const pt_target *target, int lanes) {
  assert(lanes <= pt_rvv_most_lanes(target));
  pt_rvv_shape shape = {.lanes = lanes, .capacity = 2};
  while (shape.capacity < lanes)
    shape.capacity *= 2;
  shape.group = (int)pt_ceil_div64(32 * shape.capacity, target->vector_register_bits);
  return shape;
}

static unsigned element_bits(LLVMTypeRef vector) {
  LLVMTypeRef element = LLVMGetElementType(vector);
  return LLVMGetTypeKind(element) == LLVMFloatTypeKind ? 32 : LLVMGetIntTypeWidth(element);
}

/* With elements of at most 32 bits, LLVM has no scalable vector of a single one. */
LLVMTypeRef pt_rvv_register_type(const pt_builder *b, LLVMTypeRef fixed) {
  unsigned scale = (unsigned)b->machine->target.vector_register_bits / REGISTER_TYPE_BITS;
  return LLVMScalableVectorType(LLVMGetElementType(fixed),
                                (unsigned)pt_max64(LLVMGetVectorSize(fixed) / scale, 2));
}

LLVMValueRef pt_rvv_to_registers(pt_builder *b, LLVMValueRef fixed) {
  LLVMTypeRef types[] = {pt_rvv_register_type(b, LLVMTypeOf(fixed)), LLVMTypeOf(fixed)};
  LLVMValueRef arguments[] = {LLVMGetPoison(types[0]), fixed, LLVMConstNull(b->i64)};
  return pt_build_intrinsic(b, "llvm.vector.insert", types, 2, arguments, PT_COUNT(arguments));
}

LLVMValueRef pt_rvv_from_registers(pt_builder *b, LLVMValueRef registers, LLVMTypeRef fixed) {
  LLVMTypeRef given = LLVMTypeOf(registers);
  unsigned count = LLVMGetVectorSize(given) * element_bits(given) / element_bits(fixed);
  LLVMTypeRef types[] = {fixed, LLVMScalableVectorType(LLVMGetElementType(fixed), count)};
  LLVMValueRef arguments[] = {LLVMBuildBitCast(b->ir, registers, types[1], ""),
                              LLVMConstNull(b->i64)};
  return pt_build_intrinsic(b, "llvm.vector.extract", types, 2, arguments, PT_COUNT(arguments));
}

static int add_output(pt_rvv_code *code, pt_rvv_output output) {
  assert(code->input_count == 0 && code->output_count < PT_RVV_MOST_OPERANDS);
  code->outputs[code->output_count] = output;
  return code->output_count++;
}

int pt_rvv_temporary(pt_rvv_code *code, pt_type type) {
  bool is_float = type == PT_F32;
  return add_output(code, (pt_rvv_output){.constraint = is_float ? "f" : "&r",
                                          .type = is_float ? code->b->f32 : code->b->i32});
}

int pt_rvv_pointer(pt_rvv_code *code, LLVMValueRef initial, LLVMValueRef *result) {
  return add_output(
      code, (pt_rvv_output){
                .constraint = "&r", .type = code->b->ptr, .initial = initial, .result = result});
}

int pt_rvv_sum(pt_rvv_code *code, LLVMValueRef *sum, pt_type type) {
  return add_output(code,
                    (pt_rvv_output){.constraint = "^vr",
                                    .type = pt_llvm_type(code->b, type, code->shape.capacity),
                                    .initial = *sum ? pt_rvv_to_registers(code->b, *sum) : NULL,
                                    .result = sum});
}

int pt_rvv_input(pt_rvv_code *code, LLVMValueRef value) {
  int index = 0;
  while (index < code->input_count && code->inputs[index] != value)
    index++;
  assert(index < PT_RVV_MOST_OPERANDS);
  if (index == code->input_count)
    code->inputs[code->input_count++] = value;
  return code->output_count + index;
}

void pt_rvv_line(pt_rvv_code *code, const char *format, ...) {
  char line[80];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  for (const char *at = code->text.count > 0 ? "\n\t" : ""; *at; at++)
    PT_PUSH(code->b->ctx, code->text, *at);
  for (const char *at = line; *at; at++)
    PT_PUSH(code->b->ctx, code->text, *at);
}

void pt_rvv_set_elements(pt_rvv_code *code, int bits) {
  static const char *const groups[] = {
      [1] = "mf4", [2] = "mf2", [4] = "m1", [8] = "m2", [16] = "m4"};
  const char *group = groups[code->shape.group * bits / 8];
  int lanes = code->shape.lanes;
  if (bits == code->element_bits)
    return;
  if (code->element_bits != 0)
    pt_rvv_line(code, "vsetvli zero, zero, e%d, %s, ta, ma", bits, group);
  else if (lanes <= MOST_IMMEDIATE_LANES)
    pt_rvv_line(code, "vsetivli zero, %d, e%d, %s, ta, ma", lanes, bits, group);
  else
    pt_rvv_line(code, "vsetvli zero, $%d, e%d, %s, ta, ma",
                pt_rvv_input(code, pt_i32(code->b, lanes)), bits, group);
  code->element_bits = bits;
}

void pt_rvv_set_rounding(pt_rvv_code *code, bool to_nearest) {
  pt_rvv_line(code, "csrwi vxrm, %d", to_nearest ? PT_RVV_ROUND_NEAREST_UP : PT_RVV_ROUND_DOWN);
}

void pt_rvv_load(pt_rvv_code *code, int to, int through, int pointer, pt_type type, pt_type as) {
  int bits = pt_type_bits(type), factor = code->element_bits / bits;
  assert(pt_type_bits(as) == code->element_bits);
  pt_rvv_line(code, "vle%d.v v%d, ($%d)", bits, factor > 1 ? through : to, pointer);
  if (factor > 1)
    pt_rvv_line(code, "v%cext.vf%d v%d, v%d", pt_type_is_signed(type) ? 's' : 'z', factor, to,
                through);
  if (as == PT_F32 && type != PT_F32)
    pt_rvv_line(code, "vfcvt.f.x.v v%d, v%d", to, to);
}

static bool is_vector(const pt_rvv_output *output) {
  return LLVMGetTypeKind(output->type) == LLVMVectorTypeKind;
}

static LLVMTypeRef operand_type(const pt_rvv_code *code, const pt_rvv_output *output) {
  if (output->initial)
    return LLVMTypeOf(output->initial);
  return is_vector(output) ? pt_rvv_register_type(code->b, output->type) : output->type;
}

static char *constraints_of(const pt_rvv_code *code, int used_registers) {
  char text[1024], *at = text;
  for (int i = 0; i < code->output_count; i++)
    at += sprintf(at, "=%s,", code->outputs[i].constraint);
  for (int i = 0; i < code->input_count; i++)
    at += sprintf(at, "r,");
  for (int i = 0; i < code->output_count; i++)
    if (code->outputs[i].initial)
      at += sprintf(at, "%d,", i);
  for (int i = 0; i < used_registers; i++)
    at += sprintf(at, "~{v%d},", i);
  return pt_format(code->b->ctx, "%.*s~{vl},~{vtype},~{vxrm},~{vxsat},~{memory}", (int)(at - text),
                   text);
}

void pt_rvv_finish(pt_rvv_code *code, int used_registers) {
  pt_builder *b = code->b;
  LLVMTypeRef results[PT_RVV_MOST_OPERANDS], parameters[2 * PT_RVV_MOST_OPERANDS];
  LLVMValueRef arguments[2 * PT_RVV_MOST_OPERANDS];
  unsigned count = 0;
  for (int i = 0; i < code->input_count; i++)
    arguments[count++] = code->inputs[i];
  for (int i = 0; i < code->output_count; i++) {
    results[i] = operand_type(code, &code->outputs[i]);
    if (code->outputs[i].initial)
      arguments[count++] = code->outputs[i].initial;
  }
  for (unsigned i = 0; i < count; i++)
    parameters[i] = LLVMTypeOf(arguments[i]);
  bool is_single = code->output_count == 1;
  LLVMTypeRef result =
      is_single ? results[0]
                : LLVMStructTypeInContext(b->llvm, results, (unsigned)code->output_count, false);
  LLVMTypeRef signature = LLVMFunctionType(result, parameters, count, false);
  char *constraints = constraints_of(code, used_registers);
  LLVMValueRef assembly =
      LLVMGetInlineAsm(signature, code->text.items, (size_t)code->text.count, constraints,
                       strlen(constraints), true, false, LLVMInlineAsmDialectATT, false);
  pt_free(b->ctx, constraints);
  pt_free(b->ctx, code->text.items);

  LLVMValueRef call = LLVMBuildCall2(b->ir, signature, assembly, arguments, count, "");
  for (int i = 0; i < code->output_count; i++) {
    const pt_rvv_output *output = &code->outputs[i];
    if (!output->result)
      continue;
    LLVMValueRef value = is_single ? call : LLVMBuildExtractValue(b->ir, call, (unsigned)i, "");
    *output->result = is_vector(output) ? pt_rvv_from_registers(b, value, output->type) : value;
  }
}

void pt_rvv_clear(pt_builder *b, pt_rvv_shape shape, pt_type type, LLVMValueRef *sums, int count) {
  pt_rvv_code code = {.b = b, .shape = shape};
  for (int i = 0; i < count; i++) {
    sums[i] = NULL;
    pt_rvv_sum(&code, &sums[i], type);
  }
  pt_rvv_set_elements(&code, 32);
  for (int i = 0; i < count; i++)
    pt_rvv_line(&code, "vmv.v.i $%d, 0", i);
  pt_rvv_finish(&code, 0);
}
