"""The chosen clustering on all rows, and what becomes of it on halves of the sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import InputError
from whyfit.core.intervals import Estimate, plain_mean
from whyfit.data.splits import at_most
from whyfit.explore.clusters import methods
from whyfit.explore.clusters.density import Density
from whyfit.explore.clusters.measures import SILHOUETTE_ROWS, agreement, distances_of, jaccard, silhouettes
from whyfit.explore.clusters.methods import Method
from whyfit.explore.clusters.model import NOISE, Rule, misfits_of, placed, renumbered, size_of
from whyfit.explore.clusters.sample import SAMPLE_ROWS, Sample
from whyfit.explore.clusters.survey import Survey, Trial

_MOST_ROWS = {"kmeans": 2_000_000, "mixture": 200_000, "dbscan": 20_000}
_ROWS_AT_ONE_RADIUS = 100_000
_N_HALVES = 10


@dataclass(frozen=True)
class Fit:
    method: Method
    rule: Rule
    n_rows: int  # that it was fitted on
    again: Callable[[Floats], Rule | None]  # the same on other points
    trial: Trial | None = None
    density: Density | None = None


def by_count(points: Floats, sample: Sample, trial: Trial) -> Fit:
    def again(some: Floats) -> Rule:
        return methods.maker(trial.method, sample, some)(trial.k)

    if trial.method == "hierarchical":
        return Fit(trial.method, trial.rule, len(sample.rows), again, trial)
    own = points[at_most(np.arange(len(points)), _MOST_ROWS[trial.method], sample.seed)]
    return Fit(trial.method, methods.refined([trial.rule], sample, own), len(own), again, trial)


def by_density(points: Floats, sample: Sample, eps: float | None, min_rows: int | None, wanted: int | None) -> Fit:
    own = points[at_most(np.arange(len(points)), _ROWS_AT_ONE_RADIUS if eps else _MOST_ROWS["dbscan"], sample.seed)]
    density = Density.choose(own, eps, min_rows, wanted)
    if (rule := density.fit(own)) is None:
        raise InputError(
            f"DBSCAN finds no cluster: no row has {density.min_rows:,} rows within {density.eps:.3g}. "
            "Raise --eps or lower --min-rows."
        )
    return Fit("dbscan", rule, len(own), lambda some: density.fit(some, len(some) / len(own)), density=density)


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    sample: Sample
    survey: Survey
    order: Ints  # the rule's clusters, the largest first
    labels: Ints  # of all rows, numbered in that order
    by_half: tuple[Ints, ...]  # of the sample, by fits on random halves of it
    unseen: Ints  # the rows of the sample that the first of those left out
    misfits: Floats  # of any rows that it left out, stray ones included

    @staticmethod
    def of(fit: Fit, points: Floats, sample: Sample, survey: Survey) -> "Outcome":
        found = placed(fit.rule, points)[0]
        order = np.argsort(-np.bincount(found + 1, minlength=size_of(fit.rule) + 1)[1:], kind="stable")
        random, n_rows = np.random.default_rng(sample.seed), len(sample.rows)
        shuffles = [random.permutation(n_rows) for _ in range(_N_HALVES)]
        rules = threads.each(lambda rows: fit.again(sample.points[rows[::2]]), shuffles)
        by_half = tuple(placed(rule, sample.points)[0] if rule else np.full(n_rows, NOISE) for rule in rules)
        unseen, others = shuffles[0][1::2], np.setdiff1d(np.arange(len(points)), sample.rows[shuffles[0][::2]])
        misfits = misfits_of(rules[0] or fit.rule, points[at_most(others, SAMPLE_ROWS, sample.seed)])
        return Outcome(fit, sample, survey, order, renumbered(found, order), by_half, unseen, misfits)

    @property
    def k(self) -> int:
        return len(self.order)

    @cached_property
    def of_sample(self) -> Ints:
        return np.asarray(self.labels[self.sample.rows])

    @cached_property
    def silhouette(self) -> Estimate:
        rows = self.unseen[:SILHOUETTE_ROWS]
        return plain_mean(silhouettes(distances_of(self.sample.points[rows]), self.by_half[0][rows]))

    @cached_property
    def stability(self) -> Estimate:
        found = plain_mean(np.array([agreement(self.of_sample, labels) for labels in self.by_half]))
        return Estimate(found.value, found.low, min(found.high, 1.0))

    def recoveries(self, n_clusters: int) -> Floats:
        """For each of the first clusters, its mean similarity with the most alike on each half (Hennig 2007)."""
        own = np.where(self.of_sample < n_clusters, self.of_sample, NOISE)
        return np.asarray(np.mean([jaccard(own, labels, n_clusters).max(axis=1) for labels in self.by_half], axis=0))

    def in_one_cloud(self) -> Estimate:
        """The silhouette that k-means gets in one Gaussian cloud of the same size and shape."""
        random, centred = np.random.default_rng(self.sample.seed), self.sample.points - self.sample.points.mean(axis=0)
        n_rows = min(len(self.unseen), SILHOUETTE_ROWS)
        fitted, others = random.normal(size=(2, n_rows, min(centred.shape))) @ np.linalg.qr(centred, "r")
        labels = placed(methods.maker("kmeans", self.sample, fitted)(self.k), others)[0]
        return plain_mean(silhouettes(distances_of(others), labels))
