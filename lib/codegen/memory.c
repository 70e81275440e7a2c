/* Loads and stores of elements: one, a contiguous vector, or lanes that lie apart. */
#include "codegen/memory.h"

#include "codegen/translator.h"
#include "graph/linear.h"
#include "graph/match.h"
#include "graph/operation.h"
#include "support/arithmetic.h"
#include "target/packed_lanes.h"

#include <llvm/Config/llvm-config.h>

enum { MOST_FIELDS = 8 /* of a packed tensor, in a vector */ };

bool pt_byte_step(const pt_buffer *buffer, pt_index index, int slot, int64_t *step_bytes) {
  *step_bytes = 0;
  for (int dim = 0; dim < index.rank; dim++) {
    int64_t step;
    if (!pt_linear_step(index.at[dim], slot, &step) ||
        (step != 0 && buffer->tensor->packed_bits && dim == index.rank - 1))
      return false;
    *step_bytes += step * buffer->layout.strides[dim];
  }
  return true;
}

bool pt_has_unit_stride(const pt_buffer *buffer, pt_index index, int slot) {
  int64_t step_bytes;
  return pt_byte_step(buffer, index, slot, &step_bytes) &&
         step_bytes == pt_type_bytes(buffer->tensor->type);
}

static LLVMValueRef lane_of(pt_builder *b, LLVMValueRef value, int lane) {
  if (LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMVectorTypeKind)
    return value;
  return LLVMBuildExtractElement(b->ir, value, pt_i32(b, lane), "");
}

/* The linear part needs no vector arithmetic. */
static LLVMValueRef lane_position(pt_translator *t, pt_expr *position, int lane) {
  pt_builder *b = t->b;
  if (pt_lanes_of(t, position) == 1)
    return pt_translate(t, position);
  const pt_point *point = &t->scope->point;
  pt_linear form = pt_linear_form(position);
  LLVMValueRef sum = pt_i32(b, form.offset);
  for (int i = 0; i < form.count; i++) {
    pt_expr *atom = form.terms[i].atom;
    LLVMValueRef value = atom->op == PT_OP_VARIABLE && atom->slot == point->lane_slot
                             ? pt_build_affine(b, point->variables[atom->slot], 1, lane)
                             : lane_of(b, pt_translate(t, atom), lane);
    sum = pt_build_add(b, sum, pt_build_affine(b, value, form.terms[i].scale, 0));
  }
  return sum;
}

static int index_lanes(const pt_translator *t, pt_index index) {
  int lanes = 1;
  for (int dim = 0; dim < index.rank; dim++)
    lanes = (int)pt_max64(lanes, pt_lanes_of(t, index.at[dim]));
  return lanes;
}

/* False unless the lanes lie evenly apart. */
static bool lane_step(const pt_translator *t, const pt_buffer *buffer, pt_index index,
                      int64_t *step_bytes) {
  for (int dim = 0; dim < index.rank; dim++)
    if (index.at[dim]->variables >> PT_SLOT_SUM)
      return false;
  return pt_byte_step(buffer, index, t->scope->point.lane_slot, step_bytes);
}

static bool is_contiguous(const pt_translator *t, const pt_buffer *buffer, pt_index index) {
  int64_t step_bytes;
  return index_lanes(t, index) == 1 || (lane_step(t, buffer, index, &step_bytes) &&
                                        step_bytes == pt_type_bytes(buffer->tensor->type));
}

/* One lane's element: its address and, if it is packed, its first bit there. */
typedef struct {
  LLVMValueRef address, bit;
} element_place;

static element_place place_of(pt_translator *t, const pt_buffer *buffer, pt_index index, int lane) {
  pt_builder *b = t->b;
  LLVMValueRef at[PT_MAX_RANK];
  for (int dim = 0; dim < index.rank; dim++)
    at[dim] = lane_position(t, index.at[dim], lane);
  element_place where = {.address = pt_buffer_address(b, buffer, at)};
  if (buffer->tensor->packed_bits) {
    LLVMValueRef bit = pt_build_affine(b, at[index.rank - 1], buffer->tensor->packed_bits, 0);
    where.bit = LLVMBuildAnd(b->ir, bit, pt_i32(b, 7), "");
  }
  return where;
}

static int alignment_of(const pt_buffer *buffer) {
  return (int)pt_clamp64(buffer->layout.alignment, 1, pt_type_bytes(buffer->tensor->type));
}

