"""Writes the manual's page of operators from the importer's tables and a conformance run."""

import re
from collections import Counter, defaultdict
from fnmatch import fnmatch

import onnx

TABLE = re.compile(r"pt_onnx_operator (\w+)\[\] = \{(.*?)\};", re.DOTALL)
FAMILY = re.compile(r'PT_ONNX_FAMILY\(\s*\w+,\s*"([^"]*)",\s*((?:"[^"]*"\s*)+),\s*(\w+)\)')
OUTCOMES = ("passed", "refused", "disputed", "wrong", "crashed")

# Why an operator is not supported, and the patterns of those that it holds for.
REASONS = {
    "it draws random numbers": ("Bernoulli", "Multinomial", "Random*"),
    "it works on strings": ("CategoryMapper", "RegexFullMatch", "String*"),
    "it takes a map": ("CastMap", "DictVectorizer"),
    "the shape of its result depends on a picture's header": ("ImageDecoder",),
    "it is not implemented; its successor `RoiAlign` is": ("MaxRoiPool",),
}

INTRODUCTION = """\
# ONNX operators

<!-- Written by test/end-to-end/conformance/run.py from the tables in lib/import/onnx/. -->

Pantile reads opsets 1 to {opset}. [ONNX models](onnx-models.md) covers types, dynamic
dimensions, control flow and results whose size depends on the data.

## Conformance

The `onnx` package {version} has {total} node and simple-model tests.
In {eligible} of them every input and output is a numeric tensor of a supported type.
Those are the eligible tests. They run through `pantile.backend`, with the suite's own
tolerances. An input that decides a shape is compiled in as a constant.

```sh
build/venv/bin/python test/end-to-end/conformance/run.py --target host gap8 cortex-m4
```

| Target | Tests run | Passed | Refused by name | Disputed | Wrong | Crashed |
|---|---|---|---|---|---|---|
"""


def read_tables(root):
    """The operators under each heading, and the domain that each is listed with."""
    families = defaultdict(set)
    for path in sorted((root / "lib/import/onnx").rglob("*.c")):
        text = path.read_text()
        tables = {name: re.findall(r'\{\s*"(\w+)",', rows) for name, rows in TABLE.findall(text)}
        for title, domains, table in FAMILY.findall(text):
            listed = "".join(re.findall(r'"([^"]*)"', domains)).split()
            domain = "" if "ai.onnx" in listed else listed[0]
            families[title] |= {(name, domain) for name in tables[table]}
    return families


def operator_of(case):
    nodes = case.model.graph.node
    return (nodes[0].op_type, nodes[0].domain) if len(nodes) == 1 else None


def bullet_list(reasons, results, outcome):
    return "".join(f"- `{name}`: {why}\n" for name, why in reasons if results.get(name) == outcome)


def summary(cases, runs):
    results = next(iter(runs.values()))
    text = INTRODUCTION.format(
        opset=onnx.defs.onnx_opset_version(),
        version=onnx.__version__,
        total=len(cases),
        eligible=len(results),
    )
    for target, outcomes in runs.items():
        counts = Counter(outcomes.values())
        text += (
            f"| `{target}` | {len(outcomes)} | {' | '.join(str(counts[k]) for k in OUTCOMES)} |\n"
        )
    passed = list(results.values()).count("passed")
    return text + (
        f"\nOn `{next(iter(runs))}` that is {passed / len(results):.1%} of the eligible tests, and"
        f" {passed / len(cases):.1%} of all.\n"
    )


def refusal_table(refusals, results):
    refused = [name for name, outcome in results.items() if outcome == "refused"]
    patterns = defaultdict(list)
    for pattern, _, reason in refusals:
        patterns[reason].append(pattern)
    text = "\n| Refused tests | Count | Reason |\n|---|--:|---|\n"
    for reason, own in patterns.items():
        count = sum(any(fnmatch(name, pattern) for pattern in own) for name in refused)
        text += f"| {', '.join(f'`{pattern}`' for pattern in own)} | {count} | {reason} |\n"
    return text


def reason_for(name):
    for reason, patterns in REASONS.items():
        if any(fnmatch(name, pattern) for pattern in patterns):
            return reason
    return "it is not implemented"


def unsupported_table(supported):
    missing = defaultdict(set)
    for schema in onnx.defs.get_all_schemas():
        if (schema.name, schema.domain) not in supported:
            prefix = f"{schema.domain}." if schema.domain else ""
            missing[reason_for(schema.name)].add(f"`{prefix}{schema.name}`")
    text = "\n| Reason | Operators |\n|---|---|\n"
    for reason, names in sorted(missing.items()):
        text += f"| {reason} | {', '.join(sorted(names))} |\n"
    return text


def write_manual(path, root, cases, runs, disputes, refusals):
    results = next(iter(runs.values()))
    text = summary(cases, runs)
    text += "\nA disputed test is one that ONNX Runtime fails too,"
    text += " and where Pantile agrees with ONNX Runtime:\n\n"
    text += bullet_list(disputes.items(), results, "disputed")
    text += refusal_table(refusals, results)

    outcomes = defaultdict(list)
    for case in cases:
        if case.name in results:
            outcomes[operator_of(case)].append(results[case.name])
    families = read_tables(root)
    text += "\n## Supported\n\n"
    text += "The figures say how many of an operator's eligible single-node tests pass.\n\n"
    text += "| Family | Operators |\n|---|---|\n"
    for title, operators in sorted(families.items(), key=lambda family: family[0].lower()):
        cells = []
        for name, domain in sorted(operators, key=lambda operator: operator[::-1]):
            own = outcomes[name, domain]
            score = f" {own.count('passed')}/{len(own)}" if own else ""
            cells.append(f"`{domain + '.' if domain else ''}{name}`{score}")
        text += f"| {title} | {', '.join(cells)} |\n"

    text += "\n## Not supported\n" + unsupported_table(set().union(*families.values()))
    path.write_text(text + "\n`Dropout` is refused in training mode, unless its ratio is 0.\n")
