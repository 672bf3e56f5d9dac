"""Whether the states are regimes, and what to try instead."""

from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.states.choosing import MOST_CHOSEN, chosen
from whyfit.explore.states.study import Study
from whyfit.report.diagnosis import Advice, Finding, Verdict

_FEWEST_TEST_ROWS, _LEAST_LEAD = 10, 0.01  # nats per row

_USE = Advice("Give each row its state.", None, "whyfit predict")
_MORE_ROWS = Advice("Collect a longer sequence.", None, "add rows")
_ORDER = Advice("Check the order: --time sorts the rows, and --group parts mixed sequences.", None, "--time COLUMN")
_CHANGES = Advice("Look for regimes in the changes from row to row, in place of the levels.", None, "use differences")
_FEWER_COLUMNS = Advice("Leave out columns that drift or follow the calendar.", None, "--drop COLUMN")


def judge(study: Study) -> tuple[Judgement, tuple[Finding, ...]]:
    kind, verdict, sentence, advice = _ruling(study)
    findings = (Finding(kind, "note", (), sentence, {}),) if kind else ()
    return Judgement(verdict, sentence, advice), findings


def _ruling(study: Study) -> tuple[str, Verdict, str, tuple[Advice, ...]]:
    k, best, rival = study.final.k, chosen(study.trials).k, study.leads["autoregression"]
    remembers = study.tested_k > 1 and min(study.leads[name].low for name in ("no_memory", "one_state")) > 0
    if study.n_test < _FEWEST_TEST_ROWS:
        return "", "cannot_tell", "Cannot tell whether there are regimes: there are too few rows.", (_MORE_ROWS,)
    is_drift = rival.high < 0 and study.drift.low > _LEAST_LEAD
    if 1 < best < k and not (is_drift and best > k / 3):  # far too many states lose to autoregression by overfitting
        fewer = Advice(f"Leave --k out, to get {best}.", None, "no --k")
        sentence = f"{k} states are too many: {best} would do."
        return "spare_states", "high_variance", sentence, (fewer,)
    if is_drift:
        how = "drifts or cycles smoothly" if study.has_numbers else "follows from its last symbol"
        sentence = f"Not shown to be regimes: plain autoregression predicts the rows better, as when a series {how}."
        sentence += f" These {k} states may only slice it into stages." * (k > 1)
        return "smooth_drift", "high_bias", sentence, (_CHANGES,) * study.has_numbers + (_FEWER_COLUMNS,)
    if not remembers and best == 1:
        sentence = "There are no regimes: states that last predict a row no better than if the rows were independent."
        return "no_regimes", "no_signal", sentence, (_ORDER,)
    if study.tested_k == 1:
        sentence = "Cannot tell: the states show only once the held-out rows are included, so nothing confirms them."
        return "late_change", "cannot_tell", sentence, (_MORE_ROWS,)
    if not remembers:
        sentence = "Cannot tell: the states suit the other rows, but do not clearly help to predict the held-out ones."
        return "unconfirmed_states", "cannot_tell", sentence, (_MORE_ROWS,)
    if study.has_numbers and rival.low <= 0:
        sentence = "Cannot tell regimes from a smooth drift: the states do not clearly beat plain autoregression."
        return "maybe_drift", "cannot_tell", sentence, (_MORE_ROWS, _CHANGES)
    if best == 1:
        return (
            "unconfirmed_states",
            "cannot_tell",
            "Cannot tell: the states help a little, but one would do.",
            (_MORE_ROWS,),
        )
    sentence = f"The regimes are real: {k} states predict held-out rows better than independent rows"
    sentence += " or autoregression do." if rival.low > 0 else " do, though no better than the last symbol alone."
    more = Advice(f"There may be more than {k}: try a larger --k.", None, f"--k {k + 2}")
    return "", "good", sentence, (_USE, more) if best == MOST_CHOSEN == len(study.trials) else (_USE,)
