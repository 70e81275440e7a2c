"""Writes models that text cannot express: other ways to store weights, odd names, and damage."""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx_case import write_case
from onnx_text import parse

ROOT = Path(sys.argv[1])


def save(name, content):
    (ROOT / f"{name}.onnx").write_bytes(
        content if isinstance(content, bytes) else content.SerializeToString()
    )


def stored_forms():
    model = parse("""stored (float[2,3] x) => (float[2,3] y) {
        a = Cast<to = 1>(half)
        b = Cast<to = 1>(small)
        c = Cast<to = 1>(flags)
        y = Sum(x, a, b, c, flat, grid)
    }""")
    model.graph.initializer.extend(
        [
            helper.make_tensor("half", TensorProto.FLOAT16, [3], [0.5, -2, 1000]),
            helper.make_tensor("small", TensorProto.INT8, [3], [-128, 5, 127]),
            helper.make_tensor("flags", TensorProto.BOOL, [2, 1], [True, False]),
            helper.make_tensor("unused", TensorProto.STRING, [1], [b"text"]),
        ]
    )
    for name, indices in [("flat", [1, 5]), ("grid", [[0, 2], [1, 0]])]:
        values = numpy_helper.from_array(np.array([3, -7], np.float32), name)
        places = numpy_helper.from_array(np.array(indices))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
    write_case(ROOT / "stored", model)
    model.graph.sparse_initializer[0].indices.raw_data = np.array([1, 6]).tobytes()
    save("sparse_outside", model)


def odd_names():
    names = ["0", "a.b", "a_b", "größe */ #include"]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [3]) for name in names]
    nodes = [
        helper.make_node("Neg", [names[3]], [names[2]]),
        helper.make_node("Sub", names[:2], [names[3]]),
    ]
    graph = helper.make_graph(nodes, "", ports[1::-1], [ports[3], ports[0], ports[2]])
    write_case(
        ROOT / "names",
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]),
    )


def external_data():
    model = parse(
        "external (float[2,3] x, float[3,4] w, float[4] b) => (float[2,4] y) { y = Gemm(x, w, b) }"
    )
    folder = ROOT / "external"
    write_case(folder, model, ["w", "b"])
    whole = model.SerializeToString()
    save("truncated", whole[: len(whole) // 2])
    onnx.save(
        model, folder / "model.onnx", save_as_external_data=True, location="w.bin", size_threshold=0
    )
    shutil.copy(folder / "w.bin", ROOT / "outside.bin")
    (folder / "link.bin").symlink_to(ROOT / "outside.bin")
    (folder / "short.bin").write_bytes(b"12345")
    locations = {
        "up": "../outside.bin",
        "absolute": str(ROOT / "outside.bin"),
        "link": "link.bin",
        "short": "short.bin",
        "missing": "gone.bin",
    }
    for name, location in locations.items():
        model.graph.initializer[0].external_data[0].value = location
        save(f"external/{name}", model)


def hostile():
    model = parse("short (float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }")
    model.graph.initializer[0].dims[0] = 1 << 20
    save("short_data", model)

    text = "fan (float x) => (float y) { y = local.F0(x) }"
    for level in range(30):
        inner = f"local.F{level + 1}" if level < 29 else "Identity"
        text += f' <domain: "local"> F{level} (x) => (y) {{ a = {inner}(x) y = {inner}(a) }}'
    save("fan", parse(text))

    text = "deep (float x) => (float y) { y = local.F0(x) }"
    for level in range(40):
        text += f' <domain: "local"> F{level} (x) => (y) {{ y = local.F{level + 1}(x) }}'
    save("deep", parse(text))

    save("empty", b"")
    save("foreign", b"\xff" * 64)
    save("pointer", b"version https://git-lfs.github.com/spec/v1\n")


ROOT.mkdir(parents=True)
stored_forms()
odd_names()
external_data()
hostile()
