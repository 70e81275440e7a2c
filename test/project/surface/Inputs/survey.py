"""survey.py ROOT BUILD: prints the public names of a build, as lines of `topic: words`."""

import inspect
import json
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

root, build = map(Path, sys.argv[1:])
digits = root / "docs/examples/digits"
model, picture = digits / "model.onnx", digits / "picture.npy"


def output_of(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True).stdout


def pantile(*words):
    return output_of(build / "bin/pantile", *words)


def show(topic, words):
    text = " ".join(sorted(set(words)))
    for line in textwrap.wrap(text, 98 - len(topic), break_on_hyphens=False):
        print(f"{topic}: {line}")


def listed_flags(text):
    return dict(re.findall(r"^  (-\S+) ?(\S*)", text, re.M))


def is_known(command, flag):
    return "unknown option" not in pantile(command, flag, "--json")


def flags_of(command):
    """Its help leaves out those of the compiler's options that it knows and has no use for."""
    flags = listed_flags(pantile(command, "--help"))
    if "--shape" in flags:
        options = listed_flags(pantile("compile", "--help").partition("\nMachine:")[2])
        flags |= {f: v for f, v in options.items() if f not in flags and is_known(command, f)}
    for flag, value in flags.items():
        yield flag
        yield from (f"{flag}={word}" for word in value.split("|") if "|" in value)


def key_paths(value, path=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from key_paths(item, f"{path}.{key}")
    elif isinstance(value, list) and value:
        for item in value:
            yield from key_paths(item, f"{path}[]")
    else:
        yield path[1:]


def show_keys(command, *words):
    show(f"json {command}", key_paths(json.loads(pantile(command, *words, "--json"))))


def show_symbols(topic, *words):
    names = output_of("llvm-nm", "--defined-only", "--extern-only", "-j", *words).split()
    show(topic, (re.sub(r"_[0-9a-f]{8}$", "_HASH", name) for name in names if name[0] != "_"))


def show_model(*options):
    show_keys("compile", model, "-O0", "--name=net", "-o", "net.o", *options)
    show_symbols("object", "net.o")
    show("header", re.findall(r"^#define ((?:NET|net)_\w+)", Path("net.h").read_text(), re.M))


def show_python():
    sys.path.insert(0, str(root / "tools/python"))
    sys.dont_write_bytecode = True
    import pantile as package

    show("python", package.__all__)
    for name in ["compile", "run", "verify", "quantize"]:
        parameters = enumerate(inspect.signature(getattr(package, name)).parameters.values())
        places = (p.name if p.kind == p.KEYWORD_ONLY else f"{k}={p.name}" for k, p in parameters)
        show(f"python {name}", places)


for command in re.findall(r"^  ([a-z]+)", pantile("--help"), re.M):
    show(f"flags {command}", flags_of(command))
show("targets", (target["name"] for target in json.loads(pantile("targets", "--json"))["targets"]))
show_symbols("libpantile", "--dynamic", build / "lib/libpantile.so.0")
show_model("--self-test", "--input-type=int8", "--target=gap8")
show_model("--io=external")
show_python()

Path("case").mkdir()
shutil.copy(model, "case")
show_keys("run", model, "-O0", "--input", picture, "--output-dir", "case/test_data_set_0")
shutil.copy(picture, "case/test_data_set_0/input_0.npy")
show_keys("test", "case", "-O0", "--target=gap8")
show_keys("verify", model, "-O0", "--reference", digits / "float.onnx", "--min-sqnr=99")
show_keys("profile", model, "-O0", "--target=gap8")
show_keys("eval", model, "-O0", "--input", picture, "--reference", digits / "float.onnx")
show_keys("inspect", model)
show_keys("inspect", picture)
show_keys("quantize", digits / "float.onnx", "--calibration", picture, "--ranges=mse", "-o", "q")
show_keys("targets")
