"""QDQ graphs, rewritten with the QLinear operators that ONNX Runtime's quantizer also writes."""

import numpy as np
from onnx import helper, numpy_helper
from onnx_graphs import OnnxDrawing

STANDARD = {"Conv", "MatMul"}
MICROSOFT = {"Add", "Mul", "Sigmoid", "LeakyRelu", "GlobalAveragePool", "Concat", "Gemm"}
ON_INTEGERS = {"Reshape", "Transpose", "Slice", "Gather", "Flatten", "MaxPool", "Tile"}


class QOperatorDrawing(OnnxDrawing):
    def __init__(self, seed, is_quantized):
        super().__init__(seed, is_quantized)
        self.type = self.pick("int8", "uint8")

    def stored(self, data, scale, kind, axis):
        """On x86 without VNNI, the reference saturates sums of uint8 times int8."""
        return super().stored(data, scale, kind if kind == "int32" else self.type, axis)

    def layer(self, kind, *operands, **attributes):
        return self.op(kind, *operands, **attributes)

    def rewritten(self, quantizer, makers, constants):
        """One node for DequantizeLinear, an operator and the quantizer, if there is one."""
        node = makers.get(quantizer.input[0])
        if quantizer.op_type != "QuantizeLinear" or not node:
            return quantizer
        kind, grid = node.op_type, quantizer.input[1:]
        sources = [makers.get(name) for name in node.input]
        stored = [list(x.input) if x and x.op_type == "DequantizeLinear" else [] for x in sources]
        if kind in ON_INTEGERS and stored[0]:
            pairs = zip(stored[0][1:], grid, strict=True)
            if not all(np.array_equal(constants[a], constants[b]) for a, b in pairs):
                return quantizer
            inputs = [stored[0][0], *node.input[1:]]
        elif kind not in STANDARD | MICROSOFT or not all(stored):
            return quantizer
        elif kind in ("Conv", "Gemm"):
            bias = [operand[0] for operand in stored[2:]]
            rest = [*grid, *bias] if kind == "Conv" else [*(bias or [""]), *grid]
            inputs = [*stored[0], *stored[1], *rest]
        elif kind != "MatMul" and any(constants[x[1]].ndim for x in stored):
            return quantizer
        elif kind == "Add" and any(constants[x[2]].dtype == np.int32 for x in stored):
            return quantizer
        else:
            operands = [name for operand in stored for name in operand]
            inputs = [*grid, *operands] if kind == "Concat" else [*operands, *grid]
        name = kind if kind in ON_INTEGERS else "QGemm" if kind == "Gemm" else "QLinear" + kind
        domain = "com.microsoft" if kind in MICROSOFT else ""
        result = helper.make_node(name, inputs, quantizer.output, domain=domain)
        result.attribute.extend(node.attribute)
        if kind == "LeakyRelu":
            result.attribute.append(helper.make_attribute("alpha", 0.01))
        return result

    def write(self, folder, outputs):
        makers = {node.output[0]: node for node in self.nodes}
        constants = {x.name: numpy_helper.to_array(x) for x in self.constants}
        needed, nodes = {y.handle for y in outputs}, []
        for node in self.nodes[::-1]:
            if node.output[0] in needed:
                nodes.insert(0, self.rewritten(node, makers, constants))
                needed.update(nodes[0].input)
        self.nodes = nodes
        self.constants = [x for x in self.constants if x.name in needed]
        super().write(folder, outputs)
