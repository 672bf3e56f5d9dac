"""From measured gains to a verdict and the next steps.

A gap between training and validation loss proves nothing about a booster, which fits its training rows by
design. So trials decide: if more capacity helps, that is bias; if more rows help, that is variance.
"""

import shlex
from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.diagnosis.truth import Truth
from whyfit.report.diagnosis import Advice, Finding, Verdict
from whyfit.report.text import effect, percent, short

_LEAK = 0.95  # a column that alone removes this share of the constant's loss
_SAME_ORDER = 0.99  # or whose predictions have this rank correlation with a numeric target
_EXACT = 0.999  # or all columns together
_BLOWN_UP = 0.25  # a test loss this far above the constant's
_MATTERS = 0.02  # a smaller gain is not worth acting on
_RULED_OUT = 0.05  # a gain whose interval ends below this is known to be small
_FEW_TEST_ROWS, _FEW_TEST_UNITS = 20, 8

_SENTENCES: dict[Verdict, str] = {
    "suspect": "Suspect: one column all but gives the target away.",
    "no_signal": "No signal: these columns predict the target no better than a constant does.",
    "high_bias": "High bias: the model was still gaining when it reached its largest size.",
    "high_variance": "High variance: the model is short of rows. More rows helped; a larger model did not.",
    "both": "Both bias and variance: more rows helped, and the model was still gaining at its largest size.",
    "at_limit": "At the limit of these columns: neither a larger model nor more rows helped much.",
    "cannot_tell": "Cannot tell: there are too few rows to say what holds the model back.",
}


@dataclass(frozen=True)
class Evidence:
    """Each gain is a share of the loss."""

    n_test: int
    n_test_units: int  # independent ones: a group counts once
    over_constant: Estimate  # the model's, on the test rows
    over_constant_in_validation: Estimate
    best_column: str
    column_over_constant: Estimate  # that column's alone, on the test rows
    column_order: float  # the rank correlation of its predictions with a numeric target; 0 for classes
    from_moved_constant: Estimate  # of the test rows' own constant over that of training
    from_capacity: Estimate | None  # of the last step up that was tried, on the validation rows
    from_rows: Estimate  # of the last doubling, on the validation rows
    from_boosting: Estimate | None = None  # of a booster over another model, on the validation rows
    is_portfolio: bool = False  # its capacity is the time that it has
    has_spare_rows: bool = False  # which the model could not take
    was_cut_short: bool = False
    has_one_class: bool = False  # among the test rows


def helps(gain: Estimate | None) -> bool:
    return gain is not None and gain.low > 0 and gain.value >= _MATTERS


def is_small(gain: Estimate) -> bool:
    return not helps(gain) and gain.high < _RULED_OUT and gain.high - gain.low < 4 * _RULED_OUT


def rank_correlation(truth: Truth, predicted: Floats) -> float:
    """Trees cannot follow the tails of a target even from a copy of it, but they do get its order right."""
    if truth.classes or np.ptp(predicted) == 0 or np.ptp(truth.y) == 0:
        return 0.0
    ranks = [np.searchsorted(np.sort(v), v) + np.searchsorted(np.sort(v), v, "right") for v in (truth.y, predicted)]
    return float(np.corrcoef(ranks)[0, 1])


def _has_moved(evidence: Evidence) -> bool:
    return evidence.from_moved_constant.low > _RULED_OUT and not _is_scant(evidence)


def _is_outdone(evidence: Evidence) -> bool:
    return helps(evidence.from_boosting)


def _is_given_away(evidence: Evidence) -> bool:
    return evidence.column_over_constant.value >= _LEAK or evidence.column_order >= _SAME_ORDER


def _has_blown_up(evidence: Evidence) -> bool:
    return evidence.over_constant.value < -_BLOWN_UP and not (_is_scant(evidence) or _has_moved(evidence))


def _is_scant(evidence: Evidence) -> bool:
    return evidence.has_one_class or evidence.n_test < _FEW_TEST_ROWS or evidence.n_test_units < _FEW_TEST_UNITS


def decide(evidence: Evidence) -> Verdict:
    if evidence.has_one_class:
        return "cannot_tell"
    if (_is_given_away(evidence) or evidence.over_constant.value >= _EXACT) and evidence.n_test >= _FEW_TEST_UNITS:
        return "suspect"
    if _is_scant(evidence) or _has_moved(evidence) or _has_blown_up(evidence):
        return "cannot_tell"
    in_test, in_validation = evidence.over_constant, evidence.over_constant_in_validation
    shows_in_validation = _MATTERS / 2 <= in_validation.low <= in_test.high  # and the test rows allow for it
    if in_test.low <= 0 and not shows_in_validation and not _is_outdone(evidence):
        return "no_signal" if in_test.high < 2 * _RULED_OUT and in_test.value < _MATTERS else "cannot_tell"
    if helps(evidence.from_capacity) or _is_outdone(evidence):
        return "both" if helps(evidence.from_rows) else "high_bias"
    if helps(evidence.from_rows):
        return "high_variance"
    if evidence.was_cut_short:
        return "cannot_tell"
    gains = evidence.from_rows, evidence.from_capacity, evidence.from_boosting
    return "at_limit" if all(is_small(gain) for gain in gains if gain is not None) else "cannot_tell"


