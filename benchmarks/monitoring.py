"""Faults planted in rows that a model has not seen, and false alarms on such rows as they are."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import whyfit
from benchmarks import race
from benchmarks.diagnosis import Case, cases, finds

SIZES, TRAINING_ROWS = (500, 100_000), 8_000
N_CLEAN, N_PLANTED = 13, {500: 6, 100_000: 2}  # trials for each table

Planted = tuple[pd.DataFrame, Callable[[Any], bool]] | None


def drawn(case: Case, n_rows: int, weight: Any = None) -> pd.DataFrame:
    """With replacement, where the table has too few."""
    replace = weight is not None or n_rows > len(case.rest)
    return case.rest.sample(n_rows, replace=replace, weights=weight, random_state=case.random).reset_index(drop=True)


def a_column(case: Case, model: Any, suits: Callable[[str, pd.Series], bool]) -> str | None:
    names = [name for name, kind in model.diagnosis.columns.items() if suits(kind, case.frame[name])]
    return str(case.random.choice(names)) if names else None


def blank_column(case: Case, model: Any, n_rows: int) -> Planted:
    rows, name = drawn(case, n_rows), a_column(case, model, lambda _, values: values.notna().mean() > 0.5)
    rows[name] = rows[name].mask(case.random.random(n_rows) < 0.8)
    return rows.drop(columns=case.target), finds("broken_input", name)


def cents_for_dollars(case: Case, model: Any, n_rows: int) -> Planted:
    if not (name := a_column(case, model, lambda kind, values: kind == "number" and values.nunique() > 10)):
        return None
    rows = drawn(case, n_rows).drop(columns=case.target)
    return rows.assign(**{name: 100 * rows[name]}), finds("broken_input", name)


def shifted_population(case: Case, model: Any, n_rows: int) -> Planted:
    """Rows above a column's median are four times as likely as the others."""

    def suits(kind: str, values: pd.Series) -> bool:
        return kind == "number" and (values > values.median()).mean() > 0.3

    if not (name := a_column(case, model, suits)):
        return None
    rows = drawn(case, n_rows, 1 + 3 * (case.rest[name] > case.rest[name].median()))
    return rows.drop(columns=case.target), finds("covariate_shift", name)


def doubled_prevalence(case: Case, model: Any, n_rows: int) -> Planted:
    shares = case.rest[case.target].value_counts(normalize=True)
    if len(shares) != 2 or 2 * shares.min() * n_rows < 50:
        return None
    is_rare, share = case.rest[case.target] == shares.idxmin(), shares.min()
    return drawn(case, n_rows, np.where(is_rare, 2, (1 - 2 * share) / (1 - share))), finds("label_shift")


def doubled_prevalence_without_labels(case: Case, model: Any, n_rows: int) -> Planted:
    planted = doubled_prevalence(case, model, n_rows)
    return planted and (planted[0].drop(columns=case.target), planted[1])


def changed_labels(case: Case, model: Any, n_rows: int) -> Planted:
    """Three rows in ten get the target of another row with another target."""
    rows = drawn(case, n_rows)
    y = rows[case.target].to_numpy().copy()
    old, changing = y.copy(), np.flatnonzero(case.random.random(n_rows) < 0.3)
    while len(changing):
        y[changing] = case.random.choice(old, len(changing))
        changing = changing[y[changing] == old[changing]]
    return rows.assign(**{case.target: y}), finds("concept_drift")


FAULTS = (
    *(blank_column, cents_for_dollars, shifted_population),
    *(doubled_prevalence, doubled_prevalence_without_labels, changed_labels),
)


def run(pattern: str) -> None:
    """Each model trains on half of a table, up to 8,000 rows. Every other unshifted sample has its labels."""
    results, seconds = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for whole in cases(pattern, n_rows=10**9):
        case = next(cases(f"^{whole.name}$", n_rows=min(len(whole.frame) // 2, TRAINING_ROWS)))
        model = whyfit.train(case.frame, case.target)
        for n_rows in SIZES:
            for trial in range(N_CLEAN):
                rows, started = drawn(case, n_rows).drop(columns=[case.target] * (trial % 2)), time.perf_counter()
                is_quiet = all(each.severity == "note" for each in model.monitor(rows).findings)
                seconds[n_rows].append(time.perf_counter() - started)
                results["no warning on an unshifted sample"][n_rows].append((case.name, is_quiet))
            for plant in FAULTS * N_PLANTED[n_rows]:
                if planted := plant(case, model, n_rows):
                    results[plant.__name__.replace("_", " ")][n_rows].append(
                        (case.name, planted[1](model.monitor(planted[0])))
                    )
    race.header("named", *(f"{n_rows:,} rows" for n_rows in SIZES), "missed in")
    for name, by_size in results.items():
        counts = (f"{sum(is_right for _, is_right in by_size[n_rows])} of {len(by_size[n_rows])}" for n_rows in SIZES)
        missed = dict.fromkeys(table for own in by_size.values() for table, is_right in own if not is_right)
        race.row(name, *counts, ", ".join(missed))
    race.row("median seconds", *(f"{np.median(seconds[n_rows]):.2f}" for n_rows in SIZES), "")
