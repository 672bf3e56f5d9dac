"""Faults planted in the real tables, and counted; the forecast's back-test; the advice, applied; and label noise."""

import logging
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whyfit
from benchmarks import race

ROWS, FEW_ROWS = 6_000, 300  # drawn from each table
SEED = 0

Planted = tuple[pd.DataFrame, Callable[[Any], bool]]  # a table, and whether a diagnosis names its fault


class Case:
    """A sample of a real table, without its known leaks."""

    def __init__(self, entry: dict[str, str], n_rows: int = ROWS, seed: int | None = None) -> None:
        seed = SEED if seed is None else seed
        whole = race.cleaned(entry).sample(frac=1, random_state=seed).reset_index(drop=True)
        self.name, self.target, self.has_classes = entry["name"], entry["target"], entry["task"] != "regression"
        self.frame, self.rest, self.random = whole[:n_rows], whole[n_rows:], np.random.default_rng(seed)
        self.y = self.frame[self.target]

    def flipped(self, share: float) -> pd.Series:
        """So many of the labels become another, at random."""
        labels, codes = np.unique(self.y, return_inverse=True)
        steps = self.random.integers(1, len(labels), len(codes)) * (self.random.random(len(codes)) < share)
        return pd.Series(labels[(codes + steps) % len(labels)])

    def noise(self, size: float) -> np.ndarray:
        return size * self.y.std() * self.random.normal(size=len(self.y))

    def loss(self, model: Any, rows: pd.DataFrame) -> float:
        X, y = rows.drop(columns=self.target), rows[self.target]
        if self.has_classes:
            return race.held_out_loss(y, model.predict_proba(X), model.classes_)
        return race.held_out_loss(y, model.predict(X))


def cases(pattern: str, **options: Any) -> Iterator[Case]:
    logging.getLogger("whyfit").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    return (Case(entry, **options) for entry in race.table_index() if re.search(pattern, entry["name"]))


def finds(kind: str, *columns: str, is_grave: bool = True) -> Callable[[Any], bool]:
    return lambda diagnosis: any(
        each.kind == kind and set(columns) <= set(each.columns) and not (is_grave and each.severity == "note")
        for each in diagnosis.findings
    )


def blurred_copy(case: Case) -> Planted:
    copy = case.flipped(0.03) if case.has_classes else case.y + case.noise(0.15)
    return case.frame.assign(extra=copy), finds("leak", "extra")


def hidden_copy(case: Case) -> Planted:
    """A number whose range gives the class; or two parts that each look like noise."""
    if case.has_classes:
        codes = np.unique(case.y, return_inverse=True)[1]
        return case.frame.assign(extra=codes + case.random.normal(0, 0.2, len(codes))), finds("leak", "extra")
    part = case.noise(3)
    return case.frame.assign(extra=part, more=case.y - part), finds("leak", "extra", "more")


def duplicates(case: Case) -> Planted:
    return pd.concat([case.frame, case.frame.sample(frac=0.15, random_state=SEED)]), finds("duplicates")


def flipped_labels(case: Case) -> Planted | None:
    return (case.frame.assign(**{case.target: case.flipped(0.1)}), finds("label_noise")) if case.has_classes else None


def corrupted_slice(case: Case) -> Planted | None:
    """Where a random column has one category, or its highest values, the target is drawn blindly."""
    options = []
    for name, values in case.frame.drop(columns=case.target).items():
        if pd.api.types.is_numeric_dtype(values) and values.nunique() < len(values):
            options.append((name, values > values.quantile(0.88)))
        elif not pd.api.types.is_numeric_dtype(values):
            options += [(name, values == level) for level in values.value_counts().index[:8]]
    if not (options := [(name, rows) for name, rows in options if 0.07 <= rows.mean() <= 0.2]):
        return None
    name, rows = options[case.random.integers(len(options))]
    blind = case.random.choice(case.y.unique() if case.has_classes else case.y, len(rows))
    blind = blind if case.has_classes else blind + case.noise(1)
    return case.frame.assign(**{case.target: np.where(rows, blind, case.y)}), finds("weak_slice", name, is_grave=False)


