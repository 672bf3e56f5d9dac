"""Boosting against LightGBM and XGBoost: 150 trees of 31 leaves, binning included."""

import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks import race

GENERATED = {  # rows, columns, classes (0 for a regression)
    "4k x 35": (4_000, 35, 2),
    "500k x 24": (500_000, 24, 2),
    "20k x 150": (20_000, 150, 2),
    "30k x 30, 5 classes": (30_000, 30, 5),
    "100k x 20, regression": (100_000, 20, 0),
}
PEERS = ["LightGBM", "LightGBM quantised", "XGBoost"]
SPLITS = 5  # a small table's test loss moves by several per cent from one split to the next


class Case(NamedTuple):
    name: str
    X: Any
    y: np.ndarray
    is_regression: bool

    def split(self, seed: int = 0) -> tuple[Any, np.ndarray, Any, np.ndarray]:
        training, test = race.training_and_test(len(self.y), seed)
        return self.X.take(training, axis=0), self.y[training], self.X.take(test, axis=0), self.y[test]


def generated(name: str) -> Case:
    return synthetic(name, *GENERATED[name])


def synthetic(name: str, n_rows: int, n_columns: int, n_classes: int) -> Case:
    """A third more rows than asked for: the rest are the test rows."""
    n_rows = n_rows * 4 // 3
    if n_classes:
        informative = min(n_columns // 2, 20)
        X, y = make_classification(
            n_rows, n_columns, n_informative=informative, n_classes=n_classes, flip_y=0.05, random_state=0
        )
        return Case(name, np.ascontiguousarray(X), y, False)
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    y = 3 * np.sin(X[:, 0] * X[:, 1]) + X[:, 2] ** 2 + X[:, 3:10] @ random.normal(size=7)
    return Case(name, X, y + random.normal(size=n_rows), True)


def cases(pattern: str) -> Iterator[Case]:
    """The generated shapes, then the real tables, whose text columns are categories unless nearly all differ."""
    yield from (generated(name) for name in GENERATED if re.search(pattern, name))
    for entry in race.table_index():
        if re.search(pattern, entry["name"]):
            frame = race.cleaned(entry)
            y, is_regression = frame.pop(entry["target"]), entry["task"] == "regression"
            for name in frame.columns.difference(frame.select_dtypes("number").columns):
                column = frame.pop(name)
                if column.nunique() < len(column) / 2:
                    frame[name] = column.astype("category").cat.rename_categories(lambda level: f"={level}")
            frame.columns = [f"x{position}" for position in range(frame.shape[1])]
            y = y.to_numpy(float) if is_regression else pd.factorize(y, sort=True)[0]
            if frame.shape[1]:  # a table of free text has nothing for any of these boosters
                yield Case(entry["name"], frame, y, is_regression)


def estimator(name: str, is_regression: bool) -> Any:
    """Each library is imported only when asked for, so that it weighs on no other's memory."""
    shared = {"n_estimators": 150, "learning_rate": 0.1, "n_jobs": race.THREADS}
    if name == "whyfit":
        from whyfit.learners import BoostingClassifier, BoostingRegressor

        return (BoostingRegressor if is_regression else BoostingClassifier)(**shared)
    if name == "XGBoost":
        from xgboost import XGBClassifier, XGBRegressor

        return (XGBRegressor if is_regression else XGBClassifier)(
            max_leaves=31, max_depth=0, grow_policy="lossguide", enable_categorical=True, **shared
        )
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMRegressor if is_regression else LGBMClassifier)(
        use_quantized_grad=name.endswith("quantised"), verbose=-1, **shared
    )


def predict(model: Any, X: Any) -> np.ndarray:
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def mean_loss(name: str, case: Case) -> float:
    losses = []
    for seed in range(SPLITS if len(case.y) < 60_000 else 1):
        X, y, X_test, y_test = case.split(seed)
        model = estimator(name, case.is_regression).fit(X, y)
        losses.append(race.held_out_loss(y_test, predict(model, X_test), getattr(model, "classes_", None)))
    return float(np.mean(losses))


def fitting(pattern: str) -> None:
    """Seconds to fit and to predict 10,000 rows, and test loss."""
    race.header(
        "shape",
        "whyfit",
        *PEERS,
        "fit ratio",
        "loss over LightGBM's",
        "predict, ms",
        "XGBoost",
        "predict ratio",
    )
    ratios = []
    for case in cases(pattern):
        X, y, X_test, _ = case.split()
        models = {name: estimator(name, case.is_regression) for name in ["whyfit", *PEERS]}
        fit = race.best_times({name: partial(model.fit, X, y) for name, model in models.items()})
        batch = X_test.take(np.arange(10_000) % len(X_test), axis=0)
        apply = race.best_times({name: partial(predict, models[name], batch) for name in ["whyfit", "XGBoost"]}, 9)
        ratios.append(min(fit[peer] for peer in PEERS) / fit["whyfit"])
        race.row(
            case.name,
            *(f"{seconds:.3f}" for seconds in fit.values()),
            f"**{ratios[-1]:.1f}**",
            f"{mean_loss('whyfit', case) / mean_loss('LightGBM', case):.3f}",
            *(f"{1000 * seconds:.1f}" for seconds in apply.values()),
            f"**{apply['XGBoost'] / apply['whyfit']:.1f}**",
        )
    print(f"\nFit ratio: least {min(ratios):.2f}, geometric mean {race.geometric_mean(ratios):.2f}.")


def memory(pattern: str) -> None:
    """Peak resident megabytes (Linux), each in a process of its own."""
    race.header("shape", "whyfit, fit", "LightGBM, fit", "whyfit, process", "LightGBM, process")
    for shape in GENERATED:
        if re.search(pattern, shape):
            command = [sys.executable, "-m", "benchmarks.boosting", shape]
            peaks = [subprocess.check_output([*command, name], text=True).split() for name in ["whyfit", "LightGBM"]]
            race.row(shape, *(cell for pair in zip(*peaks, strict=True) for cell in pair))


def _print_peaks(shape: str, name: str) -> None:
    """What one fit adds to a warm process, and that process's peak."""
    case = generated(shape)
    X, y = case.split()[:2]
    model = estimator(name, case.is_regression)
    del case
    model.fit(X[:60], y[:60])
    before = race.forget_peak()
    model.fit(X, y)
    print(f"{race.peak() - before:.0f} {race.peak():.0f}")


if __name__ == "__main__":
    _print_peaks(*sys.argv[1:])