/* False unless the lanes are such as the target's load_apart and store_apart may reach. */
static bool lie_apart(pt_translator *t, const pt_buffer *buffer, pt_index index,
                      pt_elements_apart *apart) {
  const pt_codegen_hooks *hooks = t->b->machine->target.codegen;
  *apart = (pt_elements_apart){.element_bytes = (int)pt_type_bytes(buffer->tensor->type),
                               .lanes = index_lanes(t, index)};
  if (!hooks || !hooks->load_apart || buffer->tensor->packed_bits || apart->lanes == 1 ||
      alignment_of(buffer) != apart->element_bytes ||
      !lane_step(t, buffer, index, &apart->step_bytes))
    return false;
  apart->address = place_of(t, buffer, index, 0).address;
  return true;
}

/* A bool is a byte in memory. */
static LLVMTypeRef stored_type(pt_builder *b, const pt_tensor *tensor, int lanes) {
  return pt_llvm_type(b, tensor->type == PT_BOOL ? PT_U8 : tensor->type, lanes);
}

static LLVMValueRef load_byte(pt_builder *b, LLVMValueRef address) {
  return LLVMBuildZExt(b->ir, pt_build_load(b, b->i8, address, 1), b->i32, "");
}

static LLVMValueRef load_packed(pt_builder *b, const pt_tensor *tensor, element_place where) {
  LLVMValueRef spare = pt_i32(b, 32 - tensor->packed_bits);
  LLVMValueRef on_top =
      LLVMBuildShl(b->ir, load_byte(b, where.address), pt_build_sub(b, spare, where.bit), "");
  LLVMValueRef value =
      LLVMBuildBinOp(b->ir, tensor->range.low < 0 ? LLVMAShr : LLVMLShr, on_top, spare, "");
  return LLVMBuildIntCast2(b->ir, value, stored_type(b, tensor, 1), true, "");
}

static LLVMValueRef load_whole_bytes(pt_builder *b, const pt_tensor *tensor, LLVMValueRef address,
                                     int lanes) {
  int bits = tensor->packed_bits;
  assert(lanes <= MOST_FIELDS && lanes * bits % 8 == 0);
  LLVMValueRef shifts[MOST_FIELDS];
  for (int lane = 0; lane < lanes; lane++)
    shifts[lane] = pt_i32(b, 32 - (lane + 1) * bits);
  LLVMValueRef all =
      pt_build_load(b, LLVMIntTypeInContext(b->llvm, (unsigned)(lanes * bits)), address, 1);
  LLVMValueRef on_top =
      LLVMBuildShl(b->ir, pt_splat(b, LLVMBuildZExt(b->ir, all, b->i32, ""), lanes),
                   LLVMConstVector(shifts, (unsigned)lanes), "");
  LLVMValueRef value = LLVMBuildBinOp(b->ir, tensor->range.low < 0 ? LLVMAShr : LLVMLShr, on_top,
                                      pt_splat(b, pt_i32(b, 32 - bits), lanes), "");
  return LLVMBuildTrunc(b->ir, value, stored_type(b, tensor, lanes), "");
}

static void store_packed(pt_builder *b, const pt_tensor *tensor, element_place where,
                         LLVMValueRef value) {
  LLVMValueRef mask = LLVMBuildShl(b->ir, pt_i32(b, (1 << tensor->packed_bits) - 1), where.bit, "");
  LLVMValueRef field =
      LLVMBuildShl(b->ir, LLVMBuildIntCast2(b->ir, value, b->i32, false, ""), where.bit, "");
  LLVMValueRef others =
      LLVMBuildAnd(b->ir, load_byte(b, where.address), LLVMBuildNot(b->ir, mask, ""), "");
  LLVMValueRef byte = LLVMBuildOr(b->ir, others, LLVMBuildAnd(b->ir, field, mask, ""), "");
  pt_build_store(b, LLVMBuildTrunc(b->ir, byte, b->i8, ""), where.address, 1);
}

