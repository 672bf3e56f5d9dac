"""The diagnosis of a tagger."""

from dataclasses import dataclass, replace

import numpy as np

from whyfit.core.arrays import Ints
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.verdict import Judgement
from whyfit.report.diagnosis import Advice, Comparison, Diagnosis, Finding, next_lines
from whyfit.report.scores import as_table
from whyfit.report.sections import Bar, BarPlot
from whyfit.report.text import short, with_interval
from whyfit.text.tagging import chapters, scoring
from whyfit.text.tagging.sample import Sample
from whyfit.text.tagging.scheme import Scheme

_FEWEST, _SLIGHT, _MANY_COPIES = 20, 0.01, 0.2


@dataclass(frozen=True)
class Exam:
    """What taggers made of sentences that they had not seen."""

    scheme: Scheme
    method: str
    bias: float
    name: str
    test_name: str | None
    whole: Sample
    seen: Sample  # by the tagger that is scored
    tested: Sample
    units: Ints  # of the test sentences, for resampling
    tags: dict[int, Ints]  # by the number of training sentences, most first
    n_validation: int
    n_copies: int  # test sentences that are among those seen


def diagnose(exam: Exam, seed: int, notes: Notes) -> Diagnosis:
    scheme, tested, tags = exam.scheme, exam.tested, exam.tags[len(exam.seen)]
    tallies = {size: scoring.tally(scheme, tested.tags, own, tested.bounds) for size, own in exam.tags.items()}
    full, half = [*tallies.values(), tallies[len(exam.seen)]][:2]
    plain = scoring.tally(scheme, tested.tags, exam.seen.commonest_tags(scheme, tested), tested.bounds)
    statistics = (measures := full.measures(scheme)) | {str(size): own.f1 for size, own in tallies.items()}
    statistics |= {
        "baseline": plain.f1,
        "lead": lambda weight: full.f1(weight) - plain.f1(weight),
        "gain": lambda weight: full.f1(weight) - half.f1(weight),
    }
    found = scoring.estimates(statistics, exam.units, seed)
    metric, title = ("f1", "entity F1") if scheme.has_entities else ("accuracy", "accuracy")
    metrics, score, baseline = {name: found[name] for name in measures}, found[metric], found["baseline"]
    bars = Bar.of(exam.method.upper(), score), Bar.of("most frequent tag", baseline, is_muted=True)
    novelty = chapters.novelty(scheme, tested.tags, tags, ~np.isin(tested.words, exam.seen.words))
    parts = {
        "How good is it?": Chapter(
            _methods(exam), (BarPlot("Against a dictionary", title, bars),), (as_table(metrics),), _doubts(exam)
        ),
        "Which labels?": chapters.labels(scheme, tested.tags, tags),
        "What is confused?": chapters.confusions(scheme, tested.tags, tags),
        "Known or unknown words?": novelty,
        "Would more sentences help?": chapters.curve({size: found[str(size)] for size in tallies}, baseline, title),
        "How the files were read": Chapter(tuple(notes.messages)),
    }
    figures = {key: value for part in parts.values() for key, value in part.figures.items()}
    judgement = _judge(exam, int(full.true.sum()), found["lead"], found["gain"], title)
    advice = (*judgement.advice, *novelty.advice, *_other_advice(exam))
    others = "".join(f", {name} {own.value:.3f}" for name, own in metrics.items() if name != metric)
    which = f"of {exam.test_name}" if exam.test_name else "held out" if not exam.n_copies else "from training"
    worst = (f"{short(own['true'])} as {short(own['given'])} ({own['tokens']:,})" for own in figures["confusions"][:3])
    summary = [
        ("Score", f"{title} {with_interval(score)}{others}, on {counted(len(tested), 'sentence')} {which}"),
        ("Against", f"each word's most frequent tag {baseline.value:.3f}"),
        ("Verdict", judgement.sentence),
        ("Words", "".join(novelty.paragraphs[:1])),
        ("Confused", ", ".join(worst)),
        ("Model", _model(exam)),
        *next_lines(advice),
    ]
    kind = "kind" if scheme.has_entities else "tag"
    size = f"{counted(len(exam.whole), 'sentence')} of {counted(len(exam.whole.tags), 'token')}"
    return Diagnosis(
        subject=f"{exam.name}: {size}, with {counted(len(scheme.labels), kind)}{' of entity' * scheme.has_entities}.",
        metric=metric,
        score=score,
        metrics=metrics,
        baselines={"most_frequent_tag": baseline},
        verdict=judgement.verdict,
        findings=_doubts(exam),
        advice=advice,
        rows={"training": len(exam.seen), "validation": exam.n_validation, "test": len(tested)},
        notes=tuple(notes.messages),
        summary=tuple(line for line in summary if line[1]),
        sections=tuple(part.section(title) for title, part in parts.items() if part != Chapter()),
        comparisons={"most_frequent_tag": Comparison(found["lead"], found["lead"].p_value())},
        details={"method": exam.method, "bias": exam.bias} | figures,
    )


