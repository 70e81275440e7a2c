#include "quantize/export/export.h"

#include "interpret/interpret.h"

int pt_graph_axis(bool channels_first, int i) {
  return channels_first ? (int[]){0, 3, 1, 2}[i] : i;
}

pt_exported pt_exported_of(pt_exporter *x, pt_tensor *tensor) {
  const pt_exported *known = pt_map_get(&x->tensors, tensor);
  if (known)
    return *known;
  return (pt_exported){
      .name = pt_write_constant(&x->writer, tensor->type, tensor->shape, pt_data(tensor)),
      .shape = tensor->shape};
}

pt_exported pt_export_reshape(pt_exporter *x, pt_exported value, pt_shape shape) {
  if (!pt_shape_equal(value.shape, shape))
    value.name =
        PT_WRITE(&x->writer, .op = "Reshape",
                 .inputs = {value.name, pt_write_integers(&x->writer, shape.rank, shape.dims)});
  value.shape = shape;
  return value;
}

pt_exported pt_export_transpose(pt_exporter *x, pt_exported value, const int64_t *order) {
  pt_shape shape = value.shape;
  int64_t last = -1;
  bool moves = false;
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = value.shape.dims[order[i]];
    moves |= shape.dims[i] > 1 && order[i] < last;
    last = shape.dims[i] > 1 ? order[i] : last;
  }
  if (!moves)
    return pt_export_reshape(x, value, shape);
  value.name = PT_WRITE(&x->writer, .op = "Transpose", .inputs = {value.name},
                        .attributes = {PT_INTEGERS("perm", shape.rank, order)});
  value.shape = shape;
  return value;
}

pt_exported pt_export_layout(pt_exporter *x, pt_exported value, bool channels_first) {
  if (value.channels_first != channels_first)
    value = pt_export_transpose(x, value,
                                channels_first ? (int64_t[]){0, 3, 1, 2} : (int64_t[]){0, 2, 3, 1});
  value.channels_first = channels_first;
  return value;
}

const char *pt_export_real(pt_exporter *x, pt_exported value) {
  if (value.encoding.bits == 0)
    return value.name;
  return PT_WRITE(&x->writer, .op = "DequantizeLinear",
                  .inputs = {value.name, value.scale, value.zero});
}