def shuffled_target(case: Case) -> Planted:
    return case.frame.assign(**{case.target: case.random.permutation(case.y)}), lambda d: d.verdict == "no_signal"


def tree(case: Case, **settings: Any) -> Any:
    return (DecisionTreeClassifier if case.has_classes else DecisionTreeRegressor)(**settings)


FAULTS = (blurred_copy, hidden_copy, duplicates, flipped_labels, corrupted_slice, shuffled_target)


def faults(pattern: str) -> None:
    """`pattern` may end in `:FAULT`."""
    (pattern, _, wanted), named = pattern.partition(":"), defaultdict(dict)
    for case in cases(pattern):
        for plant in FAULTS:
            if re.search(wanted, plant.__name__) and (planted := plant(case)):
                named[plant.__name__][case.name] = planted[1](whyfit.train(planted[0], case.target).diagnosis)
        for name, estimator, rows, verdict in [
            ("stump", tree(case, max_depth=1), case.frame, "high_bias"),
            ("unpruned_tree", tree(case), case.frame[:FEW_ROWS], "high_variance"),
        ]:
            if re.search(wanted, name):
                named[name][case.name] = whyfit.diagnose(estimator, rows, case.target).verdict == verdict
    race.header("planted fault", "named", "missed in")
    for name, results in named.items():
        missed = ", ".join(table for table, is_named in results.items() if not is_named)
        race.row(name.replace("_", " "), f"{sum(results.values())} of {len(results)}", missed)
    everything = [each for results in named.values() for each in results.values()]
    race.row("all", f"**{sum(everything)} of {len(everything)}**", "")


def real_leaks(pattern: str) -> None:
    """Each whole table without its known leaks, and then with them."""
    race.header("table", "left in", "verdict", "critical findings", "warnings", "columns pointed out")
    for entry, case in zip(
        (e for e in race.table_index() if re.search(pattern, e["name"])), cases(pattern), strict=True
    ):
        leaks = [*filter(None, entry["drop"].split(";"))]
        for dropped in [leaks, []][: 1 + bool(leaks)]:
            found = whyfit.train(entry["path"], case.target, drop=dropped).diagnosis
            kinds = (", ".join(f.kind for f in found.findings if f.severity == own) for own in ("critical", "warning"))
            columns = [name for f in found.findings if f.kind in ("leak", "dominant_column") for name in f.columns]
            race.row(case.name, ", ".join(leaks * (not dropped)), found.verdict, *kinds, ", ".join(columns))


