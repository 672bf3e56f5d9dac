"""Fewer columns: a quick model is tried on ever more or ever fewer, and the fewest that tie with the best stay."""

from dataclasses import replace
from typing import Any

import numpy as np

from whyfit.core import losses
from whyfit.core.arrays import Floats, Ints
from whyfit.diagnosis.trials import Bench, Trial
from whyfit.features.dense import Dense
from whyfit.features.samples import Inputs, Kinds
from whyfit.features.views import Plan
from whyfit.learners.linear.fitting import Problem, Settings
from whyfit.learners.linear.objective import Stop
from whyfit.learners.linear.penalties import L1
from whyfit.report.diagnosis import Curve
from whyfit.tabular.job import Job
from whyfit.tabular.options import Selection
from whyfit.tabular.portfolio.learners import Line
from whyfit.tabular.recipe import BoostingRecipe
from whyfit.tabular.workshop import Candidate, CandidateRecipe, Workshop

_CELLS = 20_000  # training rows times trees
_N_TRIED = 6  # columns, in a step forward or backward
_TIE = 0.01  # of the loss
_SHARE_OF_TIME = 0.4


def select(job: Job, method: Selection) -> tuple[list[int], Curve]:
    """The positions of the user's columns to keep, and the loss against their number. Beyond ten, steps are a fifth."""
    truth, X, n_columns = job.bench.truth, job.workshop.inputs.X, len(job.probe.gains)
    step = len(job.development) * max(len(truth.classes) - 1, 1) // _CELLS + 1
    bench = replace(job.bench, folds=[(training[::step], validation) for training, validation in job.bench.folds[:4]])
    start = replace(
        BoostingRecipe.plan(X, job.workshop.kinds.is_category, truth, job.development), learning_rate=0.3, max_rounds=60
    )
    latest = (1 - _SHARE_OF_TIME) * job.clock.left if job.clock.is_real else -np.inf

    def boosting(columns: list[int]) -> Trial[Any]:
        return bench.run(start.on_columns(np.flatnonzero(np.isin(job.owners, columns)), job.development))

    def linear(columns: list[int]) -> Trial[Any]:
        is_used = np.isin(job.owners, columns)
        workshop = Workshop(Inputs(X[:, is_used]), Kinds(*(mask[is_used] for mask in job.workshop.kinds)), truth)
        return bench.run(CandidateRecipe(workshop, Candidate("linear", Plan("squashed"), Line(3))))

    everything = list(range(n_columns))
    run = min(boosting, linear, key=lambda judge: judge(everything).loss)
    sizes = sorted({*range(1, min(n_columns, 10)), *(round(n_columns * 0.8**i) for i in range(60))} - {0})
    ranked = np.argsort(
        -(_l1_strengths(job, bench) if method == "l1" or run is linear else job.probe.gains), kind="stable"
    ).tolist()
    tried = {n_columns: (ranked, run(ranked))}
    for size in sizes[:-1] if method == "forward" else sizes[-2::-1]:
        if job.clock.left < latest:
            break
        if method == "forward":
            kept = tried[max(n for n in tried if n < size)][0] if size > 1 else list[int]()
            others = [column for column in ranked if column not in kept]
            by_loss = sorted(others[: _N_TRIED + size - len(kept) - 1], key=lambda column: run([*kept, column]).loss)
            kept = kept + by_loss[: size - len(kept)]
        else:
            kept, last = tried[min(tried)]
            kept = kept if method == "l1" or run is linear else _by_gain(kept, last, job.owners)
            if method == "backward":
                doubtful, sure = kept[max(size + 1 - _N_TRIED, 0) :], kept[: max(size + 1 - _N_TRIED, 0)]
                kept = sure + sorted(doubtful, key=lambda column: -run([c for c in kept if c != column]).loss)
            kept = kept[:size]
        tried[size] = kept, run(kept)
    sizes = sorted(tried)
    least = min(trial.loss for _, trial in tried.values())
    kept = next(tried[size][0] for size in sizes if tried[size][1].loss <= least * (1 + _TIE))
    training, validation = zip(*((tried[size][1].training_loss, tried[size][1].loss) for size in sizes), strict=True)
    texts = job.owners[job.workshop.kinds.is_word].tolist()  # most of what they say is hidden from both judges
    return sorted({*kept, *texts}), Curve(truth.loss, tuple(map(float, sizes)), training, validation)


def _by_gain(columns: list[int], trial: Trial[BoostingRecipe], owners: Ints) -> list[int]:
    gains = np.bincount(
        owners[np.isin(owners, columns)], sum(each.booster.gain_by_column() for each in trial.predictors)
    )
    return sorted(columns, key=lambda column: -gains[column])


def _l1_strengths(job: Job, bench: Bench) -> Floats:
    """For each of the user's columns, the strongest L1 penalty under which a linear model keeps it."""
    rows, truth = bench.folds[0][0], bench.truth
    X, y = job.workshop.inputs.X[rows], truth.y[rows]
    dense = Dense.fit(X, job.workshop.kinds.is_category, "squashed")
    loss = losses.for_classes(len(truth.classes)) if truth.classes else losses.SquaredError()
    problem = Problem(dense.apply(X), y if truth.classes else y / (y.std() or 1.0), loss, truth.weight[rows])
    strengths, found = (problem.strongest_l1() or 1.0) * np.geomspace(0.95, 3e-3, 25), np.zeros(len(job.probe.gains))
    for strength, fit in zip(
        strengths, problem.path([L1(0.0, s) for s in strengths], Settings(stop=Stop(30, 1e-2))), strict=True
    ):
        np.maximum.at(found, job.owners[dense.sources[fit.model.coef.any(axis=0)]], strength)
    return found
