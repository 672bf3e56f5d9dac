"""From measured gains to a verdict and the next steps.

A gap between training and validation loss proves nothing about a booster, which fits its training rows by
design. So trials decide: if more capacity helps, that is bias; if more rows help, that is variance.
"""

import shlex
from dataclasses import dataclass

from whyfit.core.intervals import Estimate
from whyfit.report.diagnosis import Advice, Finding, Verdict
from whyfit.report.text import effect, short

_LEAK = 0.95  # a column that alone removes this share of the constant's loss
_MATTERS = 0.02  # a smaller gain is not worth acting on
_RULED_OUT = 0.05  # a gain whose interval ends below this is known to be small
_FEW_TEST_ROWS = 20

SENTENCES: dict[Verdict, str] = {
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
    over_constant: Estimate  # the model's, on the test rows
    over_constant_in_validation: Estimate
    best_column: str
    column_over_constant: Estimate  # that column's alone, on the test rows
    from_capacity: Estimate  # of the last step up that was tried, on the validation rows
    from_rows: Estimate  # of the last doubling, on the validation rows


def helps(gain: Estimate) -> bool:
    return gain.low > 0 and gain.value >= _MATTERS


def is_small(gain: Estimate) -> bool:
    return not helps(gain) and gain.high < _RULED_OUT and gain.high - gain.low < 4 * _RULED_OUT


def decide(evidence: Evidence) -> Verdict:
    if evidence.column_over_constant.value >= _LEAK:
        return "suspect"
    if evidence.n_test < _FEW_TEST_ROWS:
        return "cannot_tell"
    in_test, in_validation = evidence.over_constant, evidence.over_constant_in_validation
    shows_in_validation = _MATTERS / 2 <= in_validation.low <= in_test.high  # and the test rows allow for it
    if in_test.low <= 0 and not shows_in_validation:
        return "no_signal" if in_test.high < 2 * _RULED_OUT and in_test.value < _MATTERS else "cannot_tell"
    if helps(evidence.from_capacity):
        return "both" if helps(evidence.from_rows) else "high_bias"
    if helps(evidence.from_rows):
        return "high_variance"
    return "at_limit" if is_small(evidence.from_rows) and is_small(evidence.from_capacity) else "cannot_tell"


def leak(evidence: Evidence) -> Finding:
    column, gain = evidence.best_column, evidence.column_over_constant
    message = f"{short(column)} alone removes {gain.value:.1%} of the loss. Is it known at the time of prediction?"
    return Finding("leak", "critical", (column,), message, {"share_of_loss_removed": gain.value})


def advise(verdict: Verdict, evidence: Evidence) -> tuple[Advice, ...]:
    """What only the user can do, best first."""
    more_rows = Advice("Collect more rows.", None, "add labelled rows and train again")
    more_columns = Advice("Add columns that say something new about the target.", None, "add columns and train again")
    larger = Advice("Boost for longer, or with larger trees.", None, "fit an estimator from whyfit.learners")
    no_tuning = Advice(
        f"Skip tuning: a larger model {effect(evidence.from_capacity)}.", evidence.from_capacity, "no change"
    )
    option = f"--drop {shlex.quote(evidence.best_column)}"
    by_verdict = {
        "suspect": [Advice(f"If it is not known in time, train again with {option}", None, option)],
        "no_signal": [
            Advice("Check that each target belongs to its row.", None, "inspect the file"),
            more_columns,
        ],
        "high_bias": [larger, more_columns],
        "high_variance": [more_rows, no_tuning],
        "both": [more_rows, larger],
        "at_limit": [more_columns, no_tuning],
    }
    return tuple(by_verdict.get(verdict, [more_rows]))
