"""What is worth trying next, and how much it promises. It depends on the table's size, its kinds and what is known."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whyfit.features.arithmetic import polynomial, straightening
from whyfit.features.views import MOST_CLASSES, Plan
from whyfit.tabular.job import Job
from whyfit.tabular.portfolio.learners import Boosting, Learner, Line, Network, Shape, Trees, Words
from whyfit.tabular.warps import Power, straightening_power

_FAR = 60.0  # the learning rate times the rounds, where a quick booster was still learning at its end
_MOST_ROUNDS = 4000
_FEW_ROWS = 250
_LONGEST = 400  # epochs
_MAKING_COLUMNS = ("boosting with", "linear with", "linear in pieces", "network in pieces")


class Offer(NamedTuple):
    name: str
    learner: Learner
    plan: Plan
    promise: float  # its expected gain, in arbitrary units
    power: Power = "plain"


WORDS = Offer("words", Words(0.5), Plan("squashed", text="words"), 0)


@dataclass
class Situation:
    job: Job
    n_rows: int  # that a fold trains on
    distance: float = _FAR  # the learning rate times the rounds that a booster needs
    epochs: dict[str, tuple[int, int]] = field(default_factory=dict)  # each network's best, and how many it had
    weights: dict[str, float] = field(default_factory=dict)  # of the candidates so far

    @cached_property
    def power(self) -> Power:
        truth = self.job.bench.truth
        return "plain" if truth.classes else straightening_power(truth.y[self.job.development])

    @cached_property
    def rich(self) -> Plan:
        """With all the columns that the probe suggests."""
        return Plan(statistics=True, crosses=self.job.probe.useful_crosses(), terms=self.job.probe.useful_terms)

    @cached_property
    def smooth(self) -> Plan:
        """For networks and linear models."""
        X, probe = self.job.workshop.inputs.X, self.job.probe
        terms = straightening(X[self.job.development[:: len(X) // 5000 + 1]], probe.best_numbers(30))
        return Plan("squashed", statistics=True, crosses=self.rich.crosses, terms=terms)

    def shape(self, plan: Plan) -> Shape:
        """A guess, before the view is made."""
        workshop, bins, n_classes = self.job.workshop, self.job.probe.booster.bins, len(self.job.bench.truth.classes)
        n_outputs, n_bins = self.job.bench.truth.n_outputs, bins.n_bins[: bins.n_columns] - 1
        if plan.text and (counts := workshop.inputs.counts) is not None:
            return Shape(
                self.n_rows,
                int(np.diff(counts.indptr)[self.job.development].mean()) // (4 if plan.text == "words" else 1) + 1,
                n_outputs,
            )
        widths = np.ones(len(n_bins))
        if (plan := plan.reduced(workshop.pca)).style not in ("codes", "ordered"):
            of_number = np.minimum(n_bins - 1, 12) if plan.style == "pieces" else 1
            widths = np.where(workshop.kinds.is_category, np.minimum(n_bins, 40), of_number)
        n_made = len(plan.terms) + len(plan.crosses) * n_outputs * (n_classes <= MOST_CLASSES)
        most = workshop.pca if isinstance(workshop.pca, int) else np.inf
        return Shape(self.n_rows, int(min(widths.sum(), most)) + n_made + 1, n_outputs)

    def boosting(self, learner: Boosting, plan: Plan, effort: float, slowest: float = 0.025) -> Boosting:
        """With the lowest learning rate that `effort` seconds allow. Plainer trees have further to go."""
        affordable = int(min(max(effort / learner.step_seconds(self.shape(plan)), 8), _MOST_ROUNDS))
        distance = self.distance * (16 / learner.leaves) ** 0.4 * (1 + learner.is_random + learner.is_symmetric)
        rate = float(np.clip(1.2 * distance / affordable, slowest * max(10 / learner.leaves, 1) ** 0.7, 0.3))
        return replace(learner, rate=rate, n_steps=min(affordable, round((2.5 * distance + 2) / rate)))

    def network(self, learner: Network, plan: Plan, effort: float, n_epochs: int) -> Network:
        """Narrower, where that leaves more of the epochs."""
        choices = learner.hidden, tuple(width // 2 for width in learner.hidden), (64, 32)
        for hidden in choices[2 * (self.n_rows < _FEW_ROWS) :]:
            learner = replace(learner, hidden=hidden)
            affordable = int(effort / learner.step_seconds(self.shape(plan)))
            if affordable >= min(n_epochs, 25):
                break
        return replace(learner, n_steps=max(min(n_epochs, affordable), 2))


def first_offer(situation: Situation, effort: float) -> Offer:
    """A cheap candidate that any table gets, and on which the learning curve is measured."""
    gains, workshop = situation.job.probe.booster.gain_by_column(), situation.job.workshop
    reads_terms = workshop.inputs.counts is not None and not workshop.pca
    if reads_terms and gains[workshop.kinds.is_word].sum() >= gains.sum() / 2:
        return WORDS
    learner = Boosting.quick(situation.n_rows)
    n_rounds = int(np.clip(effort / learner.step_seconds(situation.shape(Plan())), 4, 150))
    return Offer("quick boosting", learner.within(n_rounds), Plan(), 0)


def offers(situation: Situation, effort: float) -> Iterator[Offer]:
    """Each sized so that a fold takes up to `effort` seconds. PCA rules out those that make columns."""
    for offer in _every_offer(situation, effort):
        if not (situation.job.workshop.pca and (offer.plan.text or offer.name.startswith(_MAKING_COLUMNS))):
            yield offer


def _every_offer(situation: Situation, effort: float) -> Iterator[Offer]:
    yield from _text(situation)
    yield from _boosters(situation, effort)
    yield from _networks(situation, effort)
    ordered = replace(situation.rich, style="ordered", terms=())
    leaf_rows = 1 if situation.distance > 3 or not situation.job.bench.truth.classes else 4
    for name, learner, promise in [
        ("extra trees", Trees(True, leaf_rows), 5),
        ("random forest", Trees(False, leaf_rows + 1, 0.25), 2),
    ]:
        n_trees = int(np.clip(effort / learner.step_seconds(situation.shape(ordered)), 40, 200))
        yield Offer(name, replace(learner, n_steps=n_trees), ordered, promise, situation.power)

    smooth, power, X = situation.smooth, situation.power, situation.job.workshop.inputs.X
    yield Offer("linear", Line(10), smooth, 3, power)
    yield Offer("linear in pieces", Line(25), replace(smooth, style="pieces"), 3, power)
    squares = polynomial(situation.job.probe.best_numbers(8))
    yield Offer("linear with products", Line(2), replace(smooth, terms=smooth.terms + squares), 1, power)
    if (
        np.isnan(X[situation.job.development[:: len(X) // 2000 + 1]][:, situation.job.probe.best_numbers(10)])
        .any(axis=1)
        .mean()
        > 0.02
    ):
        yield Offer("linear with MICE", Line(3), replace(smooth, imputation="mice", scaling="robust"), 1, power)


def _text(situation: Situation) -> Iterator[Offer]:
    if situation.job.workshop.inputs.counts is None:
        return
    plan = Plan("squashed", text="runs")
    yield Offer("words and characters", Words(0.3), plan, 30)
    yield Offer("words", Words(0.5), replace(plan, text="words"), 10)
    yield Offer("words and characters, less penalised", Words(1.5), plan, 10)
    if len(situation.job.bench.truth.classes) == 2:
        yield Offer("words and characters by class ratio", Words(0.5), replace(plan, text="ratios"), 25)


def _boosters(situation: Situation, effort: float) -> Iterator[Offer]:
    rich, power, is_far = situation.rich, situation.power, situation.distance >= 10
    leaves = int(np.clip(situation.n_rows**0.5 / (3 if is_far else 8), 6, 127))
    min_rows = 20 if situation.job.bench.truth.classes and not is_far else 5
    usual, ordered = Boosting(leaves, min_rows), replace(rich, style="ordered")
    choices: list[tuple[str, Boosting, Plan, float, Power]] = [
        ("boosting with new columns", usual, rich, 12, power),
        ("boosting", replace(usual, column_share=0.4), Plan(), 5, "plain"),
        ("symmetric boosting", Boosting(64, 1, 4.0, 0.4, is_symmetric=True), ordered, 5, "plain"),
        ("random boosting", replace(usual, leaves=min(2 * leaves, 200), is_random=True), ordered, 5, power),
        ("shallow boosting", Boosting(4, 10, column_share=0.4), replace(rich, terms=()), 2 if is_far else 5, power),
        ("deep boosting", Boosting(min(4 * leaves, 255), min_rows // 2, 3.0, 0.35), rich, 3 if is_far else 1, "plain"),
    ]
    for name, learner, plan, promise, own_power in choices:
        yield Offer(name, situation.boosting(learner, plan, effort), plan, promise, own_power)


def _networks(situation: Situation, effort: float) -> Iterator[Offer]:
    """A network that was still learning at its end is offered again with more epochs."""
    smooth, has_classes = situation.smooth, bool(situation.job.bench.truth.classes)
    n_epochs = int(np.clip(situation.distance * 2, 8, 60) * (2 if situation.n_rows < 2000 else 1))
    dropout = 0.1 if has_classes or situation.distance < 10 else 0.0
    choices = [
        ("network", Network((256, 256), "mish", dropout), smooth, 9),
        ("network in pieces", Network((192, 96), "relu", dropout), replace(smooth, style="pieces"), 7),
    ]
    for name, learner, plan, promise in choices:
        wanted, earlier = n_epochs, name
        while name in situation.epochs:
            best, had = situation.epochs[name]
            earlier, name, wanted = (
                name,
                f"{name.split(',')[0]}, up to {3 * had} epochs",
                3 * had * (best >= 0.75 * had),
            )
        sized = situation.network(learner, plan, effort, min(wanted, _LONGEST))
        if earlier == name:
            yield Offer(name, sized, plan, promise, situation.power)
        elif sized.n_steps >= wanted / 2 > 0:
            yield Offer(name, sized, plan, promise * situation.weights.get(earlier, 0) * 3, situation.power)
