"""The settings of capacity and of regularisation, known by the names that scikit-learn and its peers give them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from whyfit.diagnosis.remedies import Dial, Kind, Remedy
from whyfit.tabular.foreign.clones import Clone


class Setting(NamedTuple):
    raises: Kind  # what a greater value gives
    factors: Sequence[float]
    most: float = np.inf


_DOUBLING, _COUNTS, _POWERS = (2, 4, 8, 16), (3, 10, 30, 100), (10, 100, 1e4, 1e6, 1e9)
_OPPOSITES: dict[Kind, Kind] = {"more capacity": "less capacity", "more regularisation": "less regularisation"}
_OPPOSITES |= {less: more for more, less in _OPPOSITES.items()}
_SETTINGS = {
    **dict.fromkeys(["max_depth", "depth"], Setting("more capacity", _DOUBLING, 32)),
    "degree": Setting("more capacity", (1.5, 2, 3), 5),
    **dict.fromkeys(["max_leaf_nodes", "num_leaves", "max_leaves"], Setting("more capacity", _COUNTS, 2000)),
    "hidden_layer_sizes": Setting("more capacity", (4, 16, 64), 512),
    "n_neighbors": Setting("less capacity", _COUNTS, 500),
    **dict.fromkeys(["alpha", "var_smoothing", "ccp_alpha"], Setting("more regularisation", _POWERS)),
    "C": Setting("less regularisation", _POWERS, 1e4),
    **dict.fromkeys(["min_samples_leaf", "min_child_samples"], Setting("more regularisation", (5, 20, 60, 200), 1000)),
    **dict.fromkeys(["n_estimators", "iterations", "max_iter"], Setting("more capacity", _COUNTS, 1000)),
    **dict.fromkeys(["learning_rate", "learning_rate_init"], Setting("more capacity", (*_COUNTS, 1000), 1)),
    **dict.fromkeys(["l2_regularization", "reg_lambda"], Setting("more regularisation", _POWERS[:3])),
    "gamma": Setting("more capacity", _POWERS),
    **dict.fromkeys(["n_components", "k", "max_features"], Setting("more capacity", _COUNTS)),
}
_MOST_DIALS = 5
_UNLIMITED_DEPTH, _SOME_DEPTHS = 64, (8, 4, 2, 1)


def dials(recipe: Clone, fitted: Any) -> list[Dial]:
    """`fitted` shows whether the estimator ran out of iterations."""
    parameters = fitted.get_params()
    names = [name for short in _SETTINGS for name in parameters if name.rpartition("__")[2] == short]
    return [*filter(None, (_dial(recipe, name, parameters.get(name.rpartition("__")[0], fitted)) for name in names))][
        :_MOST_DIALS
    ]


def _dial(recipe: Clone, name: str, owner: Any) -> Dial | None:
    short = name.rpartition("__")[2]
    setting, value, others = _SETTINGS[short], recipe.estimator.get_params()[name], owner.get_params()
    is_boosting, is_bagging = "learning_rate" in others and "alpha" not in others, "bootstrap" in others
    if short == "max_depth" and value in (None, -1) and not is_boosting:
        steps = [(float(depth), _remedy(recipe, "less capacity", name, depth)) for depth in _SOME_DEPTHS]
        return Dial(f"{name} ({_UNLIMITED_DEPTH}: no limit)", _UNLIMITED_DEPTH, [steps])
    size = np.max(value, initial=0) if short == "hidden_layer_sizes" else value
    if (
        not isinstance(size, int | float | np.number)
        or size < 0
        or (size == 0 and short not in ("l2_regularization", "reg_lambda"))
    ):
        return None
    is_idle = {
        "alpha": "n_estimators" in others,
        "degree": others.get("kernel", "poly") != "poly",
        "gamma": others.get("kernel", "linear") == "linear",
        "max_iter": np.max(np.nan_to_num(np.array(getattr(owner, "n_iter_", 0), float))) < size,
        "max_features": not isinstance(value, Integral),
        "n_estimators": is_bagging and size >= 50,
    }
    if is_idle.get(short):
        return None
    if short == "n_estimators" and is_bagging:  # more of them make a steadier mean
        setting = setting._replace(raises="more regularisation")
    sides = [[*_steps(recipe, name, setting, value, float(size), power)] for power in (1, -1)]
    return Dial(name, float(size), sides)


def _steps(
    recipe: Clone, name: str, setting: Setting, value: Any, size: float, power: int
) -> Iterator[tuple[float, Remedy]]:
    kind, last = setting.raises if power > 0 else _OPPOSITES[setting.raises], size
    is_whole = setting.factors is not _POWERS and setting.most != 1 and size >= 1
    for factor in setting.factors if size or power > 0 else ():
        new = min((size or 0.1) * factor**power, max(setting.most, size))
        new = max(round(new), 1 + ("leaf_nodes" in name or "leaves" in name)) if is_whole else float(f"{new:.2g}")
        if new != last:
            widths = name.endswith("hidden_layer_sizes") and tuple(
                max(round(w * new / size), 1) for w in np.ravel(value).tolist()
            )
            yield float(new), _remedy(recipe, kind, name, widths or new)
        last = new


def _remedy(recipe: Clone, kind: Kind, name: str, value: Any) -> Remedy:
    changed = replace(recipe, estimator=clone(recipe.estimator).set_params(**{name: value}))
    keyword = f"{name}={value!r}" if name.isidentifier() else f"**{ {name: value}!r}"
    return Remedy(kind, f"Set {name} to {value!r}", f"estimator.set_params({keyword})", changed)


def class_weights(recipe: Clone) -> Iterator[Remedy]:
    for name, value in recipe.estimator.get_params().items():
        if name.rpartition("__")[2] == "class_weight":
            yield _remedy(recipe, "class weights", name, None if value else "balanced")
