"""The harness on which each classical learner races scikit-learn and scikit-learn-intelex."""

import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import race
from benchmarks.boosting import Case, cases, synthetic

LIBRARIES = ["whyfit.learners", "sklearn", "sklearnex"]
_MOST_LEVELS = 30


class Contest(NamedTuple):
    """One estimator with one set of parameters, on generated shapes and on the real tables."""

    path: str  # in scikit-learn, such as "svm.SVC"
    parameters: dict[str, Any]
    shapes: list[tuple[int, int, int]]  # rows, columns, and classes (0 for a regression)
    most_real_rows: int = 0  # of each real table of the same task; 0 for no real tables
    adapt: Callable[[np.ndarray], Any] = np.asarray  # from the standardised array to the estimator's input
    label: str = ""
    is_lazy: bool = False  # the work may be in `fit` or in `predict`, so a fit is timed with a prediction

    @property
    def name(self) -> str:
        return f"{self.path.split('.')[-1]} {self.label}".strip()

    def estimator(self, library: str) -> Any:
        """None where the library has no such estimator."""
        module, name = self.path.split(".")
        try:
            kind = getattr(import_module(library if library == LIBRARIES[0] else f"{library}.{module}"), name)
        except (ImportError, AttributeError):
            return None
        model = kind(**self.parameters)
        wanted = {"n_jobs": race.THREADS, "random_state": 0} if module != "linear_model" else {}
        return model.set_params(**{key: value for key, value in wanted.items() if key in model.get_params()})

    def cases(self, pattern: str) -> Iterator[Case]:
        """Those whose title, such as "SVC, adult", matches."""
        for n_rows, n_columns, n_classes in self.shapes:
            name = f"{n_rows:,} x {n_columns:,}" + f", {n_classes} classes" * (n_classes > 2)
            if re.search(pattern, f"{self.name}, {name}"):
                yield synthetic(name, n_rows, n_columns, n_classes)
        for entry in race.table_index() if self.most_real_rows else ():
            is_same_task = (entry["task"] == "regression") == (self.shapes[0][2] == 0)
            if is_same_task and re.search(pattern, f"{self.name}, {entry['name']}"):
                for case in cases(f"^{entry['name']}$"):
                    rows = np.random.default_rng(0).permutation(len(case.y))[: self.most_real_rows * 4 // 3]
                    yield case._replace(X=one_hot(case.X.take(rows)), y=case.y[rows])

    def split(self, case: Case) -> tuple[Any, np.ndarray, Any, np.ndarray]:
        """Standardised columns, and a standardised target for a regression."""
        X = (case.X - case.X.mean(axis=0)) / np.maximum(case.X.std(axis=0), 1e-12)
        y = (case.y - case.y.mean()) / case.y.std() if case.is_regression else case.y
        X, y, X_test, y_test = case._replace(X=X, y=y).split()
        return self.adapt(X), y, self.adapt(X_test[:10_000]), y_test[:10_000]


def one_hot(frame: pd.DataFrame) -> np.ndarray:
    """Medians for missing numbers, and a flag for each of a category column's most frequent values."""
    columns = []
    for _, column in frame.items():
        if column.dtype == "category":
            columns += [column == level for level in column.value_counts().index[:_MOST_LEVELS]]
        else:
            columns.append(column.fillna(column.median()))
    return np.ascontiguousarray(np.column_stack(columns), np.float64)


def quality(model: Any, X: Any, y: np.ndarray) -> float:
    """RMSE; or the Brier score, which stays finite for a forest; or the error rate without probabilities."""
    if not hasattr(model, "classes_"):
        return race.held_out_loss(y, model.predict(X))
    if not hasattr(model, "predict_proba"):
        return float(np.mean(model.predict(X) != y))
    return float(((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1).mean())


def _fit(model: Any, X: Any, y: np.ndarray, rows: Any) -> None:
    model.fit(X, y)
    if rows is not None:
        model.predict(rows)


def run(contests: list[Contest], pattern: str) -> None:
    """Milliseconds to fit; the faster peer's time over ours to fit and to predict; test loss over scikit-learn's."""
    warnings.simplefilter("ignore")
    race.header("estimator, data", "whyfit", "scikit-learn", "intelex", "fit ratio", "predict ratio", "loss")
    for contest in contests:
        for case in contest.cases(pattern):
            X, y, X_test, y_test = contest.split(case)
            models = {name: model for name in LIBRARIES if (model := contest.estimator(name)) is not None}
            rows = X_test if contest.is_lazy else None
            fit = race.best_times({name: partial(_fit, model, X, y, rows) for name, model in models.items()})
            apply = race.best_times({name: partial(model.predict, X_test) for name, model in models.items()})
            ours, theirs = (quality(models[name], X_test, y_test) for name in LIBRARIES[:2])
            ratios = [min(times[peer] for peer in [*models][1:]) / times[LIBRARIES[0]] for times in (fit, apply)]
            race.row(
                f"{contest.name}, {case.name}",
                *(f"{1000 * fit[name]:,.1f}" if name in fit else "" for name in LIBRARIES),
                f"**{ratios[0]:.1f}**",
                f"{ratios[1]:.1f}",
                f"{ours / max(theirs, 1e-12):.3f}",
            )


def memory(modules: list[str], pattern: str) -> None:
    """Megabytes on each contest's first shape: the input, the pickled model, and what `fit` adds at its peak."""
    race.header("estimator, data", "input", "model", "peak")
    for module in modules:
        for position, contest in enumerate(import_module(module).CONTESTS):
            if re.search(pattern, contest.name):
                command = [sys.executable, "-W", "ignore", "-m", "benchmarks.learners", module, str(position)]
                race.row(*subprocess.check_output(command, text=True).strip().split("|"))


def _print_peak(module: str, position: str) -> None:
    import pickle

    contest = import_module(module).CONTESTS[int(position)]
    case = next(contest.cases(""))
    X, y = contest.split(case)[:2]
    model = contest.estimator(LIBRARIES[0]).fit(X[:2000], y[:2000])
    before = race.forget_peak()
    model.fit(X, y)
    peak = race.peak() - before
    sizes = (f"{len(pickle.dumps(value)) / 2**20:.0f}" for value in (X, model))
    print(f"{contest.name}, {case.name}", *sizes, f"{peak:.0f}", sep="|")


if __name__ == "__main__":
    _print_peak(*sys.argv[1:])
