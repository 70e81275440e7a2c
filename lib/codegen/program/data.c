/* The object's read-only data: weights, and the tables of <pantile/model.h>. */
#include "codegen/program/emitter.h"

#include "codegen/arrays.h"

#include <pantile/model.h>

#include <llvm-c/Target.h>
#include <math.h>
#include <string.h>

static_assert(PT_LAYOUT_UNKNOWN == PANTILE_LAYOUT_UNKNOWN &&
                  PT_LAYOUT_CHANNELS_FIRST == PANTILE_LAYOUT_CHANNELS_FIRST &&
                  PT_LAYOUT_CHANNELS_LAST == PANTILE_LAYOUT_CHANNELS_LAST,
              "layouts go into the tables as they are");

LLVMValueRef pt_emit_constant(pt_emitter *e, const char *name, LLVMValueRef value) {
  const char *symbol = pt_format(e->b->ctx, "%s.%s", e->options->name, name);
  LLVMValueRef global = LLVMAddGlobal(e->b->module, LLVMTypeOf(value), symbol);
  LLVMSetInitializer(global, value);
  LLVMSetGlobalConstant(global, true);
  LLVMSetLinkage(global, LLVMInternalLinkage);
  return global;
}

static LLVMValueRef record(pt_emitter *e, LLVMValueRef *fields, int count) {
  return LLVMConstStructInContext(e->b->llvm, fields, (unsigned)count, false);
}

LLVMValueRef pt_emit_record(pt_emitter *e, const char *name, LLVMValueRef *fields, int count) {
  return pt_emit_constant(e, name, record(e, fields, count));
}

LLVMValueRef pt_emit_bytes(pt_emitter *e, const char *name, pt_bytes bytes, int64_t padded_bytes) {
  pt_builder *b = e->b;
  const char *symbol = pt_format(b->ctx, "%s.%s", e->options->name, name);
  LLVMValueRef global = pt_add_byte_array(b, symbol, bytes, padded_bytes);
  LLVMSetAlignment(global, PT_ALIGNMENT);
  return global;
}

LLVMValueRef pt_constant_address(pt_emitter *e, const pt_storage *storage) {
  LLVMValueRef *global = &e->constants[storage->id];
  if (!*global) {
    const char *name = pt_format(e->b->ctx, "constant%d", storage->id);
    *global = pt_emit_bytes(e, name, storage->data, storage->bytes);
    if (e->options->constant_section)
      LLVMSetSection(*global, e->options->constant_section);
  }
  return *global;
}

int pt_public_type(pt_type type) {
  static const int numbers[] = {
      [PT_BOOL] = PANTILE_BOOL,     [PT_I4] = PANTILE_INT4,     [PT_U4] = PANTILE_UINT4,
      [PT_I8] = PANTILE_INT8,       [PT_U8] = PANTILE_UINT8,    [PT_I16] = PANTILE_INT16,
      [PT_U16] = PANTILE_UINT16,    [PT_I32] = PANTILE_INT32,   [PT_U32] = PANTILE_UINT32,
      [PT_I64] = PANTILE_INT64,     [PT_U64] = PANTILE_UINT64,  [PT_F16] = PANTILE_FLOAT16,
      [PT_BF16] = PANTILE_BFLOAT16, [PT_F32] = PANTILE_FLOAT32, [PT_F64] = PANTILE_FLOAT64};
  assert(type < PT_INDEX);
  return numbers[type];
}

float pt_terminal_scale(const pt_terminal *terminal) {
  float scale = terminal->quantization.count == 1 ? (float)terminal->quantization.scales[0] : 0;
  return isfinite(scale) ? scale : 0;
}

int32_t pt_terminal_zero(const pt_terminal *terminal) {
  return terminal->quantization.count == 1 ? (int32_t)terminal->quantization.zeros[0] : 0;
}

static LLVMValueRef text(pt_emitter *e, const char *string) {
  return pt_emit_constant(e, "text",
                          LLVMConstStringInContext2(e->b->llvm, string, strlen(string), false));
}

static LLVMValueRef array(pt_emitter *e, const char *name, LLVMValueRef *items, int count) {
  if (count <= 0)
    return LLVMConstNull(e->b->ptr);
  return pt_emit_constant(e, name, LLVMConstArray2(LLVMTypeOf(items[0]), items, (uint64_t)count));
}

/* A public structure, whose first field is its own size. */
static LLVMValueRef sized_record(pt_emitter *e, const char *name, LLVMValueRef *fields, int count) {
  LLVMTypeRef type = LLVMTypeOf(record(e, fields, count));
  fields[0] = pt_i32(e->b, (int64_t)LLVMABISizeOfType(LLVMGetModuleDataLayout(e->b->module), type));
  return pt_emit_record(e, name, fields, count);
}

static LLVMValueRef tensor_table(pt_emitter *e, const pt_terminal *terminal,
                                 const pt_place *place) {
  pt_builder *b = e->b;
  const pt_tensor *tensor = terminal->tensor;
  LLVMValueRef dims[PT_MAX_RANK];
  for (int i = 0; i < tensor->shape.rank; i++)
    dims[i] = pt_i32(b, tensor->shape.dims[i]);
  LLVMValueRef name = text(e, terminal->name), shape = array(e, "shape", dims, tensor->shape.rank);
  int64_t offset = e->plan->options.external_io ? 0 : place->storage->offset + place->offset;
  return sized_record(e, "tensor",
                      PT_VALUES(pt_i32(b, 0), name, pt_i32(b, pt_public_type(tensor->type)),
                                pt_i32(b, terminal->layout), pt_i32(b, tensor->shape.rank), shape,
                                pt_i32(b, pt_tensor_bytes(tensor)), pt_i32(b, offset),
                                LLVMConstReal(b->f32, pt_terminal_scale(terminal)),
                                pt_i32(b, pt_terminal_zero(terminal)),
                                pt_i32(b, pt_terminal_row_bytes(terminal)),
                                pt_i32(b, pt_is_external(place->storage))));
}

static LLVMValueRef tensor_tables(pt_emitter *e, const char *name,
                                  const pt_terminal_list *terminals, const pt_place *places) {
  LLVMValueRef *tables = PT_NEW_ARRAY(e->b->ctx, LLVMValueRef, terminals->count);
  for (int i = 0; i < terminals->count; i++)
    tables[i] = tensor_table(e, &terminals->items[i], &places[i]);
  return array(e, name, tables, terminals->count);
}

LLVMValueRef pt_emit_model_table(pt_emitter *e, LLVMValueRef run, LLVMValueRef reset) {
  pt_builder *b = e->b;
  const pt_plan *plan = e->plan;
  const pt_graph *graph = plan->graph;
  LLVMValueRef name = text(e, e->options->name);
  LLVMValueRef inputs = tensor_tables(e, "inputs", &graph->inputs, plan->inputs);
  LLVMValueRef outputs = tensor_tables(e, "outputs", &graph->outputs, plan->outputs);
  return sized_record(
      e, "model",
      PT_VALUES(pt_i32(b, 0), name, pt_i32(b, plan->arena_bytes), pt_i32(b, plan->l1_bytes),
                pt_i32(b, plan->state_bytes), pt_i32(b, graph->inputs.count),
                pt_i32(b, graph->outputs.count), inputs, outputs, run, reset,
                pt_i32(b, plan->l3_ram_bytes), pt_i32(b, plan->l3_flash_bytes),
                pt_i32(b, plan->options.external_io), pt_i32(b, plan->layers.count)));
}
