"""Without labels: flag a share of the rows, and measure what can be measured, which is whether the flags repeat."""

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Mask
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate, wilson
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.anomalies.blame import Blame
from whyfit.explore.anomalies.flagged import Found
from whyfit.explore.anomalies.scorer import Scorer, sample_of
from whyfit.explore.model import Usual
from whyfit.explore.source import Source
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.text import percent

RATE = 0.01

_STEADY, _OVERFITTED = 0.5, 3.0  # of agreement; times the share flagged
_MOST_EXAMINED = 0.2  # of the rows, for those that stand out


def detect(source: Source, methods: tuple[str, ...], rate: float | None) -> Found:
    X, rows, share = source.X, np.arange(len(source.X)), rate or RATE
    sample = sample_of(rows, X.shape[1], source.seed)
    scorer = Scorer.fit(X, source.encoder, rows, sample, methods, False, source.seed)
    scores, blame = scorer.scores(X), Blame.fit(scorer, X[sample])
    is_flagged = scores > (threshold := threshold_for(scores, share))
    n_flagged = int(is_flagged.sum())

    agreement, unseen, is_flagged_unseen = _by_halves(scorer, X[sample], share, source.seed)
    top = np.argsort(-scores, kind="stable")[: max(int(_MOST_EXAMINED * len(X)), n_flagged)]
    stands_out = blame.stands_out(scorer, X[top], len(X))
    n_clear, n_more = int(stands_out[:n_flagged].sum()), int(stands_out[n_flagged:].sum())
    why = "as --rate asks" if rate else f"the default is {RATE:.0%}, and --rate sets it"
    lines = [
        (
            "Flagged",
            f"{counted(n_flagged, 'row')} ({n_flagged / len(X):.1%}; {why}), with scores above {threshold:.2f}",
        ),
        ("Score", f"agreement {percent(agreement, 0)}: the flags shared by two fits on different halves of the rows"),
        ("Accuracy", "Nobody can tell without labels. A strange row need not be a wrong one."),
    ]
    trust = Chapter(
        (
            "The detectors were fitted twice more, on different halves of the rows, and each fit flagged the same "
            f"share of all rows. They agree on {percent(agreement, 0)} of their flags; chance would give "
            f"{100 * share:g}%. That shows whether the flags would repeat, not whether they are right.",
            "A row stands out if it has a category or a blank that is very rare, or a number that lies further from "
            "its column's centre, or from what the other columns lead one to expect, than Gaussian noise would put "
            f"any in a table of this size. Of the flagged rows, {n_clear:,} do, and of the next strangest, {n_more:,}.",
        ),
        findings=_overfitting(is_flagged_unseen, n_flagged / len(X)),
        figures={"rate": share, "standing_out": n_clear + n_more},
    )
    return Found(
        scorer=scorer,
        blame=blame,
        scores=scores,
        threshold=threshold,
        usual=Usual.of(unseen, is_flagged_unseen.astype(np.int64), 2),
        metrics={"agreement": agreement, "flagged_share": wilson(n_flagged / len(X), len(X))},
        baselines={"chance": Estimate(share, share, share)},
        judgement=_judge(agreement, n_flagged, n_clear, n_more, len(X)),
        lines=lines,
        chapters={"Can the flags be trusted?": trust},
        rows={"fitted": len(sample), "flagged": n_flagged},
    )


def threshold_for(scores: Floats, share: float) -> float:
    """Between two scores, with as nearly that share above it as ties allow, and at least one row if any differ.

    >>> threshold_for(np.array([1.0, 2.0, 4.0, 4.0]), 0.25)
    3.0
    """
    values, counts = np.unique(scores, return_counts=True)
    if len(values) == 1:
        return float(values[0])
    cut = np.abs(len(scores) - counts.cumsum()[:-1] - share * len(scores)).argmin()
    return float(values[cut : cut + 2].mean())


def _by_halves(scorer: Scorer, X: Floats, share: float, seed: int) -> tuple[Estimate, Floats, Mask]:
    """The two fits' agreement; then each row's score and flag from the fit that had not seen it."""
    is_first = np.random.default_rng(seed).permutation(len(X)) < len(X) // 2
    halves = is_first, ~is_first
    scores = threads.each(lambda half: scorer.refitted(X[halves[half]], seed + 1 + half).scores(X), range(2))
    first, second = (own > threshold_for(own, share) for own in scores)
    n_flags = max(int(first.sum() + second.sum()) / 2, 1)
    flags = [own > threshold_for(own[half], share) for own, half in zip(scores, halves, strict=True)]
    agreement = wilson(int(np.sum(first & second)) / n_flags, n_flags)
    return agreement, np.where(is_first, scores[1], scores[0]), np.where(is_first, flags[1], flags[0])


def _overfitting(is_flagged_unseen: Mask, share: float) -> tuple[Finding, ...]:
    unseen = wilson(float(is_flagged_unseen.mean()), len(is_flagged_unseen))
    message = (
        f"New rows will be flagged more often than these: fits on half of the rows flagged {percent(unseen)} of the "
        "other half. More rows or fewer columns would help."
    )
    finding = Finding("overfitted_threshold", "warning", (), message, {"unseen": unseen.value, "fitted": share})
    return (finding,) * (unseen.low > _OVERFITTED * share)


def _judge(agreement: Estimate, n_flagged: int, n_clear: int, n_more: int, n_rows: int) -> Judgement:
    if not n_clear + n_more:
        sentence = "Nothing stands out: the flagged rows are only the edge of the crowd, and every table has one."
        keep = Advice("Keep the model to check new rows, with `whyfit predict` or `monitor`.", None, "whyfit predict")
        return Judgement("no_signal", sentence, (keep,))
    look = "Look at the flagged rows: `whyfit predict` gives each row's score and the columns responsible."
    label = "Mark the rows that you have checked in a column, and give it to --labels to measure accuracy."
    advice = [Advice(look, None, "whyfit predict"), Advice(label, None, "--labels COLUMN")]
    if (n_flagged > 2 and n_clear + n_more < n_flagged / 2) or n_flagged / 2 < min(n_clear, n_more):
        how = f"--rate {(n_clear + n_more) / n_rows:.2g}"
        advice.insert(1, Advice(f"To flag as many rows as stand out, pass {how}.", None, how))
    sentence = f"{n_clear:,} of the {counted(n_flagged, 'flagged row')} stand{'s' * (n_clear == 1)} out clearly"
    sentence += f", and {n_more:,} more below the threshold" * bool(n_more) + "."
    if agreement.value >= _STEADY:
        return Judgement("good", sentence, tuple(advice))
    return Judgement("cannot_tell", f"{sentence} Another sample would mostly flag other rows.", tuple(advice))
