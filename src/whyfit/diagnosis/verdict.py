"""From measured gains to a verdict and the next steps.

A gap between training and validation loss proves nothing about a booster, which fits its training rows by
design. So trials decide: if more capacity helps, that is bias; if more rows or a stronger penalty help, variance.
Another kind of model that does better shows bias only if it beats this one's loss on its own training rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.report.diagnosis import Advice, Finding, Verdict
from whyfit.report.text import effect, percent

NO_CHANGE = "no change"

_BLOWN_UP = 0.25  # a test loss this far above the constant's
_MATTERS = 0.02  # a smaller gain is not worth acting on
_RULED_OUT = 0.05  # a gain whose interval ends below this is known to be small
_COMPARABLE = 0.4  # the lesser of two gains, as a share of the greater
_FEW_TEST_ROWS, _FEW_TEST_UNITS = 20, 8


@dataclass(frozen=True)
class Evidence:
    """Each gain is a share of the loss, and is from the validation rows unless it says otherwise."""

    n_test: int
    n_test_units: int  # independent ones: a group counts once
    over_constant: Estimate  # the model's, on the test rows
    over_constant_in_validation: Estimate
    from_moved_constant: Estimate | None  # of the test rows' own constant over that of training
    from_rows: Estimate  # of a doubling, by the learning curve
    from_capacity: Estimate | None = None
    from_restraint: Estimate | None = None  # of less capacity, a stronger penalty or fewer columns
    from_other: Estimate | None = None  # of another kind of model, or other columns made from the same
    other_over_constant: Estimate | None = None
    underfits: bool = True  # its training loss is above the other's validation loss
    is_apart: bool = False  # the test rows are later rows or unseen groups, and the validation rows are not
    has_leak: bool = False
    meets_baseline: bool = False
    is_portfolio: bool = False  # its capacity is the time that it has
    has_spare_rows: bool = False  # which the model could not take
    was_cut_short: bool = False
    has_one_class: bool = False  # among the test rows


class Judgement(NamedTuple):
    verdict: Verdict
    sentence: str
    advice: tuple[Advice, ...] = ()  # that no trial can show
    is_urgent: bool = False  # nothing else is worth doing until the score can be trusted


_MORE_ROWS = Advice("Collect more rows.", None, "add labelled rows and train again")
_USE_IT = Advice("Put it to use, and watch it.", None, "whyfit serve, whyfit monitor")
_MORE_COLUMNS = Advice("Add columns that say something new about the target.", None, "add columns and train again")


def helps(gain: Estimate | None) -> bool:
    return gain is not None and gain.low > 0 and gain.value >= _MATTERS


def is_small(gain: Estimate) -> bool:
    return not helps(gain) and gain.high < _RULED_OUT and gain.high - gain.low < 4 * _RULED_OUT


def judge(evidence: Evidence) -> Judgement:
    if evidence.has_leak and not evidence.has_one_class:
        return Judgement("suspect", "Suspect: the columns all but give the target away.", is_urgent=True)
    has_remedy = any(map(helps, (evidence.from_capacity, evidence.from_restraint, evidence.from_other)))
    has_remedy &= not evidence.is_portfolio
    too_few = Judgement("cannot_tell", "Cannot tell: there are too few rows to say what holds it back.", (_MORE_ROWS,))
    if evidence.has_one_class or (_is_scant(evidence) and not has_remedy):
        return too_few
    if _has_moved(evidence) and not has_remedy:
        recent = "Train on rows like those to be predicted, or predict the change since the last known value."
        advice = Advice(recent, None, "change the rows or the target and train again")
        return Judgement("cannot_tell", "Cannot tell: the test rows are too unlike the training rows.", (advice,))
    if evidence.is_apart and evidence.over_constant.low <= 0 and not (has_remedy and _has_signal(evidence)):
        sentence = "Cannot tell: it does well on shuffled rows, but on the test rows no better than a constant."
        return Judgement("cannot_tell", sentence, is_urgent=True)
    if evidence.over_constant.value < -_BLOWN_UP and not has_remedy:
        advice = Advice("Look for rows with extreme values: a few may carry all of the loss.", None, "whyfit mistakes")
        sentence = "Cannot tell: on the test rows, the model is far worse than a constant."
        return Judgement("cannot_tell", sentence, (advice,))
    if not _has_signal(evidence):
        best = max(filter(None, [evidence.over_constant, evidence.other_over_constant]), key=lambda gain: gain.high)
        if best.high < 2 * _RULED_OUT and (best.value < _MATTERS or _has_none_in_validation(evidence)):
            check = Advice("Check that each target belongs to its row.", None, "inspect the file")
            sentence = "No signal: these columns predict the target no better than a constant does."
            return Judgement("no_signal", sentence, (check, _MORE_COLUMNS), True)
        if not has_remedy:
            return too_few
    if evidence.meets_baseline:
        return Judgement("good", "Good: the model meets the given baseline.", (_USE_IT,))
    return _by_trials(evidence) or too_few._replace(sentence="Cannot tell: on these rows, the trials are too noisy.")


def _by_trials(evidence: Evidence) -> Judgement | None:
    capacity, restraint, other, rows = (
        gain.value if gain and helps(gain) else 0.0
        for gain in (evidence.from_capacity, evidence.from_restraint, evidence.from_other, evidence.from_rows)
    )
    bias, variance = max(capacity, other * evidence.underfits), max(rows, restraint, other * (not evidence.underfits))
    more_time = Advice("Give it more time, with a larger --budget.", evidence.from_capacity, "--budget")
    if bias and bias >= _COMPARABLE * variance:
        is_both = variance >= _COMPARABLE * bias
        cause = (
            "a freer model did better"
            if 2 * capacity >= bias
            else "another kind of model learned more from the same rows"
        )
        cause = "the later candidates were still helping" if evidence.is_portfolio else cause
        if is_both:
            also = "more rows helped too" if rows == variance else "holding it back helped too"
            return Judgement(
                "both", f"Both bias and variance: {cause}, and {also}.", (more_time,) * evidence.is_portfolio
            )
        return Judgement("high_bias", f"High bias: {cause}.", (*(more_time,) * evidence.is_portfolio, _MORE_COLUMNS))
    if variance:
        cause = "more rows helped" if rows == variance else "a steadier model did better"
        sentence = f"High variance: the model follows the accidents of its training rows, and {cause}."
        return Judgement("high_variance", sentence, _no_tuning(evidence))
    if evidence.was_cut_short:
        return Judgement("cannot_tell", "Cannot tell: the time allowed too few candidates.", (more_time,))
    gains = evidence.from_rows, evidence.from_capacity, evidence.from_restraint, evidence.from_other
    if all(is_small(gain) for gain in gains if gain is not None):
        sentence = "At the limit of these columns: neither a larger model nor more rows helped much."
        return Judgement("at_limit", sentence, (_MORE_COLUMNS, *_no_tuning(evidence)))
    if is_small(evidence.from_rows):
        sentence = "Cannot tell: more rows did not help, but the other trials are too close to call."
        return Judgement("cannot_tell", sentence, (_MORE_COLUMNS,))
    return None


def _no_tuning(evidence: Evidence) -> tuple[Advice, ...]:
    gain, tried = evidence.from_capacity, "the second half of the search" if evidence.is_portfolio else "a larger model"
    if gain is None or not is_small(gain) or helps(evidence.from_restraint):
        return ()
    return (Advice(f"Skip tuning: {tried} {effect(gain)}.", gain, NO_CHANGE),)


def _has_signal(evidence: Evidence) -> bool:
    in_test, in_validation, other = (
        evidence.over_constant,
        evidence.over_constant_in_validation,
        evidence.other_over_constant,
    )
    shows_in_validation = _MATTERS / 2 <= in_validation.low <= in_test.high  # and the test rows allow for it
    shows_in_test = in_test.low > 0 and not _has_none_in_validation(evidence)
    shows_in_test &= in_test.low >= _MATTERS / 2 or in_validation.low > 0
    return shows_in_test or shows_in_validation or (other is not None and other.low >= _MATTERS / 2)


def _has_none_in_validation(evidence: Evidence) -> bool:
    """Those rows are the more numerous, and their figure leans the model's way."""
    gains = filter(None, [evidence.over_constant_in_validation, evidence.other_over_constant])
    return all(gain.low <= 0 and gain.high < _MATTERS for gain in gains) and evidence.over_constant.low < _MATTERS


