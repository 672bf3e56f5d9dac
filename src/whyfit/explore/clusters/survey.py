"""Each number of clusters is tried on folds of the sample, and the most that all stand apart is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.explore.clusters import methods
from whyfit.explore.clusters.measures import agreement
from whyfit.explore.clusters.methods import Maker, Method
from whyfit.explore.clusters.model import Rule, placed, size_of
from whyfit.explore.clusters.sample import Sample
from whyfit.explore.clusters.valleys import MOST_TESTED, Valleys, valleys

_FIRST_TRIED, _MORE_TRIED, _MOST_TRIED = 10, 5, 40
_ROWS_EACH = 5  # on average, in a cluster that is tried
_STEADY = 0.85
_WITNESSES = 3  # numbers of clusters that must show so many groups


@dataclass(frozen=True)
class Trial:
    method: Method
    k: int
    rule: Rule  # from the whole sample
    by_fold: tuple[Rule, ...]
    valleys: Valleys | None  # unless there are too many clusters
    silhouette: float
    stability: float  # the folds' mean agreement with `rule`
    unexplained: float  # the share of the variance that is left within the clusters

    @staticmethod
    def run(method: Method, makers: Sequence[Maker], sample: Sample, k: int) -> "Trial":
        """The last of `makers` is for the whole sample."""
        by_fold = [make(k) for make in makers[:-1]]
        is_direct = method == "hierarchical" or size_of(by_fold[0]) < k
        rule = makers[-1](k) if is_direct else methods.refined(by_fold, sample, sample.points)
        labels, *others = (placed(own, sample.points)[0] for own in (rule, *by_fold))
        return Trial(
            method,
            k,
            rule,
            tuple(by_fold),
            valleys(sample, labels, others, k) if k <= MOST_TESTED else None,
            float(sample.silhouettes(labels).mean()),
            float(np.mean([agreement(labels, own) for own in others])),
            _unexplained(sample.points, labels),
        )

    @cached_property
    def n_groups(self) -> int:
        return self.valleys.n_groups if self.valleys else 1

    @property
    def is_probable(self) -> bool:
        return self.n_groups == self.k or bool(self.valleys and self.valleys.are_probable and self.stability >= _STEADY)


@dataclass(frozen=True)
class Survey:
    trials: tuple[Trial, ...]  # by method, and then by rising k

    @staticmethod
    def run(tried: Sequence[Method], sample: Sample, n_distinct: int, asked: int | None) -> "Survey":
        most, trials = min(max(len(sample.rows) // _ROWS_EACH, 2), n_distinct, _MOST_TRIED), list[Trial]()
        for method in tried:
            makers = [methods.maker(method, sample, sample.points[rows]) for rows, _ in sample.folds]
            makers.append(methods.maker(method, sample, sample.points))
            own, top = list[Trial](), _FIRST_TRIED
            while ks := range(min(top, most), len(own) + 1, -1):
                own += threads.each(partial(Trial.run, method, makers, sample), ks)[::-1]
                if max(trial.n_groups for trial in own) >= top - 3:  # more groups keep appearing
                    top += _MORE_TRIED
            trials += own
            if asked and asked > len(own) + 1:
                trials.append(Trial.run(method, makers, sample, asked))
        return Survey(tuple(trials))

    @cached_property
    def clearest(self) -> Trial | None:
        """With the most clusters that all stand apart. Of two methods, the earlier one wins a tie."""
        clear = [trial for trial in self.trials if trial.n_groups == trial.k]
        return max(clear, key=lambda trial: trial.k, default=None)

    @cached_property
    def n_groups(self) -> int:
        """Of any shape: a bent or long one takes several clusters, which blend into each other."""
        seen = sorted((trial.n_groups for trial in self.trials), reverse=True)[_WITNESSES - 1 : _WITNESSES]
        return max([*seen, self.clearest.k if self.clearest else 1])

    def best_at(self, k: int) -> Trial:
        return max((trial for trial in self.trials if trial.k == k), key=lambda trial: trial.n_groups)

    def choice(self) -> Trial:
        """Where nothing stands apart, the most compact slices."""
        if probable := [trial for trial in self.trials if trial.is_probable]:
            return max(probable, key=lambda trial: (trial.k, trial.n_groups))
        if self.n_groups > 1:
            return self.best_at(self.n_groups)
        return max(self.by(self.trials[0].method), key=lambda trial: trial.silhouette * trial.stability)

    def by(self, method: Method) -> list[Trial]:
        return [trial for trial in self.trials if trial.method == method]


def _unexplained(points: Floats, labels: Ints) -> float:
    centred, sizes = points - points.mean(axis=0), np.maximum(np.bincount(labels), 1)
    between = sum((np.bincount(labels, values) ** 2 / sizes).sum() for values in centred.T)
    return float(1 - between / (np.square(centred).sum() or 1.0))
