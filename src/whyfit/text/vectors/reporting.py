"""The diagnosis of word vectors."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.learners.embeddings.model import Settings
from whyfit.report.diagnosis import Advice, Comparison, Diagnosis, Finding, Verdict, next_lines
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Section, Table
from whyfit.report.text import percent, short
from whyfit.text.corpus import Corpus
from whyfit.text.vectors.heldout import N_CHOICES, Quiz
from whyfit.text.vectors.maps import word_map
from whyfit.text.vectors.model import WordVectors

_METRIC = "gap_accuracy"
_NAMES = {"skipgram": "skip-gram", "cbow": "CBOW", "glove": "GloVe"}
_SMALL_CORPUS = 10_000_000  # words
_MUCH_UNKNOWN = 0.05  # of the text
_N_EXAMPLES, _N_NEIGHBORS = 12, 6
_FUNCTION_WORDS = 0.001  # each is more than this share of a text


@dataclass(frozen=True)
class Run:
    name: str
    corpus: Corpus
    settings: Settings
    min_count: int
    losses: Floats
    n_held_out: int
    quiz: Quiz | None
    notes: Notes

    @property
    def unknown_share(self) -> float:
        return 1 - int(self.corpus.vocabulary.counts.sum()) / self.corpus.n_tokens


def unscored(subject: str, cause: str, notes: Notes) -> Diagnosis:
    """The score is that of chance, and its interval is all that a share can be."""
    summary, score = (("Verdict", f"Cannot tell how good they are: {cause}."),), Estimate(1 / N_CHOICES, 0.0, 1.0)
    return Diagnosis(subject, _METRIC, score, {}, {}, "cannot_tell", (), (), {}, (*notes.messages,), summary, ())


def diagnose(model: WordVectors, run: Run) -> Diagnosis:
    corpus, quiz = run.corpus, run.quiz
    subject = (
        f"{run.name[:1].upper()}{run.name[1:]} has {counted(corpus.n_tokens, 'word')} in "
        f"{counted(corpus.n_documents, 'document')}. "
        f"Vectors of size {model.size} for {len(model):,} different words, by {_method(model, run.settings)}."
    )
    counts, advice = corpus.vocabulary.counts, _advice(model, run)
    first = min(int(np.count_nonzero(counts > _FUNCTION_WORDS * corpus.n_tokens)), len(model) // 4)
    examples = _examples(model, first)
    shown = [f"{short(word, 20)}: {', '.join(short(own, 20) for own in near)}" for word, near in examples.items()][
        2:7:2
    ]
    base = unscored(subject, "the text has too few words, or too few different ones, for a test", run.notes)
    if quiz:
        base = _scored(base, quiz)
    coverage = f"{run.unknown_share:.1%} of the text is words that are too rare for the vocabulary"
    findings = [Finding("rare_words", "note", (), f"{coverage}.", {"share": run.unknown_share})]
    summary = (
        *base.summary,
        ("Coverage", coverage + ("; subwords stand in for them." if model.subwords else ", and have no vector.")),
        *(("Nearest" * (place == 0), line) for place, line in enumerate(shown)),
        *next_lines(advice),
    )
    return replace(
        base,
        findings=tuple(findings * (run.unknown_share > _MUCH_UNKNOWN)),
        advice=advice,
        rows={"training": corpus.n_tokens - run.n_held_out, "test": run.n_held_out},
        summary=summary,
        sections=_sections(model, run, first, examples),
        details={"words": len(model), "settings": asdict(run.settings), "losses": run.losses.tolist()},
    )


def _method(model: WordVectors, settings: Settings) -> str:
    how = f"{counted(settings.negatives, 'negative')}" if settings.negatives else "the hierarchical softmax"
    extras = "" if settings.method == "glove" else f" with {'subwords and ' * bool(model.subwords)}{how}"
    return f"{_NAMES[settings.method]}{extras}, in {counted(settings.epochs, 'epoch')}"


def _scored(base: Diagnosis, quiz: Quiz) -> Diagnosis:
    verdict: Verdict = "good" if quiz.lead.low > 0 else "no_signal"
    words = {
        "good": "They have learnt which words go together. Only a test on your task can say how well they suit it.",
        "no_signal": "They do no better than frequency: the text is too short, or its words come in no order.",
    }
    gaps = f"{quiz.n_gaps:,} gaps in text that had no part in training"
    return replace(
        base,
        score=quiz.accuracy,
        metrics={_METRIC: quiz.accuracy},
        baselines={"frequency": quiz.by_frequency},
        comparisons={"frequency": Comparison(quiz.lead, quiz.lead.p_value())},
        verdict=verdict,
        summary=(
            ("Score", f"The right word out of {N_CHOICES} in {percent(quiz.accuracy)} of {gaps}"),
            ("Against", f"the most frequent of the {N_CHOICES}: {percent(quiz.by_frequency)}"),
            ("Verdict", words[verdict]),
        ),
    )


def _advice(model: WordVectors, run: Run) -> tuple[Advice, ...]:
    advice, is_small = [], run.corpus.n_tokens < _SMALL_CORPUS
    if is_small:
        advice.append(("Add text if you can: vectors usually go on improving well past ten million words.", ""))
    if run.unknown_share > _MUCH_UNKNOWN and not model.subwords:
        how = "--method skipgram " * (run.settings.method == "glove") + "--subwords"
        advice.append((f"Give rare and unknown words a vector with {how}.", how))
    elif is_small and run.settings.method != "skipgram":
        advice.append(("Try --method skipgram, which usually makes the most of a small corpus.", "--method skipgram"))
    how = "whyfit evaluate MODEL FILE"
    advice.append((f"Test them on scored pairs of words, or on analogies, from your field: {how}.", how))
    return tuple(Advice(action, None, how) for action, how in advice)


def _examples(model: WordVectors, first: int) -> dict[str, list[str]]:
    """Words from frequent to rare, with their neighbours."""
    words = (model.words[int(rank) - 1] for rank in np.geomspace(first + 1, len(model), _N_EXAMPLES).round())
    return {word: [near.word for near in model.neighbors(word, _N_NEIGHBORS)] for word in words}


def _sections(model: WordVectors, run: Run, first: int, examples: dict[str, list[str]]) -> tuple[Section, ...]:
    counts = run.corpus.vocabulary.counts
    rows = (
        (short(word), f"{counts[model.position(word)]:,}", ", ".join(map(short, near)))
        for word, near in examples.items()
    )
    curve = Line("training", tuple(range(1, len(run.losses) + 1)), tuple(run.losses.tolist()))
    loss = "weighted squared error of a pair" if run.settings.method == "glove" else "log loss of a prediction"
    return (
        Section(
            "Map",
            ("Frequent words, placed so that near ones stay near. Long distances and the axes mean nothing.",),
            (word_map(model, first),),
        ),
        Section(
            "Neighbours",
            ("From frequent words to rare ones. A word's neighbours are used like it, so its opposite is often one.",),
            tables=(Table(("word", "uses", "nearest"), tuple(rows)),),
        ),
        *([_quiz_section(run.quiz)] if run.quiz else []),
        Section(
            "Training",
            ("The loss is on the training text, so it goes on falling whether or not more epochs would help.",),
            (LinePlot("Loss by epoch", "epoch", loss, (curve,), is_dial=len(run.losses) <= 15),),
        ),
    )


def _quiz_section(quiz: Quiz) -> Section:
    text = (
        f"Each gap is a word in a passage that training never saw. From the words around it, the model picks among "
        f"{N_CHOICES}: the right word, and those of other gaps. So frequency is no clue. Text that is repeated in the "
        "corpus raises the score; whyfit text dedupe finds it."
    )
    bars = Bar.of("vectors", quiz.accuracy), Bar.of("frequency", quiz.by_frequency, is_muted=True)
    plots = [BarPlot("Gaps filled rightly", "share of gaps", bars)]
    if len(quiz.by_count) > 1:
        by_count = tuple(Bar.of(*band) for band in quiz.by_count)
        plots.append(BarPlot("By how often the word occurs", "share of gaps", by_count))
    return Section("Held-out text", (text,), tuple(plots))
