"""The diagnosis of an n-gram model."""

from dataclasses import asdict

import numpy as np

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.diagnosis.chapter import Chapter, by_severity
from whyfit.diagnosis.verdict import Judgement, helps, is_small
from whyfit.learners.ngrams.backoff import BackOff
from whyfit.learners.ngrams.sentences import FIRST_WORD
from whyfit.learners.ngrams.smoothing import SMOOTHINGS
from whyfit.report.diagnosis import Advice, Curve, Diagnosis, next_lines
from whyfit.report.text import figure, percent, with_interval
from whyfit.text.ngrams import chapters
from whyfit.text.ngrams.chapters import TITLES
from whyfit.text.ngrams.examining import Exam
from whyfit.text.ngrams.measures import Losses

_FEWEST_SENTENCES = 20
_MORE_TEXT = Advice("Collect more text of this kind.", None, "add text and train again")


def diagnose(
    exam: Exam, losses: Losses, ngrams: BackOff, guessed: list[int], min_count: int, notes: Notes
) -> Diagnosis:
    """`losses` are those of the held-out sentences, or of training sentences if none could be held out."""
    metrics, n_held_out = losses.metrics(), len(losses.total) * bool(exam.trials)
    sizes = np.diff(ngrams.firsts[1:]).tolist()
    parts = {
        "Which smoothing, and which order?": chapters.settings(exam),
        "Would more text help?": chapters.learning(exam),
        "How many words are unknown?": chapters.unknown_words(exam, metrics, min_count),
        "What does the model hold?": chapters.contents(exam, sizes, guessed),
        "How the text was read": Chapter(tuple(notes.messages)),
    }
    judgement = _judge(exam, losses)
    rivals = {"unigrams": (exam.smoothing, 1)} | {other: (other, exam.order) for other in SMOOTHINGS}
    baselines = {
        name: exam.trials[setting].perplexity()
        for name, setting in rivals.items()
        if exam.trials and setting != (exam.smoothing, exam.order)
    }
    where = counted(n_held_out, "held-out sentence") if n_held_out else "its own training text, which flatters it"
    summary = [("Score", f"perplexity {with_interval(metrics['perplexity'])}, on {where}")]
    if exam.trials:
        known = figure(metrics["perplexity_of_known_words"].value)
        summary += [
            ("Against", "   ".join(f"{TITLES.get(name, name)} {figure(own.value)}" for name, own in baselines.items())),
            ("Orders", "   ".join(f"{n}: {figure(own.value)}" for n, own in chapters.by_order(exam, exam.smoothing))),
            ("Unknown", f"{percent(metrics['unknown_rate'])} of the words; the perplexity of the others is {known}"),
        ]
    summary += [("Verdict", judgement.sentence), *next_lines(judgement.advice)]
    return Diagnosis(
        subject=(
            f"{counted(exam.n_words, 'word')} ({ngrams.n_symbols - FIRST_WORD:,} different) "
            f"in {counted(exam.n_sentences, 'sentence')}. "
            f"A {exam.order}-gram model with {TITLES[exam.smoothing]} smoothing."
        ),
        metric="perplexity",
        score=metrics["perplexity"],
        metrics=metrics,
        baselines=baselines,
        verdict=judgement.verdict,
        findings=by_severity(tuple(finding for part in parts.values() for finding in part.findings)),
        advice=judgement.advice,
        rows={"training": exam.n_sentences - n_held_out, "test": n_held_out},
        notes=tuple(notes.messages),
        summary=tuple(summary),
        sections=tuple(part.section(title) for title, part in parts.items() if part != Chapter()),
        learning_curves={"model": _curve(exam)} if exam.steps else {},
        details={
            "order": exam.order,
            "smoothing": exam.smoothing,
            "ngrams": sizes,
            "perplexities": {
                smoothing: {str(order): asdict(own) for order, own in chapters.by_order(exam, smoothing)}
                for smoothing in SMOOTHINGS
            },
        },
    )


def _curve(exam: Exam) -> Curve:
    points = ((step.n_words, step.training.perplexity().value, step.held_out.perplexity().value) for step in exam.steps)
    return Curve("perplexity", *zip(*points, strict=True))


def _judge(exam: Exam, own: Losses) -> Judgement:
    if len(exam.steps) < 2 or len(np.unique(own.units)) < _FEWEST_SENTENCES:
        return Judgement("cannot_tell", "Cannot tell: there are too few different sentences.", (_MORE_TEXT,))
    from_text = own.gain_over(exam.steps[-2].held_out)
    (smoothing, order), best = min(exam.trials.items(), key=lambda trial: trial[1].total.sum())
    from_setting, advice = best.gain_over(own), []
    if helps(from_setting):
        how = [f"--order {order}"] * (order != exam.order) + [f"--smoothing {smoothing}"] * (
            smoothing != exam.smoothing
        )
        advice.append(Advice(f"Use {' '.join(how)}: {_cut(from_setting)}.", from_setting, " ".join(how)))
    if helps(from_text):
        advice.append(Advice(f"Collect more text: the last doubling {_cut(from_text, '')}.", from_text, _MORE_TEXT.how))
    steps = tuple(sorted(advice, key=lambda step: -step.gain.value if step.gain else 0))
    unigrams = min((exam.trials[each, 1] for each in SMOOTHINGS), key=lambda losses: losses.total.sum())
    if is_small(best.gain_over(unigrams)):
        return Judgement("no_signal", "No signal: in this text, the words before a word say little about it.", steps)
    needs_order = helps(from_setting) and order > exam.order
    if helps(from_setting) and smoothing != exam.smoothing and not needs_order:
        return Judgement("high_variance", "High variance: another smoothing copes better with rare phrases.", steps)
    if needs_order and helps(from_text):
        return Judgement("both", "Both bias and variance: a longer context helped, and so did more text.", steps)
    if needs_order:
        return Judgement("high_bias", "High bias: a longer context helped.", steps)
    if steps:
        cause = "more text helped" if helps(from_text) else "a shorter context did better"
        return Judgement("high_variance", f"High variance: many phrases are too rare to learn, and {cause}.", steps)
    if is_small(from_text) and is_small(from_setting):
        use = Advice("Put it to use.", None, "whyfit text sample, whyfit predict")
        return Judgement("at_limit", "At the limit: neither a longer context nor more text helped much.", (use,))
    return Judgement("cannot_tell", "Cannot tell: on these sentences, the trials are too noisy.", (_MORE_TEXT,))


def _cut(gain: Estimate, subject: str = "that ") -> str:
    return f"{subject}cut the perplexity by {percent(gain)}"