def _model(exam: Exam) -> str:
    said = f"{exam.method.upper()}, trained on all {counted(len(exam.whole), 'sentence')}"
    said += f"; the score is that of one trained on {len(exam.seen):,}" * (len(exam.seen) < len(exam.whole))
    return f"{said}." + f" Validation sentences chose a bias of {exam.bias:g} against O." * bool(exam.bias)


def _methods(exam: Exam) -> tuple[str, ...]:
    said = [_model(exam), "Rules have no part in the scores."]
    if exam.scheme.has_entities:
        said.append("An entity is right only if its label and both of its ends are.")
    if exam.test_name is None:
        said.append("Test sentences were held out in runs, and a repeated sentence stayed on one side.")
    return (" ".join(said),)


def _doubts(exam: Exam) -> tuple[Finding, ...]:
    if (share := exam.n_copies / len(exam.tested)) <= _MANY_COPIES:
        return ()
    message = f"{share:.0%} of the test sentences are also training sentences, which flatters the score."
    return (Finding("copies", "critical", (), message, {"share": share}),)


def _judge(exam: Exam, n_tested: int, lead: Estimate, gain: Estimate, title: str) -> Judgement:
    more = Advice("Tag more sentences.", None, "add sentences and train again")
    if min(n_tested, len(np.unique(exam.units))) < _FEWEST:
        return Judgement("cannot_tell", "Cannot tell how good it is: there is too little to test it on.", (more,))
    if doubts := _doubts(exam):
        fresh = Advice("Test on sentences that are not in the training file.", None, "--test FILE")
        return Judgement("suspect", f"Suspect: {doubts[0].message}", (fresh,))
    if lead.low > 0:
        standing = f"Better than each word's most frequent tag by {with_interval(lead)}"
    else:
        standing = f"{'Worse' if lead.high < 0 else 'Not clearly better'} than each word's most frequent tag"
    if gain.low > 0:
        action = (
            f"Tag more sentences: going from about half of them to all raised the {title} by {with_interval(gain)}."
        )
        return Judgement("high_variance", f"{standing}, and still learning.", (replace(more, action=action),))
    if lead.low <= 0:
        check = Advice("If the score is low, check that like words in like places have like tags.", None, "mend tags")
        return Judgement("cannot_tell", f"{standing}.", (check,))
    if gain.high < _SLIGHT:
        return Judgement("at_limit", f"{standing}. More sentences would add little.")
    return Judgement("good", f"{standing}. Cannot tell whether more sentences would help.")


def _other_advice(exam: Exam) -> list[Advice]:
    advice = []
    if exam.method == "hmm":
        advice.append(Advice("Try --method crf, which also sees a word's neighbours.", None, "--method crf"))
    if exam.test_name is None:
        action = "Add --test with tagged text from where the tagger will be used: other sources usually score lower."
        advice.append(Advice(action, None, "--test FILE"))
    return advice
