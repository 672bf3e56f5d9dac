"""TreeSHAP against the shap package and XGBoost's `pred_contribs`, all three on the same trees."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import race
from benchmarks.boosting import synthetic
from whyfit import learners
from whyfit.core import threads

CASES = {  # the estimator, its parameters, its classes, and the most rows to explain
    "100 trees of depth 3": ("BoostingClassifier", {"max_depth": 3}, 2, 20_000),
    "100 trees of 31 leaves": ("BoostingClassifier", {}, 2, 10_000),
    "20 trees of 255 leaves": ("BoostingRegressor", {"n_estimators": 20, "max_leaf_nodes": 255}, 0, 10_000),
    "5 classes, 100 trees of 31 leaves": ("BoostingClassifier", {"n_estimators": 20}, 5, 10_000),
    "forest, 10 full trees": ("RandomForestRegressor", {"n_estimators": 10}, 0, 0),
    "forest, 5 classes, 10 full trees": ("RandomForestClassifier", {"n_estimators": 10}, 5, 0),
}


def as_shap_model(model: Any) -> dict[str, Any]:
    """The trees as the shap package takes them. A booster's are on its bins, and must have no categories."""
    if hasattr(model, "booster_"):
        return {"trees": list(_booster_trees(model.booster_)), "base_offset": model.booster_.constant}
    trees = model.forest_.trees
    return {
        "trees": [
            _tree(left, left + 1, column & 1, column >> 1, threshold, tree.values / len(trees), tree.facts["weight"])
            for tree in trees
            for threshold, column, left in [[tree.nodes[name] for name in ("threshold", "column", "left")]]
        ]
    }


def _booster_trees(booster: Any) -> Iterator[dict[str, Any]]:
    trees, outputs = booster.trees, np.eye(len(booster.constant))
    for t in range(len(trees)):
        splits, leaves = trees.splits[trees.starts[t] : trees.starts[t + 1]], slice(trees.starts[t] + t, None)
        values, sizes, of_children = trees.values[leaves], trees.sizes[leaves].tolist(), {}
        for s, leaf in reversed(list(enumerate(splits["leaf"]))):
            of_children[s] = sizes[leaf], sizes[s + 1]
            sizes[leaf] += sizes[s + 1]
        pending, nodes = [(0 if len(splits) else None, 0, sizes[0])], []
        for s, leaf, n_rows in pending:
            if s is None:
                nodes.append((0, 0, 0, 0, 0.0, values[leaf] * outputs[t % len(outputs)], n_rows))
                continue
            sides = np.unpackbits(splits["goes_right"][s].view(np.uint8), bitorder="little")
            last_left, left = np.count_nonzero(sides[1:] == 0), len(pending)
            nodes.append((left, left + 1, sides[0], splits["column"][s], last_left + 0.5, 0 * outputs[0], n_rows))
            following = [after or None for after in splits["following"][s]]
            pending += zip(following, (leaf, s + 1), of_children[s], strict=True)
        yield _tree(*map(np.array, zip(*nodes, strict=True)))


def _tree(left: Any, right: Any, missing_side: Any, column: Any, threshold: Any, values: Any, covers: Any) -> Any:
    left, right = (np.where(left > 0, each.astype(np.int64), -1) for each in (left, right))
    return {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(missing_side, right, left),
        "features": column.astype(np.int64),
        "thresholds": threshold.copy(),
        "values": values,
        "node_sample_weight": covers.astype(np.float64),
    }


def as_seen(model: Any, X: np.ndarray) -> np.ndarray:
    """The rows for the trees of `as_shap_model`."""
    if not hasattr(model, "booster_"):
        return X
    bins = model.booster_.bins.apply(X).T
    return np.ascontiguousarray(np.where(bins, bins, np.nan))


def _as_xgboost(trees: list[dict[str, Any]], n_columns: int) -> Any:
    """XGBoost explains only trees with one output, so a tree that has several is repeated for each."""
    import xgboost

    n_outputs, written, groups = trees[0]["values"].shape[1], [], []
    for tree in trees:
        left, right = tree["children_left"], tree["children_right"]
        parents, zeros = np.full(len(left), 2**31 - 1), np.zeros(len(left))
        parents[left[left > 0]] = parents[right[left > 0]] = np.flatnonzero(left > 0)
        for output in np.flatnonzero(tree["values"].any(axis=0)).tolist():
            arrays = {
                "left_children": left,
                "right_children": right,
                "parents": parents,
                "split_indices": tree["features"],
                "split_conditions": np.where(left > 0, tree["thresholds"], tree["values"][:, output]),
                "default_left": (tree["children_default"] == left).astype(int),
                "sum_hessian": tree["node_sample_weight"],
                "base_weights": zeros,
                "loss_changes": zeros,
            }
            sizes = {"num_nodes": str(len(left)), "num_feature": str(n_columns), "size_leaf_vector": "1"}
            written.append({"id": len(written), "tree_param": sizes} | {k: v.tolist() for k, v in arrays.items()})
            groups.append(output)
    empty = xgboost.train({}, xgboost.DMatrix(np.zeros((1, n_columns)), np.zeros((1, n_outputs))), 0)
    saved = json.loads(empty.save_raw("json"))
    model = saved["learner"]["gradient_booster"]["model"]
    model.update(trees=written, tree_info=groups, iteration_indptr=[0, len(written)])
    model["gbtree_model_param"]["num_trees"] = str(len(written))
    return xgboost.Booster({"nthread": race.THREADS}, model_file=bytearray(json.dumps(saved).encode()))


def run(pattern: str) -> None:
    """Explainers, and XGBoost's `DMatrix`, are made before the clock starts. shap has only one thread."""
    import shap
    import xgboost

    race.header("model", "rows", "whyfit, ms", "shap, ms", "XGBoost, ms", "times as fast", "largest gap to shap")
    for name, (kind, parameters, n_classes, most_rows) in CASES.items():
        sizes = [size for size in (1, 100, most_rows) if size and re.search(pattern, f"{name}, {size} rows")]
        if not sizes:
            continue
        _, X, y, _ = synthetic(name, 7_500 if kind.startswith("Random") else 15_000, 30, n_classes)
        model = getattr(learners, kind)(**parameters).fit(X, y)
        trees = as_shap_model(model)
        explainer, booster = shap.TreeExplainer(trees), _as_xgboost(trees["trees"], X.shape[1])
        for size in sizes:
            seen = as_seen(model, X[:size])
            runners = {
                "whyfit": partial(model.shap_values, X[:size]),
                "shap": partial(explainer.shap_values, seen, check_additivity=False),
                "XGBoost": partial(booster.predict, xgboost.DMatrix(seen), pred_contribs=True),
            }
            with threads.limit(race.THREADS):
                ours, *theirs = race.best_times(runners).values()
            gap = np.abs(model.shap_values(X[:size][:10]) - explainer.shap_values(seen[:10])).max()
            times = (f"{1e3 * seconds:,.{2 * (seconds < 0.1)}f}" for seconds in (ours, *theirs))
            race.row(name, f"{size:,}", *times, f"{min(theirs) / ours:.1f}", f"{gap:.0e}")