def sentence(verdict: Verdict, evidence: Evidence) -> str:
    if verdict == "cannot_tell" and _has_moved(evidence):
        return "Cannot tell: the test rows are too unlike the training rows."
    if verdict == "cannot_tell" and _has_blown_up(evidence):
        return "Cannot tell: on the test rows, the model is far worse than a constant."
    if verdict == "cannot_tell" and evidence.was_cut_short and not _is_scant(evidence):
        return "Cannot tell: the time allowed too few candidates."
    if verdict == "high_variance" and not (evidence.from_capacity and is_small(evidence.from_capacity)):
        return "High variance: the model is short of rows."
    if verdict == "cannot_tell" and is_small(evidence.from_rows) and not _is_scant(evidence):
        return "Cannot tell: more rows did not help, but the other trials are too close to call."
    if verdict == "suspect" and not _is_given_away(evidence):
        return "Suspect: the columns together determine the target."
    if verdict in ("high_bias", "both") and evidence.is_portfolio:
        return "Short of time: the later candidates were still helping." + " More rows helped too." * (
            verdict == "both"
        )
    if verdict in ("high_bias", "both") and _is_outdone(evidence):
        more_rows = " More rows helped too." * (verdict == "both")
        return f"The kind of model holds it back: boosting learned more from the same rows.{more_rows}"
    return _SENTENCES[verdict]


def doubts(verdict: Verdict, evidence: Evidence) -> list[Finding]:
    """The reasons not to take the score at its word."""
    found = []
    if verdict == "suspect" and not _is_given_away(evidence):
        message = (
            "The model is all but perfect. Is the target worked out from other columns, such as a total from its parts?"
        )
        found.append(Finding("leak", "critical", (), message, {"share_of_loss_removed": evidence.over_constant.value}))
    elif verdict == "suspect":
        column, gain = evidence.best_column, evidence.column_over_constant
        message = f"{short(column)} alone removes {gain.value:.1%} of the loss. Is it known at the time of prediction?"
        found.append(Finding("leak", "critical", (column,), message, {"share_of_loss_removed": gain.value}))
    if evidence.n_test_units < _FEW_TEST_UNITS:
        units = counted(evidence.n_test_units, "independent row" if evidence.n_test < _FEW_TEST_UNITS else "group")
        message = f"The score rests on {units}, which is too few for its interval to mean anything."
        found.append(Finding("small_test", "warning", (), message, {"n_units": evidence.n_test_units}))
    if evidence.has_one_class:
        found.append(
            Finding("small_test", "warning", (), "All test rows have the same class, so the score says little.", {})
        )
    if _has_moved(evidence):
        moved = evidence.from_moved_constant
        message = f"The target has moved: on the test rows, their own average beats training's by {percent(moved)}."
        found.append(Finding("label_shift", "warning", (), message, {"share_of_loss_removed": moved.value}))
    return found


def advise(verdict: Verdict, evidence: Evidence) -> tuple[Advice, ...]:
    """What only the user can do, best first."""
    more_rows = Advice("Collect more rows.", None, "add labelled rows and train again")
    more_columns = Advice("Add columns that say something new about the target.", None, "add columns and train again")
    larger = Advice("Train a larger model, or for longer.", None, "fit an estimator from whyfit.learners")
    if (gain := evidence.from_boosting) is not None and helps(gain):
        larger = Advice(f"Use --model boosting, which {effect(gain)}.", gain, "--model boosting")
    elif evidence.is_portfolio:
        larger = Advice("Give it more time, with a larger --budget.", evidence.from_capacity, "--budget")
    if evidence.has_spare_rows:
        more_rows = Advice("Use a model that takes all of the rows, such as the default.", None, "no --model")
    tried = "the second half of the search" if evidence.is_portfolio else "a larger model"
    no_tuning = [
        Advice(f"Skip tuning: {tried} {effect(gain)}.", gain, "no change")
        for gain in [evidence.from_capacity]
        if gain and is_small(gain)
    ]
    option = f"--drop {shlex.quote(evidence.best_column)}"
    by_verdict = {
        "suspect": [Advice(f"If it is not known in time, train again with {option}", None, option)],
        "no_signal": [
            Advice("Check that each target belongs to its row.", None, "inspect the file"),
            more_columns,
        ],
        "high_bias": [larger, more_columns],
        "high_variance": [more_rows, *no_tuning],
        "both": [larger, more_rows] if larger.gain else [more_rows, larger],
        "at_limit": [more_columns, *no_tuning],
    }
    if verdict == "cannot_tell" and _has_moved(evidence):
        recent = "Train on rows like those to be predicted, or predict the change since the last known value."
        return (Advice(recent, None, "change the rows or the target and train again"),)
    if verdict == "suspect" and not _is_given_away(evidence):
        return (Advice("Leave out, with --drop, the columns that are not known in time.", None, "--drop"),)
    if verdict == "cannot_tell" and _has_blown_up(evidence):
        return (
            Advice("Look for rows with extreme values: a few may carry all of the loss.", None, "inspect the file"),
        )
    if verdict == "cannot_tell" and evidence.was_cut_short and not _is_scant(evidence):
        return (larger,)
    if verdict == "cannot_tell" and is_small(evidence.from_rows) and not _is_scant(evidence):
        return (more_columns,)
    return tuple(by_verdict.get(verdict, [more_rows]))