def _has_moved(evidence: Evidence) -> bool:
    moved = evidence.from_moved_constant
    return moved is not None and moved.low > _RULED_OUT and not _is_scant(evidence)


def _is_scant(evidence: Evidence) -> bool:
    return evidence.has_one_class or evidence.n_test < _FEW_TEST_ROWS or evidence.n_test_units < _FEW_TEST_UNITS


def doubts(evidence: Evidence) -> tuple[Finding, ...]:
    """What is amiss with the test rows."""
    found = []
    if evidence.n_test_units < _FEW_TEST_UNITS:
        units = counted(evidence.n_test_units, "independent row" if evidence.n_test < _FEW_TEST_UNITS else "group")
        message = f"The score rests on {units}, which is too few for its interval to mean anything."
        found.append(Finding("small_test", "warning", (), message, {"n_units": evidence.n_test_units}))
    if evidence.has_one_class:
        message = "All test rows have the same class, so the score says little."
        found.append(Finding("small_test", "warning", (), message, {}))
    if (moved := evidence.from_moved_constant) and _has_moved(evidence):
        message = f"The target has moved: on the test rows, their own average beats training's by {percent(moved)}."
        found.append(Finding("label_shift", "warning", (), message, {"share_of_loss_removed": moved.value}))
    return tuple(found)


def more_rows(evidence: Evidence, from_doubling: Estimate) -> tuple[Advice, ...]:
    if is_small(evidence.from_rows):
        action = f"Do not wait for more rows: twice as many would cut the loss by {percent(from_doubling)}."
        return (Advice(action, from_doubling, NO_CHANGE),)
    if not helps(evidence.from_rows):
        return ()
    if evidence.has_spare_rows:
        return (Advice("Use a model that takes all of the rows, such as the default.", None, "no --model"),)
    action = f"Collect more rows: twice as many should cut the loss by {percent(from_doubling, 0)}."
    return (Advice(action, from_doubling, _MORE_ROWS.how),)
