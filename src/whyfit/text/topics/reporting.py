"""The diagnosis of a topic model."""

from dataclasses import asdict, dataclass

import numpy as np

from whyfit.core.arrays import Ints
from whyfit.core.errors import counted
from whyfit.core.notes import Notes
from whyfit.data.documents import Documents
from whyfit.diagnosis.chapter import Chapter, by_severity
from whyfit.diagnosis.verdict import Judgement
from whyfit.features.pipeline import Pipeline
from whyfit.features.vocabulary import Vocabulary
from whyfit.learners.topics.allocation import Allocation
from whyfit.learners.topics.coherence import WINDOW, coherence, top_words
from whyfit.report.diagnosis import Advice, Diagnosis, Finding, next_lines
from whyfit.report.scores import as_table
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Table
from whyfit.report.text import figure, short, with_interval
from whyfit.text.topics.choosing import LADDER, Trial, overlaps
from whyfit.text.topics.model import EXCERPT
from whyfit.text.topics.sample import Sample
from whyfit.text.topics.scoring import Score, Topics
from whyfit.text.topics.typical import Example

_FEWEST_TESTED, _N_SUMMARISED, _MOST_BARS = 10, 8, 15
_NOTHING, _FAINT = 0.002, 0.03  # leads in coherence
_REPEAT = 0.7  # of the top words


@dataclass(frozen=True)
class Study:
    documents: Documents
    n_documents: int
    vocabulary: Vocabulary
    pipeline: Pipeline
    sample: Sample
    folds: Ints
    trials: list[Trial]  # none if k was given
    topics: Topics
    score: Score
    examples: list[Example]

    @property
    def n_tested(self) -> int:
        return int(np.count_nonzero(self.folds == 0))


def diagnose(study: Study, notes: Notes) -> Diagnosis:
    metrics, judgement, described = study.score.metrics, _judge(study), _topics(study)
    method, k = "lda" if isinstance(study.topics, Allocation) else "lsa", len(study.topics.sizes)
    unit = "passage" if study.sample.offsets.any() else "document"
    parts = {
        "What are the topics?": described,
        "How many topics?": _number(study),
        "Which documents are typical?": _typical(study),
        "Are the topics real?": _evidence(study, judgement),
        "How the text was read": Chapter(tuple(notes.messages[:200])),
    }
    has_topics = judgement.verdict != "no_signal"
    advice = (*judgement.advice, *(own for part in parts.values() for own in part.advice if has_topics))
    against = f"{metrics['coherence_by_chance'].value:z.3f} with the words shuffled"
    if "perplexity" in metrics:
        own, plain = (figure(metrics[name].value) for name in ("perplexity", "perplexity_without_topics"))
        against += f"; perplexity {own}, and {plain} without topics"
    summary = [
        ("Score", f"coherence {with_interval(metrics['coherence'])} on {counted(study.n_tested, f'held-out {unit}')}"),
        ("Against", against),
        ("Verdict", judgement.sentence),
    ]
    if has_topics:
        chosen = (
            f", the most coherent from {study.trials[0].k} to {study.trials[-1].k}" if _has_merit(study.trials) else ""
        )
        summary.append(("Model", f"{k} topics by {method.upper()}{chosen}." + " The largest:" * (k > _N_SUMMARISED)))
        for own in described.figures["topics"][:_N_SUMMARISED]:
            summary.append((f"Topic {own['topic']}", f"{own['share']:.0%}: {short(' '.join(own['words'][:8]), 80)}"))
    n_validated = int(np.count_nonzero(study.folds == 1)) * bool(study.trials)
    return Diagnosis(
        subject=f"{counted(study.n_documents, 'document')}, each a {study.documents.kind}, with "
        f"{int(study.vocabulary.counts.sum()):,} tokens of {counted(len(study.vocabulary), 'word')} in use.",
        metric="coherence",
        score=metrics["coherence"],
        metrics=metrics,
        baselines={"shuffled": metrics["coherence_by_chance"]},
        verdict=judgement.verdict,
        findings=by_severity(tuple(finding for part in parts.values() for finding in part.findings)),
        advice=advice,
        rows={
            "training": len(study.folds) - n_validated - study.n_tested,
            "validation": n_validated,
            "test": study.n_tested,
        },
        notes=tuple(notes.messages),
        summary=(*summary, *next_lines(advice)),
        sections=tuple(part.section(title) for title, part in parts.items() if part != Chapter()),
        columns={study.documents.column: "text"} if study.documents.column else {},
        details={"method": method, "k": k} | described.figures | {"trials": [*map(asdict, study.trials)]},
    )


def _judge(study: Study) -> Judgement:
    lead, more = study.score.lead, "add documents and train again"
    if study.n_tested < _FEWEST_TESTED or (lead.low <= _NOTHING and lead.high > _FAINT):
        advice = Advice("Collect more documents.", None, more)
        return Judgement(
            "cannot_tell", "Cannot tell whether the topics are real: too little text is held out.", (advice,)
        )
    if lead.low <= _NOTHING:
        action = f"Check that a {study.documents.kind} is the right unit: if each is very short, join related ones."
        sentence = "No topics were found: the top words go together no more than in shuffled text."
        return Judgement("no_signal", sentence, (Advice(action, None, "join documents and train again"),))
    if lead.value < _FAINT:
        advice = Advice("Collect more documents or longer ones, or join related ones.", None, more)
        sentence = "The topics are real but faint: their top words seldom share a document."
        return Judgement("high_variance", sentence, (advice,))
    advice = Advice("Get each document's shares with `whyfit predict`.", None, "whyfit predict MODEL SOURCE")
    return Judgement("good", "The topics are real: their top words go together in unseen documents.", (advice,))


