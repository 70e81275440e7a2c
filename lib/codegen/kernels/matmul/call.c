/* What a block finds from its call: points, panels and addresses, and the store of its sums. */
#include "codegen/kernels/matmul/matmul.h"

#include "codegen/kernels/indexing.h"

pt_point pt_matmul_point(const pt_matmul_call *call, LLVMValueRef row, LLVMValueRef column) {
  const pt_matrix_product *product = &call->block->layer->product;
  pt_builder *b = call->frame->b;
  pt_point point = call->point;
  if (row && product->row_axis >= 0)
    point.variables[product->row_axis] = pt_build_add(b, point.variables[product->row_axis], row);
  if (column)
    point.variables[product->column_axis] =
        pt_build_add(b, point.variables[product->column_axis], column);
  return point;
}

pt_matmul_call pt_matmul_panel(const pt_matmul_call *call, LLVMValueRef index) {
  pt_builder *b = call->frame->b;
  pt_matmul_call one = *call;
  one.point = pt_matmul_point(call, NULL, pt_build_affine(b, index, call->block->columns, 0));
  one.panel_data = pt_build_step(b, call->panel_data, index, call->block->panel_bytes);
  one.panels = pt_i32(b, 1);
  return one;
}

LLVMValueRef pt_factor_address(const pt_matmul_call *call, const pt_expr *load) {
  pt_point point = call->point;
  point.variables[PT_SLOT_DEPTH] = pt_i32(call->frame->b, 0);
  return pt_load_address(call->frame, load, point);
}

void pt_store_matmul_sums(const pt_matmul_call *call, pt_expr *rule, pt_point point,
                          LLVMValueRef sums, int lanes) {
  const pt_tensor *output = call->frame->operands[0].tensor;
  point.lanes = lanes;
  point.lane_slot = call->block->layer->product.column_axis;
  point.variables[PT_SLOT_SUM] = sums;
  pt_emit_store(call->frame, output, pt_axes(output->graph, output->shape), &point,
                pt_emit_rule(call->frame, rule, &point));
}
