"""Remedies, each tried on the same folds; those that help are measured again on the test rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.diagnosis.chapter import Chapter, cause_of
from whyfit.diagnosis.trials import Bench, Predictor, Recipe, Trial, curve, thinned
from whyfit.report.diagnosis import Advice, Curve, Outcome
from whyfit.report.sections import Bar, BarPlot, Table
from whyfit.report.text import effect, figure, percent

Kind = Literal[
    "more capacity",
    "less capacity",
    "more regularisation",
    "less regularisation",
    "fewer columns",
    "products",
    "scaling",
    "another family",
    "class weights",
    "transformed target",
    "calibration",
    "doubtful labels",
]

FREEING: tuple[Kind, ...] = ("more capacity", "less regularisation")
RESTRAINING: tuple[Kind, ...] = ("less capacity", "more regularisation", "fewer columns")
RESHAPING: tuple[Kind, ...] = ("another family", "products", "scaling", "transformed target")

_WORTH_DOING = 0.005  # of the loss
_NO_CHANGE = 0.002


class Remedy(NamedTuple):
    kind: Kind
    action: str
    how: str  # empty where it is not for the user to do
    recipe: Recipe


class Dial(NamedTuple):
    """A setting, and the steps that lead away from its value to either side, nearest first."""

    name: str
    value: float
    sides: Sequence[Sequence[tuple[float, Remedy]]]


class Without(NamedTuple):
    """A recipe that does not train on some rows."""

    recipe: Recipe
    rows: Ints

    def fit(self, training: Ints, validation: Ints) -> Predictor:
        return self.recipe.fit(np.setdiff1d(training, self.rows), validation)


@dataclass
class Remedies:
    bench: Bench
    base: Trial[Any]
    subject: str  # what `base` is, such as "a quick booster"
    test: Ints
    has_time: Callable[[], bool] = lambda: True
    is_stand_in: bool = False  # for the model, whose verdict and advice it then does not decide
    outcomes: list[Outcome] = field(default_factory=list)
    curves: dict[str, Curve] = field(default_factory=dict)
    untried: dict[str, str] = field(default_factory=dict)  # each action, with the reason
    leader: Trial[Any] | None = None  # the trial with the least loss

    def add(self, remedy: Remedy, adjusts: bool | None = None) -> Trial[Any] | None:
        """`adjusts` overrides the bench's choice of whether to calibrate."""
        if not (tried := self._try(remedy, self.bench.adjusts if adjusts is None else adjusts)):
            return None
        self.outcomes.append(tried[1])
        return tried[0]

    def turn(self, dial: Dial) -> None:
        """Step to each side while that helps, or the model is no better than a constant. Note each side's best."""
        trials, is_stuck = {dial.value: self.base}, self.base.loss > 0.99 * self._constant_loss
        for side in dial.sides:
            outcomes = list[Outcome]()
            for value, remedy in side:
                if not (tried := self._try(remedy, self.bench.adjusts)):
                    break
                least = min([self.base.loss, *(each.loss for each in outcomes)])
                trials[value] = tried[0]
                outcomes.append(tried[1])
                has_stalled = tried[0].loss > least * (1 + (_NO_CHANGE if is_stuck else -_NO_CHANGE))
                if has_stalled and (len(outcomes) > 1 or tried[1].gain.high < 0):
                    break
            self.outcomes += sorted(outcomes, key=lambda outcome: outcome.loss)[:1]
        if len(trials) > 1:
            self.curves[dial.name] = curve(self.bench, sorted(trials), [trials[value] for value in sorted(trials)])

    def best(self, kinds: Sequence[Kind]) -> Estimate | None:
        """The surest gain among these kinds."""
        return max((_in_all(each) for each in self.outcomes if each.remedy in kinds), key=lambda g: g.low, default=None)

    def chapter(self) -> Chapter:
        ranked = sorted(self.outcomes, key=lambda outcome: outcome.loss)
        winners = [each for each in ranked if each.confirmed and each.confirmed.value > 0]
        others = [each for each in ranked if each not in winners]
        advice = tuple(
            Advice(f"{each.action}: in a trial, that {effect(each.confirmed)}.", each.confirmed, each.how)
            for each in winners
            if each.how and each.confirmed
        )
        method = (
            f"Each remedy was tried on {self.subject}, whose {METRICS[self.bench.truth.loss].title} on the validation "
            f"rows is {figure(self.base.loss)}. A gain is the share of that which it removed. Those that helped were "
            "measured again on the test rows, which had no part in picking them."
        )
        bars = tuple(
            Bar(each.remedy, 100 * max(each.gain.value, -1), _within(each.gain), each not in winners)
            for each in {each.remedy: each for each in reversed(ranked)}.values()
        )
        helped = tuple(
            (each.action, percent(each.gain), percent(each.confirmed), each.how or "the portfolio tries this itself")
            for each in winners
            if each.confirmed
        )
        idle = tuple((each.action, percent(each.gain), _why_not(each)) for each in others)
        tables = (
            Table(("remedy", "gain", "on the test rows", "how"), helped, "What helped"),
            Table(("remedy", "gain", ""), idle, "What did not help"),
            Table(("remedy", "why"), tuple(self.untried.items()), "What could not be tried"),
        )
        bars = tuple(sorted(bars, key=lambda bar: -bar.value))
        plot = BarPlot("What each remedy gained", "% of the validation loss", bars)
        return Chapter(
            (method,),
            (plot,) * bool(bars),
            tuple(table for table in tables if table.rows),
            advice=advice * (not self.is_stand_in),
        )

    def _try(self, remedy: Remedy, adjusts: bool) -> tuple[Trial[Any], Outcome] | None:
        """The trial is kept without its models, which may be large."""
        try:
            if not self.has_time():
                raise TimeoutError
            trial = replace(self.bench, adjusts=adjusts).run(remedy.recipe)
            if not math.isfinite(trial.loss):
                raise ValueError("its loss is not a number")
            gain, confirmed = self.bench.gain(self.base, trial), None
            if gain.low > -gain.value / 2 and gain.value >= _WORTH_DOING:  # nine to one that it is real
                rows = np.tile(thinned(self.test), len(trial.predictors))
                confirmed = self.bench.truth.take(rows).gain(self._base_on_test, self._on_test(trial))
        except Exception as error:  # noqa: BLE001  (a user's estimator may refuse a setting in any way)
            self.untried[remedy.action] = "the time ran out" if isinstance(error, TimeoutError) else cause_of(error)
            return None
        trial = replace(trial, predictors=[])
        self.leader = min(self.leader or self.base, trial, key=lambda each: each.loss)
        return trial, Outcome(*remedy[:3], trial.loss, gain, confirmed)

    def _on_test(self, trial: Trial[Any]) -> Floats:
        """Each fold's model's predictions, end to end."""
        return np.concatenate([trial.adjusted(predictor(thinned(self.test))) for predictor in trial.predictors])

    @cached_property
    def _base_on_test(self) -> Floats:
        return self._on_test(self.base)

    @cached_property
    def _constant_loss(self) -> float:
        return self.bench.validation.loss_of(self.bench.validation.constant())


def _in_all(outcome: Outcome) -> Estimate:
    """Both measurements, each by its precision; or the test rows', where they contradict the other."""
    first, second = outcome.gain, outcome.confirmed
    if second is None or (second.high < first.low and second.low <= 0):
        return second or first
    precisions = [1 / max((each.high - each.low) / 2, 1e-9) ** 2 for each in (first, second)]
    value, reach = float(np.average([first.value, second.value], weights=precisions)), sum(precisions) ** -0.5
    return Estimate(value, value - reach, value + reach)


def _within(gain: Estimate) -> tuple[float, float]:
    """In per cent, and cut off where the loss doubles."""
    return 100 * max(gain.low, -1), 100 * max(gain.high, -1)


def _why_not(outcome: Outcome) -> str:
    if outcome.confirmed:
        return f"not borne out on the test rows: {percent(outcome.confirmed)}"
    return "worse" if outcome.gain.high < 0 else "too small to matter" if outcome.gain.low > 0 else "no clear change"
