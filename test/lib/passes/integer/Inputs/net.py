"""Builds small quantized models, and writes them as test cases with a reference's outputs."""

import json
import sys
import zlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
UINT4 = helper.tensor_dtype_to_np_dtype(TensorProto.UINT4)
LIMITS = {INT4: (-8, 7), UINT4: (0, 15)}


def limits(dtype):
    return LIMITS.get(np.dtype(dtype)) or (np.iinfo(dtype).min, np.iinfo(dtype).max)


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def write_case(folder, model, feeds, outputs, atol, rtol=0):
    data = Path(folder) / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    names = [output.name for output in model.graph.output]
    for kind, arrays in ("input", feeds.items()), ("output", zip(names, outputs, strict=True)):
        for index, (name, array) in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array, name), data / f"{kind}_{index}.pb")
    onnx.save(model, data.parent / "model.onnx")
    tolerances = {"expect": "match", "rtol": rtol, "atol": [atol] * len(outputs)}
    (data.parent / "case.json").write_text(json.dumps(tolerances))


class Net:
    def __init__(self, name):
        self.name = name
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.nodes, self.constants, self.feeds = [], [], {}

    def integers(self, shape, dtype=np.int8):
        low, high = limits(dtype)
        return self.rng.integers(low, high + 1, shape).astype(dtype)

    def reals(self, shape, low=-1.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def input(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(array)
        return name

    def tensor(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, kind, *inputs, domain="", outputs=1, **attributes):
        name = f"{kind.lower()}{len(self.nodes)}"
        names = [name] + [f"{name}_{i}" for i in range(1, outputs)]
        inputs = [self.tensor(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, inputs, names, name, domain=domain, **attributes))
        return name if outputs == 1 else names

    def quantize(self, x, scale, zero=0, dtype=np.int8, **attributes):
        return self.op("QuantizeLinear", x, scale, np.asarray(zero).astype(dtype), **attributes)

    def dequantize(self, x, scale, zero=0, dtype=np.int8, **attributes):
        return self.op("DequantizeLinear", x, scale, np.asarray(zero).astype(dtype), **attributes)

    def requantize(self, x, scale, zero=0, dtype=np.int8):
        return self.dequantize(self.quantize(x, scale, zero, dtype), scale, zero, dtype)

    def activation(self, shape, scale=0.043, zero=-7, dtype=np.int8):
        return self.dequantize(self.input(self.integers(shape, dtype)), scale, zero, dtype)

    def weights(self, shape, axis=0, dtype=np.int8, zero=0):
        scales = self.reals(shape[axis], 0.1, 0.4) / limits(dtype)[1]
        zeros = np.full(shape[axis], zero)
        return self.dequantize(self.integers(shape, dtype), scales, zeros, dtype, axis=axis)

    def batch_norm(self, x, channels):
        gains = self.reals(channels, 0.5, 1.5) * np.resize(np.float32([1, 1, -1]), channels)
        others = self.reals(channels), self.reals(channels), self.reals(channels, 0.5, 2)
        return self.op("BatchNormalization", x, gains, *others)

    def model(self, outputs, results=None, opset=21):
        def describe(name, array):
            code = helper.np_dtype_to_tensor_dtype(array.dtype)
            return helper.make_tensor_value_info(name, code, array.shape)

        inputs = [describe(*feed) for feed in self.feeds.items()]
        described = [onnx.ValueInfoProto(name=name) for name in outputs]
        if results is not None:
            described = [describe(*pair) for pair in zip(outputs, results, strict=True)]
        graph = helper.make_graph(self.nodes, self.name, inputs, described, self.constants)
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [helper.make_opsetid("", opset)] + [helper.make_opsetid(d, 1) for d in domains]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def write(self, *outputs, atol=0, rtol=0, reference=run_onnxruntime, opset=21):
        """Writes the case into the folder that the command line names."""
        results = reference(self.model(outputs, opset=opset), self.feeds)
        assert all(np.unique(r).size > 1 for r in results if r.ndim), f"{self.name} is constant"
        model = self.model(outputs, results, opset)
        write_case(Path(sys.argv[1]) / self.name, model, self.feeds, results, atol, rtol)


def cases(namespace):
    """Calls each of a script's functions whose name starts with case_, with a Net of that name."""
    for name, build in list(namespace.items()):
        if name.startswith("case_"):
            build(Net(name.removeprefix("case_")))
