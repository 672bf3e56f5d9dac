"""The parts of a tagger's report."""

import numpy as np

from whyfit.core.arrays import Ints, Mask
from whyfit.core.intervals import Estimate, wilson
from whyfit.diagnosis.chapter import Chapter
from whyfit.report.diagnosis import Advice
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, MatrixPlot, Table
from whyfit.report.text import short, with_interval
from whyfit.text.tagging import scoring
from whyfit.text.tagging.scheme import Scheme

_MOST_LABELS, _MOST_PAIRS, _FEWEST_NEW, _WIDE_GAP = 20, 10, 30, 0.1


def labels(scheme: Scheme, truth: Ints, tags: Ints) -> Chapter:
    figures, rows, bars = {}, [], []
    tally = scoring.by_label(scheme, truth, tags)
    for number in np.argsort(-tally.true, kind="stable")[: np.count_nonzero(tally.true)]:
        label, (right, given, true) = scheme.labels[number], (int(part[number]) for part in tally)
        precision, recall, f1 = right / max(given, 1), wilson(right / true, true), 2 * right / (given + true)
        figures[label] = {"count": true, "precision": precision, "recall": recall.value, "f1": f1}
        rows.append((short(label), f"{true:,}", f"{precision:.3f}", with_interval(recall), f"{f1:.3f}"))
        bars.append(Bar.of(short(label), recall))
    if not rows:
        return Chapter(("The test sentences have no entities.",), figures={"labels": {}})
    plot = BarPlot("How much of each label is found", "recall", tuple(bars[:_MOST_LABELS]))
    table = Table(("label", "in the test", "precision", "recall", "F1"), tuple(rows))
    return Chapter(plots=(plot,), tables=(table,), figures={"labels": figures})


def confusions(scheme: Scheme, truth: Ints, tags: Ints) -> Chapter:
    """Of tokens, by label."""
    names = [*scheme.labels, "O"]
    counts = np.zeros((len(names), len(names)), np.int64)
    np.add.at(counts, (scheme.labels_of(truth), scheme.labels_of(tags)), 1)
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    shown = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_LABELS)]
    np.fill_diagonal(counts, 0)
    worst = np.argsort(-counts, axis=None, kind="stable")[: min(np.count_nonzero(counts), _MOST_PAIRS)]
    pairs = [(names[cell // len(names)], names[cell % len(names)], int(counts.flat[cell])) for cell in worst]
    figures = {"confusions": [dict(zip(("true", "given", "tokens"), pair, strict=True)) for pair in pairs]}
    if not pairs:
        return Chapter(("Every token got its label.",), figures=figures)
    cells = tuple(map(tuple, counts[np.ix_(shown, shown)].tolist()))
    plot = MatrixPlot("Tokens with a wrong label", "given", "true", tuple(short(names[i], 16) for i in shown), cells)
    table = Table(("true", "given", "tokens"), tuple((short(a), short(b), f"{n:,}") for a, b, n in pairs))
    return Chapter(plots=(plot,), tables=(table,), figures=figures)


def novelty(scheme: Scheme, truth: Ints, tags: Ints, is_new: Mask) -> Chapter:
    tally, figures, bars = scoring.by_novelty(scheme, truth, tags, is_new), {}, []
    things, measure = ("entities", "recall") if scheme.has_entities else ("tokens", "accuracy")
    for name, right, true in zip(("known", "unknown"), tally.right, tally.true, strict=True):
        if true:
            figures[name] = {"count": int(true), measure: float(right / true)}
            bars.append(Bar.of(f"{name} ({true:,.0f})", wilson(float(right / true), float(true))))
    if not bars:
        return Chapter()
    said = f"{tally.true[1] / tally.true.sum():.0%} of the {things}"
    said += " have an unknown word" if scheme.has_entities else " are unknown words"
    advice: tuple[Advice, ...] = ()
    if scheme.has_entities and tally.true.min() >= _FEWEST_NEW and bars[0].value - bars[1].value > _WIDE_GAP:
        action = "Add a rule for names that you can list or that follow a pattern: new names are missed most."
        advice = (Advice(action, None, "--rule LABEL=PATTERN"),)
    line = ", ".join(f"{own[measure]:.3f} if {name}" for name, own in figures.items())
    return Chapter(
        (f"{measure.title()} {line}; {said}.", "A word is unknown if no training sentence has it, in any case."),
        (BarPlot(f"Known and unknown {things}", measure, tuple(bars)),),
        advice=advice,
        figures=figures,
    )


def curve(scores: dict[int, Estimate], baseline: Estimate, title: str) -> Chapter:
    if len(sizes := tuple(sorted(scores))) < 2:
        return Chapter()
    values = tuple(scores[size].value for size in sizes)
    lines = (
        Line("tagger", sizes, values, band=tuple((scores[size].low, scores[size].high) for size in sizes)),
        Line("each word's most frequent tag", sizes, (baseline.value,) * len(sizes), is_reference=True),
    )
    plot = LinePlot("The learning curve", "training sentences", title, lines, is_dial=True)
    return Chapter(plots=(plot,), figures={"learning_curve": {"sentences": [*sizes], "scores": [*values]}})
