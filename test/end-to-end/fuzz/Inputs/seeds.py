"""seeds.py FOLDER GRAPH_COUNT: small files for each fuzzer to start from, in FOLDER/READER."""

import sys
import warnings
from copy import copy
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

TESTS = Path(__file__).resolve().parents[3]
sys.path[:0] = [str(TESTS / "end-to-end/generated/Inputs"), str(TESTS / "Inputs")]

from estimator_seeds import write_estimators  # noqa: E402
from tflite_model import Model  # noqa: E402
from writing import write_graph  # noqa: E402

MOST_BYTES = 16384
READERS = ("onnx", "tflite", "npy", "elf")


def single_operators(content):
    """A model for each operator of a TFLite file, whose operands become inputs and outputs."""
    root = schema.ModelT.InitFromPackedBuf(content, 0)
    graph = root.subgraphs[0]
    for operator in graph.operators:
        part, alone, step = copy(root), copy(graph), copy(operator)
        sides = [step.inputs, step.outputs, step.intermediates]
        sides = [[] if side is None else list(side) for side in sides]
        used = sorted({index for side in sides for index in side if index >= 0})
        alone.tensors = [copy(graph.tensors[index]) for index in used]
        part.buffers = [root.buffers[0]] + [root.buffers[t.buffer] for t in alone.tensors]
        for position, tensor in enumerate(alone.tensors):
            tensor.buffer = position + 1
        step.inputs, step.outputs, step.intermediates = [
            [used.index(index) if index >= 0 else index for index in side] for side in sides
        ]
        fed = [i for i in step.inputs if i >= 0 and part.buffers[i + 1].data is None]
        alone.inputs = [i for i in dict.fromkeys(fed) if not alone.tensors[i].isVariable]
        alone.outputs, alone.operators = step.outputs, [step]
        part.operatorCodes, step.opcodeIndex = [root.operatorCodes[step.opcodeIndex]], 0
        part.subgraphs = [alone]
        yield Model().pack(part)


def collect(source, folder):
    for reader in READERS:
        (folder / reader).mkdir(parents=True, exist_ok=True)
        for path in filter(Path.is_file, source.rglob(f"*.{reader}")):
            contents = [path.read_bytes()]
            if path.match("import/tflite/Output/*/*/model.tflite"):
                contents += single_operators(contents[0])
            name = "-".join(path.relative_to(source).parts)[-100:]
            for number, content in enumerate(contents):
                if len(content) <= MOST_BYTES:
                    (folder / reader / f"{number}-{name}").write_bytes(content)


def write_arrays(folder):
    for code in ("<f4", ">f8", "<f2", "|i1", ">u2", "<i8", "|b1"):
        for order in "CF":
            data = np.arange(30).reshape(2, 3, 5).astype(code, order)
            np.save(folder / f"{code[1:]}{order}.npy", data)


def write_onnx_operators(folder):
    """The operator tests that the onnx package generates. Small inputs become constants, since
    shapes and axes must be."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in cases:
        graph = case.model.graph
        for port, data in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(data, np.ndarray | np.generic) and data.size <= 16:
                graph.initializer.append(numpy_helper.from_array(np.asarray(data), port.name))
        if case.model.ByteSize() <= MOST_BYTES:
            (folder / f"{case.name}.onnx").write_bytes(case.model.SerializeToString())


def write_seeds(folder, graph_count):
    drafts = folder / "drafts"
    for seed in range(graph_count):
        write_graph(drafts / str(seed), seed, 1 + seed % 4, set())
    write_arrays(drafts)
    write_estimators(drafts)
    collect(drafts, folder)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]), int(sys.argv[2]))
