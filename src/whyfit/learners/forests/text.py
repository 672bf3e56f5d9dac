"""A fitted tree in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from whyfit.core.errors import InputError
from whyfit.core.printable import printable


@dataclass(frozen=True)
class Caption:
    """What is said of one node."""

    answer: str
    n_rows: int
    questions: tuple[str, ...]  # that lead to the left child and to the right; none in a leaf
    children: tuple["Caption", ...]  # none in a leaf, or where the depth is cut off


def captions(
    estimator: Any, feature_names: Sequence[Any] | None, class_names: Sequence[Any] | None, depth: int, decimals: int
) -> Caption:
    """The root of a fitted decision tree, with its descendants to `depth`."""
    tree, n_columns = estimator.tree_, estimator.n_features_in_
    if feature_names is None:
        feature_names = getattr(estimator, "feature_names_in_", [f"feature_{i}" for i in range(n_columns)])
    classes = getattr(estimator, "classes_", None) if class_names is None else class_names
    classes = [classes] if classes is not None and estimator.n_outputs_ == 1 else classes
    if len(feature_names) != n_columns:
        raise InputError(f"The tree has {n_columns} columns, but feature_names has {len(feature_names)}.")
    if classes is not None and [*map(len, classes)] != np.atleast_1d(getattr(estimator, "n_classes_", [])).tolist():
        raise InputError("class_names needs one name for each of classes_.")

    def number(value: float) -> str:
        return f"{value:.{decimals}{'g' if 0 < abs(value) < 1 else 'f'}}"

    def caption(node: int, levels_left: int) -> Caption:
        values, n_rows = tree.value[node], int(tree.n_node_samples[node])
        if classes is None:
            answer = ", ".join(map(number, values[:, 0]))
        else:
            answer = ", ".join(f"{own[v.argmax()]} ({v.max():.0%})" for own, v in zip(classes, values, strict=True))
        if tree.children_left[node] < 0:
            return Caption(printable(answer), n_rows, (), ())
        name, threshold = printable(str(feature_names[tree.feature[node]])), tree.threshold[node]
        sides = ["is known", "is missing"] if threshold == np.inf else [f"{s} {number(threshold)}" for s in ("<=", ">")]
        children = (tree.children_left[node], tree.children_right[node]) if levels_left else ()
        below = tuple(caption(child, levels_left - 1) for child in children)
        return Caption(printable(answer), n_rows, tuple(f"{name} {side}" for side in sides), below)

    return caption(0, depth)


def export_text(
    decision_tree: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int = 10,
    decimals: int = 2,
) -> str:
    """A tree's rules, a line for each node.

    >>> from whyfit.learners import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [6]], ["low", "low", "high"])
    >>> print(export_text(tree, feature_names=["size"]))
    all: low (67%), n=3
    |-- size <= 4.00: low (100%), n=2
    |-- size > 4.00: high (100%), n=1
    """

    def lines(question: str, node: Caption, depth: int) -> list[str]:
        cut_off = " ..." * (bool(node.questions) and not node.children)
        own = f"{'|   ' * (depth - 1)}{'|-- ' * bool(depth)}{question}: {node.answer}, n={node.n_rows:,}{cut_off}"
        pairs = zip(node.questions, node.children, strict=False)
        return [own, *(line for question, child in pairs for line in lines(question, child, depth + 1))]

    return "\n".join(lines("all", captions(decision_tree, feature_names, class_names, max_depth, decimals), 0))
