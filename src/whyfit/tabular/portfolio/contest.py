"""The candidates that have been tried, their present vote, and the time that is left for more."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cached_property

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.clock import OutOfTime, now
from whyfit.diagnosis.trials import Trial
from whyfit.features.samples import Sample
from whyfit.learners.fitted import best_step
from whyfit.tabular.job import Job
from whyfit.tabular.leaderboard import Standing
from whyfit.tabular.portfolio import voting
from whyfit.tabular.portfolio.learners import Boosting, Network
from whyfit.tabular.portfolio.offers import Offer, Situation
from whyfit.tabular.workshop import Candidate, CandidateRecipe

_MOST_BYTES = 700 * 2**20  # that the folds of one candidate may hold at once
_VOTING_ROWS = 6_000  # for the vote that steers the search
_KEPT, _KEPT_BYTES = 12, 150 * 2**20  # candidates without a vote, in case the last vote wants them
_SECONDS_PER_BYTE = 1.5e-8  # to save
_SECONDS_PER_CELL = 1.2e-8  # to make a view


@dataclass
class Entry:
    offer: Offer
    trial: Trial[CandidateRecipe]
    seconds: float  # of one fold, on one core
    weight: float = 0.0

    @cached_property
    def n_bytes(self) -> int:
        return sum(_bytes_in(fitted.learned) for fitted in self.trial.predictors)


@dataclass
class Contest:
    job: Job
    situation: Situation
    growth: float  # the rows of the last fit over a fold's; 0 where the folds' models are kept instead
    reserve: float  # seconds, for the diagnosis
    entries: list[Entry] = field(default_factory=list)
    standings: dict[str, Standing] = field(default_factory=dict)
    history: list[tuple[float, Floats]] = field(default_factory=list)  # after each entry, the time and the vote
    slowness: dict[str, float] = field(default_factory=dict)  # by family: measured seconds over modelled ones

    @property
    def n_threads(self) -> int:
        """A plan without a budget is the same on any machine."""
        return threads.count() if self.job.clock.is_real else 2

    @property
    def turns(self) -> float:
        """How many folds' time a candidate takes."""
        return max(math.ceil(len(self.job.bench.folds) / self.n_threads), 1)

    @property
    def free(self) -> float:
        """The seconds that the last fits, the diagnosis and saving the model will not need."""
        seconds = [entry.seconds * self.growth for entry in self.entries if entry.weight] or [0.0]
        n_bytes = sum(entry.n_bytes for entry in self.entries if entry.weight) / len(self.job.bench.folds)
        saving = n_bytes * _SECONDS_PER_BYTE * self.job.clock.is_real
        return self.job.clock.left - self.reserve - saving - max(sum(seconds) / self.n_threads, *seconds)

    @property
    def _usual_slowness(self) -> float:
        return float(np.median([*self.slowness.values()] or [1.0]))

    def effort(self, share: float) -> float:
        """The modelled seconds of a fold, for a candidate that takes this share of the free time."""
        return share * max(self.free, 0.0) / (self.turns + self.growth / self.n_threads) / self._usual_slowness

    def seconds_for(self, offer: Offer) -> float:
        """Its folds, and its part in the last fits."""
        shape, learner = self.situation.shape(offer.plan), offer.learner
        modelled = learner.step_seconds(shape) * learner.n_steps + _SECONDS_PER_CELL * shape.n_rows * shape.width
        slowness = self.slowness.get(learner.family, self._usual_slowness)
        return modelled * slowness * (self.turns + self.growth / self.n_threads)

    def run(self, offer: Offer, more_rows: Callable[[Ints], Sample] | None = None) -> Entry | None:
        """Try a candidate. One that fails, or would not fit in memory or in time, is noted and skipped."""
        job, shape, steps = self.job, self.situation.shape(offer.plan), list[float]()
        if self.entries and 24 * shape.n_rows * shape.width * min(len(job.bench.folds), 2) > _MOST_BYTES:
            return self._skip(offer, "it would not fit in memory")
        deadline = now() + self.free + 0.03 * job.clock.seconds if job.clock.is_real and self.entries else math.inf

        def spend(seconds: float) -> None:
            steps.append(seconds)
            if now() > deadline:
                raise OutOfTime

        recipe = CandidateRecipe(
            job.workshop, Candidate(offer.name, offer.plan, offer.learner, offer.power, more_rows), spend
        )
        adjusts = not isinstance(offer.learner, Boosting) or offer.power != "plain" or bool(job.workshop.resample)
        started = now()
        try:
            trial = replace(job.bench, adjusts=adjusts, scores_training=not self.entries).run(recipe)
        except OutOfTime:
            return self._skip(offer, "the time ran out", is_news=False)
        except (ValueError, MemoryError) as error:
            if not self.entries:
                raise
            return self._skip(offer, str(error).rstrip(".") or "the memory ran out")
        if not math.isfinite(trial.loss):
            return self._skip(offer, "its loss is not a number")
        modelled = math.fsum(steps) / len(job.bench.folds) + _SECONDS_PER_CELL * shape.n_rows * shape.width
        job.clock.reported += modelled * self.turns + 0.01
        measured = now() - started if job.clock.is_real else None
        if measured is not None and measured > 0.02 * job.clock.seconds:
            self.slowness[offer.learner.family] = measured / self.turns / modelled
        self.standings[offer.name] = Standing(offer.name, trial.loss, 0.0, measured and round(measured, 2))
        self.entries.append(entry := Entry(offer, trial, modelled if measured is None else measured / self.turns))
        self._learn_from(entry)
        self._vote()
        return entry

    def drop(self, entry: Entry) -> None:
        self.entries = [other for other in self.entries if other is not entry]
        self._vote()

    def _skip(self, offer: Offer, reason: str, is_news: bool = True) -> Entry | None:
        self.standings[offer.name] = Standing(offer.name, None, 0.0, None, f"skipped: {reason}")
        if is_news:
            self.job.notes.add(f"Skipped the candidate {offer.name!r}: {reason}.")
        return None

    def _learn_from(self, entry: Entry) -> None:
        learner, models = entry.offer.learner, tuple(fitted.learned.learner for fitted in entry.trial.predictors)
        if isinstance(learner, Network):
            self.situation.epochs[entry.offer.name] = best_step(models) + 1, learner.n_steps
        elif isinstance(learner, Boosting) and len(self.entries) == 1 and best_step(models) < 0.9 * learner.n_steps:
            self.situation.distance = max(best_step(models) * learner.rate * (learner.leaves / 16) ** 0.4, 1.0)

    def _vote(self) -> None:
        truth = self.job.bench.validation
        some = np.arange(len(truth.y))[:: len(truth.y) // _VOTING_ROWS + 1]
        weights = voting.greedy([entry.trial.predicted[some] for entry in self.entries], truth.take(some), 12)
        self.history.append(
            (self.job.clock.elapsed, voting.Vote(weights).of([e.trial.predicted for e in self.entries]))
        )
        for entry, weight in zip(self.entries, weights, strict=True):
            entry.weight = self.situation.weights[entry.offer.name] = float(weight)
        idle = sorted((entry for entry in self.entries if not entry.weight), key=lambda entry: entry.trial.loss)
        sizes = np.cumsum([entry.n_bytes for entry in idle])
        dropped = idle[min(_KEPT, int(sizes.searchsorted(_KEPT_BYTES))) :]
        self.entries = [entry for entry in self.entries if not any(entry is other for other in dropped)]


def _bytes_in(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    parts = value if isinstance(value, tuple) else vars(value).values() if is_dataclass(value) else ()
    return sum(map(_bytes_in, parts))