/* As one operation, which some machines have; LLVM does the lanes one by one on the others. */
static LLVMValueRef gather(pt_translator *t, const pt_buffer *buffer, pt_index index, int lanes) {
  pt_builder *b = t->b;
  LLVMValueRef uniform[PT_MAX_RANK] = {0}, offsets = pt_splat(b, pt_i32(b, 0), lanes);
  for (int dim = 0; dim < index.rank; dim++) {
    LLVMValueRef at = pt_translate(t, index.at[dim]);
    LLVMValueRef stride = pt_splat(b, pt_i32(b, buffer->layout.strides[dim]), lanes);
    if (pt_lanes_of(t, index.at[dim]) == 1)
      uniform[dim] = at;
    else
      offsets = pt_build_add(b, offsets, LLVMBuildNSWMul(b->ir, at, stride, ""));
  }
  /* LLVM would move the offsets out of a loop and add the base's steps to the whole vector, a form
   * that LLVM 19 miscompiles for Helium. This intrinsic costs nothing, and hides the steps. */
  LLVMValueRef base = pt_buffer_address(b, buffer, uniform);
  base = pt_build_intrinsic(b, "llvm.strip.invariant.group", &b->ptr, 1, &base, 1);
  LLVMValueRef addresses = pt_build_offset(b, base, offsets);
  LLVMTypeRef types[] = {stored_type(b, buffer->tensor, lanes), LLVMTypeOf(addresses)};
  LLVMValueRef arguments[] = {addresses, pt_i32(b, alignment_of(buffer)),
                              LLVMConstAllOnes(pt_llvm_type(b, PT_BOOL, lanes)),
                              LLVMGetPoison(types[0])};
  if (LLVM_VERSION_MAJOR < 22)
    return pt_build_intrinsic(b, "llvm.masked.gather", types, 2, arguments, 4);
  /* The alignment has become an attribute of the addresses. */
  arguments[1] = addresses;
  LLVMValueRef call = pt_build_intrinsic(b, "llvm.masked.gather", types, 2, arguments + 1, 3);
  LLVMSetInstrParamAlignment(call, 1, (unsigned)alignment_of(buffer));
  return call;
}

/* By the target's own instruction, where only the last index has lanes; or NULL. */
static LLVMValueRef look_up(pt_translator *t, const pt_buffer *buffer, pt_index index) {
  const pt_codegen_hooks *hooks = t->b->machine->target.codegen;
  int last = index.rank - 1, element_bytes = pt_type_bytes(buffer->tensor->type);
  if (!hooks || !hooks->look_up || buffer->tensor->packed_bits ||
      buffer->layout.strides[last] != element_bytes || alignment_of(buffer) != element_bytes ||
      !pt_is_lookup(index, pt_lane_variables(t)))
    return NULL;
  LLVMValueRef at[PT_MAX_RANK] = {0};
  for (int dim = 0; dim < last; dim++) {
    if (pt_lanes_of(t, index.at[dim]) > 1)
      return NULL;
    at[dim] = pt_translate(t, index.at[dim]);
  }
  /* A constant goes into the address, so that neighbouring entries share their indices. Only
   * lanes as wide as an address can then hold negative ones. */
  int64_t offset = pt_linear_form(index.at[last]).offset;
  pt_expr *rest = pt_with(PT_OP_SUB, index.at[last], offset);
  const pt_expr *word = rest->op == PT_OP_CAST ? rest->operands[0] : rest;
  if (word->type == PT_I32 && pt_has_constant(word, PT_OP_ADD) && pt_never_wraps(word)) {
    offset += word->operands[1]->constant.i;
    rest = pt_cast(PT_INDEX, word->operands[0]);
  }
  bool has_wide_lanes = pt_lanes_of(t, rest) * 4 <= t->b->machine->target.vector_bytes;
  if (offset < 0 || (rest->range.low < 0 && !has_wide_lanes))
    rest = index.at[last];
  else
    at[last] = pt_i32(t->b, offset);
  return hooks->look_up(t->b, buffer->tensor, pt_buffer_address(t->b, buffer, at),
                        pt_translate(t, rest));
}

