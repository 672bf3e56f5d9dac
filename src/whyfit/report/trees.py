"""A fitted decision tree as a drawing."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from matplotlib.axes import Axes

from whyfit.learners.forests.text import Caption, captions

_SPLIT = {"boxstyle": "round", "facecolor": "white", "edgecolor": "#8a919a"}
_LEAF = {"boxstyle": "round", "facecolor": "#dce8f6", "edgecolor": "#2563a8"}


def plot_tree(
    decision_tree: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int = 3,
    precision: int = 2,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree to `max_depth`, on `ax` or in a new figure of the right size. Rows that pass a test go left."""
    root, leaf_places = captions(decision_tree, feature_names, class_names, max_depth, precision), count()
    boxes: list[tuple[float, int, Caption, list[float]]] = []

    def place(node: Caption, depth: int) -> float:
        below = [place(child, depth + 1) for child in node.children]
        boxes.append((sum(below) / 2 if below else next(leaf_places), depth, node, below))
        return boxes[-1][0]

    place(root, 0)
    width, height = next(leaf_places), 1 + max(depth for _, depth, _, _ in boxes)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(min(1.6 * width, 300), 1.1 * height), layout="constrained").subplots()
    for x, depth, node, below in boxes:
        words = [
            *node.questions[: bool(below)],
            node.answer,
            f"n={node.n_rows:,}" + " ..." * (len(node.questions) > len(below)),
        ]
        box = _SPLIT if below else _LEAF
        ax.text(x, depth, "\n".join(words), ha="center", va="center", size=8, bbox=box, parse_math=False)
        for child_x, label in zip(below, ("yes", "no"), strict=False):
            ax.plot([x, child_x], [depth, depth + 1], color=_SPLIT["edgecolor"], linewidth=1)
            if not depth:
                ax.text((x + child_x) / 2, 0.5, label, ha="center", va="center", size=8, backgroundcolor="white")
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    ax.set_axis_off()
    return ax
