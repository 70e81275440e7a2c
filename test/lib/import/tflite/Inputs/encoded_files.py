"""A case that is compressed in TFLite Micro's older way, and files with damaged constants."""

from pathlib import Path

import flatbuffers
import numpy as np
from cases import INT8, Case
from tflite_encodings import (
    HUFFMAN,
    PALETTE,
    PRUNING,
    decode_inputs,
    packed_bits,
    palette_parts,
    sparse,
)
from tflite_model import Model, Tensor, constant, table, write_case


def compression_metadata(tensor, value_buffer, index_bits):
    """Lists one tensor of the first subgraph."""
    builder = flatbuffers.Builder()
    builder.StartObject(3)
    builder.PrependInt32Slot(0, tensor, 0)
    builder.PrependUint32Slot(1, value_buffer, 0)
    builder.PrependUint8Slot(2, index_bits, 0)
    child = builder.EndObject()
    for field in (0, 1):  # of the subgraph's tensors, and then of the root's subgraphs
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(child)
        vector = builder.EndVector()
        builder.StartObject(field + 1)
        builder.PrependUOffsetTRelativeSlot(field, vector, 0)
        child = builder.EndObject()
    builder.Finish(child)
    return builder.Output()


model = Case(INT8, 1)
x, weights = model.feed((1, 4, 3, 2)), model.weights((5, 3, 3, 2), INT8, 0)
inputs = [x, weights, model.bias(x, weights, 5)]
model.check("CONV_2D", inputs, model.tensor(reach=8), "Conv2D", stride_h=1, stride_w=1)
write_case("metadata", model)
root, (bits, tables, width) = model.tables(), palette_parts(weights)
index = root.subgraphs[0].operators[0].inputs[1]
root.buffers[root.subgraphs[0].tensors[index].buffer].data = packed_bits(bits)
for content in (tables.tobytes(), compression_metadata(index, len(root.buffers), width)):
    root.buffers.append(table("Buffer", data=np.frombuffer(content, np.uint8)))
root.metadata = [table("Metadata", name="COMPRESSION_METADATA", buffer=len(root.buffers) - 1)]
Path("metadata/model.tflite").write_bytes(model.pack(root))


def write(name, operator, inputs, shape=(6, 8)):
    model = Model()
    model.output(model.op(operator, inputs, Tensor(shape, INT8, name="w")))
    Path(f"{name}.tflite").write_bytes(model.pack())


three = np.int8([1, 2, 3])
write("bits", "TFLM_DECODE", decode_inputs(PALETTE, "01" * 32, three, 2, 3))
write("index", "TFLM_DECODE", decode_inputs(PALETTE, "11" * 48, three, 2, 3))
write("tables", "TFLM_DECODE", decode_inputs(PRUNING, "1" * 48, three))
write("circle", "TFLM_DECODE", decode_inputs(HUFFMAN, "0" * 64, np.uint16([0, 0])))
no_bits = np.uint16([0x8801, 0x8002])  # the symbol 1 has a code of one bit, and 2 of none
write("nothing", "TFLM_DECODE", decode_inputs(HUFFMAN, "01" * 32, no_bits))
write("padded", "TFLM_DECODE", decode_inputs(HUFFMAN, "1", no_bits), (20000, 20000))
write("method", "TFLM_DECODE", decode_inputs(127, "0", three))
write("header", "TFLM_DECODE", [constant([0] * 5, "uint8") for _ in range(2)])

for name in ("blocks", "coordinate", "huge", "order", "segment", "values"):
    w = sparse(constant(np.eye(6, 8), INT8, name="w"), [1], blocks={1: 2})
    _, columns, block = w.sparsity.dimMetadata
    match name:
        case "blocks":
            block.denseSize = 3
        case "coordinate":
            columns.arrayIndices.values[2] = 4
        case "huge":
            w.shape = (40000, 40000)
        case "order":
            w.sparsity.traversalOrder = [0, 1, 1]
        case "segment":
            columns.arraySegments.values[6] = 7
        case "values":
            w.data = w.data[:-1]
    write(name, "DENSIFY", [w])