def _topics(study: Study) -> Chapter:
    top, sizes = top_words(study.topics.weights), study.topics.sizes.tolist()
    coherences = coherence(top, study.sample.texts.only(study.folds < 10)).by_topic.tolist()
    words = [[study.vocabulary.words[word] for word in own] for own in top]
    typical: list[list[dict[str, object]]] = [[] for _ in top]
    for example in study.examples:
        typical[example.topic].append({"document": example.document, "place": example.place, "share": example.share})
    figures = [
        {"topic": topic, "share": sizes[topic], "coherence": coherences[topic], "words": own, "typical": typical[topic]}
        for topic, own in enumerate(words)
    ]
    rows = ((str(t), f"{sizes[t]:.1%}", f"{coherences[t]:z.2f}", ", ".join(own)) for t, own in enumerate(words))
    bars = (Bar(short(f"{t}: {' '.join(own[:3])}"), 100 * sizes[t]) for t, own in enumerate(words[:_MOST_BARS]))
    return _faults(study, top) + Chapter(
        ("The coherence in this table is on documents that were fitted, so it tends to be higher than the score.",),
        (BarPlot("The largest topics", "% of the text", tuple(bars)),),
        (Table(("topic", "share", "coherence", "top words"), tuple(rows)),),
        figures={"topics": figures},
    )


def _faults(study: Study, top: Ints) -> Chapter:
    found, repeats = Chapter(), np.flatnonzero(np.tril(overlaps(top) >= _REPEAT).any(axis=1)).tolist()
    if repeats and len(top) > 2:
        message = f"In {counted(len(repeats), 'topic')}, most of the top words are those of a larger topic."
        how = f"--k {max(len(top) - len(repeats), 2)}"
        found += Chapter(
            findings=(Finding("repeated_topics", "note", (), message, {"topics": repeats}),),
            advice=(Advice(f"Try {how}: some topics repeat others.", None, how),),
        )
    ranked = np.bincount(top.ravel())
    if common := [study.vocabulary.words[word] for word in np.flatnonzero(ranked > max(0.6 * len(top), 3))]:
        message = f"Most topics have {', '.join(map(repr, common[:8]))} among their top words."
        found += Chapter(findings=(Finding("common_words", "note", (), message, {"words": common}),))
        if len(common) > 2 and study.pipeline.stop_words and study.pipeline.language == "english":
            action = "If the text is not in English, give --language: its commonest words fill the topics."
            found += Chapter(advice=(Advice(action, None, "--language NAME"),))
    return found


def _number(study: Study) -> Chapter:
    if not (trials := study.trials):
        return Chapter(("The number was given. Leave out --k to see the coherence of each number of topics.",))
    ks, band = tuple(trial.k for trial in trials), tuple((each.coherence.low, each.coherence.high) for each in trials)
    lines = (
        Line("coherence", ks, tuple(trial.coherence.value for trial in trials), band=band),
        Line("merit", ks, tuple(trial.merit for trial in trials)),
    )
    rows = ((str(trial.k), with_interval(trial.coherence), f"{trial.distinct:.0%}") for trial in trials)
    k = len(study.topics.sizes)
    return Chapter(
        (
            "Each number was fitted quickly and scored on validation documents. Its merit is the coherence that it "
            "surely has above shuffled words, times the share of its top words that are distinct: splitting a topic "
            "gives coherent topics and nothing new. "
            + (f"{k} has the most." if _has_merit(trials) else f"None has any, so {k} was taken."),
        ),
        (LinePlot("Coherence against the number of topics", "topics", "NPMI", lines, is_dial=True),),
        (Table(("topics", "coherence (95% interval)", "distinct top words"), tuple(rows)),),
        advice=(Advice(f"Try --k {2 * k}: no more than {k} were tried.", None, f"--k {2 * k}"),) * (k == LADDER[-1]),
    )


def _has_merit(trials: list[Trial]) -> bool:
    return any(trial.merit > 0 for trial in trials)


def _typical(study: Study) -> Chapter:
    rows = ((str(each.topic), each.place, f"{each.share:.0%}", each.excerpt) for each in study.examples)
    return Chapter(tables=(Table(("topic", "place", "share", EXCERPT), tuple(rows)),))


def _evidence(study: Study, judgement: Judgement) -> Chapter:
    metrics, lead = study.score.metrics, study.score.lead
    bars = Bar.of("held-out text", metrics["coherence"]), Bar.of("shuffled", metrics["coherence_by_chance"], True)
    return Chapter(
        (
            "Coherence is the mean NPMI of the pairs among a topic's ten top words, within a document or "
            f"{WINDOW} of its words: 0 by chance, 1 if they never part. The held-out documents joined the fit only "
            "after they were scored.",
        ),
        (BarPlot("Coherence", "NPMI", bars),),
        (as_table(metrics),),
        (Finding("no_topics", "critical", (), judgement.sentence, {"lead": asdict(lead)}),)
        * (judgement.verdict == "no_signal"),
    )