static LLVMValueRef load_stored(pt_translator *t, const pt_buffer *buffer, pt_index index) {
  pt_builder *b = t->b;
  const pt_tensor *tensor = buffer->tensor;
  int lanes = index_lanes(t, index);
  LLVMTypeRef type = stored_type(b, tensor, lanes);
  if (!tensor->packed_bits && is_contiguous(t, buffer, index))
    return pt_build_load(b, type, place_of(t, buffer, index, 0).address, alignment_of(buffer));
  if (t->fills_bytes && pt_lies_as_output(t->frame->kernel->node->output, tensor, index))
    return load_whole_bytes(b, tensor, place_of(t, buffer, index, 0).address, lanes);
  pt_elements_apart apart;
  LLVMValueRef found = NULL;
  if (lie_apart(t, buffer, index, &apart))
    found = b->machine->target.codegen->load_apart(b, apart);
  else if (lanes > 1)
    found = look_up(t, buffer, index);
  if (found)
    return LLVMBuildBitCast(b->ir, found, type, "");
  /* LLVM 19 miscompiles gathers on some machines: those whose offsets are a loop's counter, and
   * those of words, whose offsets it scales twice where in a loop they end in a constant. */
  if (!tensor->packed_bits && pt_is_lookup(index, pt_lane_variables(t)) &&
      pt_type_bytes(tensor->type) != 4)
    return gather(t, buffer, index, lanes);
  LLVMValueRef value = LLVMGetPoison(type);
  for (int lane = 0; lane < lanes; lane++) {
    element_place where = place_of(t, buffer, index, lane);
    LLVMValueRef element = tensor->packed_bits ? load_packed(b, tensor, where)
                                               : pt_build_load(b, stored_type(b, tensor, 1),
                                                               where.address, alignment_of(buffer));
    value =
        lanes > 1 ? LLVMBuildInsertElement(b->ir, value, element, pt_i32(b, lane), "") : element;
  }
  return value;
}

LLVMValueRef pt_translate_load(pt_translator *t, const pt_expr *load) {
  LLVMValueRef value = load_stored(t, pt_frame_buffer(t->frame, load->tensor), pt_load_index(load));
  return load->type == PT_BOOL ? LLVMBuildIsNotNull(t->b->ir, value, "") : value;
}

void pt_store_whole_bytes(pt_translator *t, const pt_tensor *tensor, pt_index index,
                          LLVMValueRef value) {
  pt_builder *b = t->b;
  int lanes = index_lanes(t, index), bits = tensor->packed_bits;
  assert(lanes <= MOST_FIELDS && lanes * bits % 8 == 0);
  LLVMValueRef shifts[MOST_FIELDS];
  for (int lane = 0; lane < lanes; lane++)
    shifts[lane] = pt_i32(b, lane * bits);
  LLVMTypeRef words = pt_llvm_type(b, PT_I32, lanes);
  LLVMValueRef fields =
      LLVMBuildAnd(b->ir, LLVMBuildZExtOrBitCast(b->ir, pt_splat(b, value, lanes), words, ""),
                   pt_splat(b, pt_i32(b, (1 << bits) - 1), lanes), "");
  fields = LLVMBuildShl(b->ir, fields, LLVMConstVector(shifts, (unsigned)lanes), "");
  LLVMValueRef all = pt_build_intrinsic(b, "llvm.vector.reduce.add", &words, 1, &fields, 1);
  LLVMTypeRef bytes = LLVMIntTypeInContext(b->llvm, (unsigned)(lanes * bits));
  pt_build_store(b, LLVMBuildTrunc(b->ir, all, bytes, ""),
                 place_of(t, pt_frame_buffer(t->frame, tensor), index, 0).address, 1);
}

void pt_translate_store(pt_translator *t, const pt_tensor *tensor, pt_index index,
                        LLVMValueRef value) {
  pt_builder *b = t->b;
  const pt_buffer *buffer = pt_frame_buffer(t->frame, tensor);
  int lanes = index_lanes(t, index);
  value = pt_splat(b, value, lanes);
  if (tensor->type == PT_BOOL)
    value = LLVMBuildZExt(b->ir, value, stored_type(b, tensor, lanes), "");
  if (!tensor->packed_bits && is_contiguous(t, buffer, index)) {
    pt_build_store(b, value, place_of(t, buffer, index, 0).address, alignment_of(buffer));
    return;
  }
  pt_elements_apart apart;
  if (lie_apart(t, buffer, index, &apart)) {
    LLVMTypeRef bits = LLVMIntTypeInContext(b->llvm, 8 * (unsigned)apart.element_bytes);
    LLVMValueRef integers =
        LLVMBuildBitCast(b->ir, value, LLVMVectorType(bits, (unsigned)lanes), "");
    if (b->machine->target.codegen->store_apart(b, apart, integers))
      return;
  }
  for (int lane = 0; lane < lanes; lane++) {
    element_place where = place_of(t, buffer, index, lane);
    if (tensor->packed_bits)
      store_packed(b, tensor, where, lane_of(b, value, lane));
    else
      pt_build_store(b, lane_of(b, value, lane), where.address, alignment_of(buffer));
  }
}