def forecast(pattern: str) -> None:
    """Train on a quarter of up to 40,000 rows and on all of them, with five seeds, and score both on other rows."""
    race.header("table", "real change", "forecast", "its error", "the interval held")
    errors, changes, holds = [], [], []
    for entry in race.table_index():
        runs = []
        for seed in range(5 * bool(re.search(pattern, entry["name"]))):
            case, whole = next(cases(f"^{entry['name']}$")), race.cleaned(entry)
            training, testing = race.training_and_test(len(whole), seed)
            rows, test = whole.take(training[:40_000]), whole.take(testing[:30_000])
            small, large = (whyfit.train(own, case.target, seed=seed) for own in (rows[: len(rows) // 4], rows))
            expected, real = small.diagnosis.forecast[-1].score, case.loss(large, test)
            before = case.loss(small, test)
            change, foreseen = real / before - 1, (expected.value - small.diagnosis.score.value) / before
            runs.append((change, foreseen, expected.low <= real <= expected.high))
        if runs:
            change, foreseen, held = np.mean(runs, axis=0)
            errors.append(abs(foreseen - change)), changes.append(abs(change)), holds.append(held)
            race.row(entry["name"], f"{change:.1%}", f"{foreseen:.1%}", f"{errors[-1]:.1%}", f"{round(5 * held)} of 5")
    race.row("median size", f"{np.median(changes):.1%}", "", f"**{np.median(errors):.1%}**", f"{np.mean(holds):.0%}")


def prepared(last: Any) -> Any:
    """As a user would write it."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    flags = OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False)
    words = flags, make_column_selector(dtype_exclude="number")
    return make_pipeline(ColumnTransformer([("numbers", *numbers), ("words", *words)]), last)


def poor_estimators(case: Case) -> dict[str, Any]:
    boosting = HistGradientBoostingClassifier if case.has_classes else HistGradientBoostingRegressor
    return {
        "stump": tree(case, max_depth=1),
        "unpruned tree": tree(case),
        "one neighbour": (KNeighborsClassifier if case.has_classes else KNeighborsRegressor)(1),
        "crushing penalty": LogisticRegression(C=1e-5) if case.has_classes else Ridge(1e6),
        "three rounds": boosting(max_iter=3),
    }


def follow(how: str, estimator: Any, case: Case, more: pd.DataFrame) -> Any:
    """Do as the advice says, and return the fitted model."""
    table, names = case.frame, [whyfit, make_pipeline, StandardScaler, PolynomialFeatures]
    scope = {each.__name__: each for each in [*names, CalibratedClassifierCV, TransformedTargetRegressor]}
    if how.startswith("whyfit.train"):
        return eval(how, scope | {"data": table})
    if how.startswith("add labelled rows"):
        table = pd.concat([table, more])
    elif how.startswith("drop="):
        table = table.drop(columns=eval(how.removeprefix("drop=")))
    elif "estimator" in how:
        estimator = eval(how, scope | {"np": np, "estimator": clone(estimator)})
    return clone(estimator).fit(table.drop(columns=case.target), table[case.target])


def advice(pattern: str) -> None:
    """The loss on fresh rows after the first advice, over that before it; on up to 2,000 rows, a third of the table."""
    ratios = defaultdict(list)
    for whole in cases(pattern):
        n_rows = len(whole.frame) // 3
        case = next(cases(f"^{whole.name}$", n_rows=n_rows))
        more, fresh = case.rest[:n_rows], case.rest[n_rows:][:10_000]
        for name, estimator in poor_estimators(case).items():
            steps = whyfit.diagnose(prepared(estimator), case.frame, case.target).advice
            before, after = (follow(how, prepared(estimator), case, more) for how in ("", steps[0].how))
            ratios[name].append(case.loss(after, fresh) / case.loss(before, fresh))
    race.header("poor estimator", "improved", "median loss after, over before")
    for name, own in [*ratios.items(), ("all", np.concatenate([*ratios.values()]))]:
        race.row(name, f"{np.sum(np.array(own) < 1)} of {len(own)}", f"{np.median(own):.2f}")


def labels(pattern: str) -> None:
    """With a tenth of the labels flipped, the share of flipped ones among as many rows as were flipped.

    cleanlab ranks by the cross-validated chances of the better of a booster and a logistic regression.
    """
    from cleanlab.rank import get_label_quality_scores

    race.header("table", "whyfit", "cleanlab")
    shares = []
    for case in (case for case in cases(pattern) if case.has_classes):
        noisy = case.flipped(0.1)
        is_flipped, codes = (noisy != case.y).to_numpy(), np.unique(noisy, return_inverse=True)[1]
        findings = whyfit.train(case.frame.assign(**{case.target: noisy}), case.target).diagnosis.findings
        ours = next((each.evidence["rows"] for each in findings if each.kind == "label_noise"), [])
        X, folds, theirs = case.frame.drop(columns=case.target), KFold(5, shuffle=True, random_state=SEED), []
        for model in (HistGradientBoostingClassifier(early_stopping=True, random_state=SEED), LogisticRegression()):
            chances = cross_val_predict(prepared(model), X, codes, cv=folds, method="predict_proba")
            theirs.append(np.argsort(get_label_quality_scores(codes, chances)))
        ours, *theirs = (is_flipped[order[: is_flipped.sum()]].sum() / is_flipped.sum() for order in [ours, *theirs])
        shares.append((ours, max(theirs)))
        race.row(case.name, *(f"{share:.3f}" for share in shares[-1]))
    race.row("mean", *(f"**{share:.3f}**" for share in np.mean(shares, axis=0)))
