"""Random decision trees and support vector machines, as the attributes of ONNX's operators."""

from collections import defaultdict
from itertools import count

import numpy as np
from onnx import numpy_helper

MODES = ["BRANCH_" + test for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]


def random_forest(
    random, features, targets, thresholds, voter="target", modes=MODES, trees=5, depth=4
):
    """Thresholds are drawn from `thresholds`. A leaf votes for up to `targets` targets."""
    lists = defaultdict(list)

    def append(prefix, **entries):
        for name, entry in entries.items():
            lists[f"{prefix}_{name}"].append(entry)

    def grow(tree, numbers, depth):
        """Returns the node's number. ONNX Runtime refuses one above the count of nodes."""
        number, row = next(numbers), len(lists["nodes_modes"])
        is_leaf = depth == 0 or random.random() < 0.2
        append(
            "nodes",
            treeids=tree,
            nodeids=number,
            modes="LEAF" if is_leaf else str(random.choice(modes)),
            featureids=int(random.integers(features)),
            values=float(random.choice(thresholds)),
            missing_value_tracks_true=int(random.integers(2)),
            truenodeids=0,
            falsenodeids=0,
        )
        if not is_leaf:
            for children in "nodes_truenodeids", "nodes_falsenodeids":
                lists[children][row] = grow(tree, numbers, depth - 1)
            return number
        for target in random.permutation(targets)[: random.integers(1, targets, endpoint=True)]:
            append(voter, treeids=tree, nodeids=number, ids=int(target), weights=random.normal())
        return number

    for tree in range(trees):
        grow(tree, count(), depth)
    return dict(lists)


def numbered_forest(random, features, targets, thresholds, trees=5, depth=4):
    """The form of TreeEnsemble, in which splits and leaves are numbered apart."""
    splits, leaves = [], []

    def grow(levels):
        """Returns the node's number, and whether it is a leaf. A root never is."""
        if levels == 0 or (levels < depth and random.random() < 0.2):
            leaves.append({"targetids": int(random.integers(targets)), "weights": random.normal()})
            return len(leaves) - 1, 1
        number = len(splits)
        split = {"featureids": int(random.integers(features)), "splits": random.choice(thresholds)}
        split["modes"] = random.integers(len(MODES))
        splits.append(split)
        for side in "true", "false":
            split[f"{side}nodeids"], split[f"{side}leafs"] = grow(levels - 1)
        return number, 0

    lists = {"tree_roots": [grow(depth)[0] for _ in range(trees)]}
    for prefix, rows in ("nodes", splits), ("leaf", leaves):
        lists |= {f"{prefix}_{name}": [row[name] for row in rows] for name in rows[0]}
    for name, type in {"nodes_modes": "u1", "nodes_splits": "f4", "leaf_weights": "f4"}.items():
        lists[name] = numpy_helper.from_array(np.array(lists[name], type))
    return lists


def random_machine(random, features, kernel, vectors, classes=2):
    """A regressor has the lists of two classes."""
    return {
        "kernel_type": kernel,
        "kernel_params": [0.7 / features, 0.25, 3.0],
        "support_vectors": random.normal(size=vectors * features).tolist(),
        "coefficients": random.normal(size=vectors * (classes - 1)).tolist(),
        "rho": (random.normal(size=classes * (classes - 1) // 2) / 4).tolist(),
    }
