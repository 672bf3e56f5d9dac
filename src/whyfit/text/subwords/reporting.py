"""How finely each size of vocabulary cuts text that it has not seen."""

from dataclasses import asdict, dataclass

import numpy as np

from whyfit.core.arrays import Ints
from whyfit.core.intervals import Estimate, mean_of, wilson
from whyfit.core.notes import Notes
from whyfit.report.diagnosis import Advice, Diagnosis, Finding, next_lines
from whyfit.report.sections import Line, LinePlot, Section, Table

_NAMES = {"bpe": "BPE", "wordpiece": "WordPiece", "unigram": "Unigram"}
_WORTHWHILE = 0.05  # of the tokens, for twice the pieces
_MANY_UNKNOWN = 0.005
_TERMS = (
    "The passages are drawn at random and had no part in training. Punctuation counts among the tokens but not among "
    "the words, so even a vocabulary of all words needs more than one token to a word. A token is unknown if its "
    "character is not in the vocabulary; WordPiece then loses the whole word."
)


@dataclass(frozen=True)
class Trial:
    size: int
    tokens_per_word: Estimate
    unknown_rate: Estimate

    @staticmethod
    def of(size: int, n_words: Ints, n_tokens: Ints, n_unknown: Ints) -> "Trial":
        """From the counts in each passage."""
        passages = np.arange(len(n_words))
        rate = mean_of(n_unknown / n_tokens, n_tokens.astype(float), passages)
        alone = wilson(rate.value, float(n_tokens.sum()))  # has a width where there are none
        rate = Estimate(rate.value, max(min(rate.low, alone.low), 0), min(max(rate.high, alone.high), 1))
        return Trial(size, mean_of(n_tokens / n_words, n_words.astype(float), passages), rate)


def diagnose(
    name: str, method: str, asked: int, size: int, by_size: dict[int, Trial], rows: dict[str, int], notes: Notes
) -> Diagnosis:
    trials, own = [by_size[n] for n in sorted(by_size)], by_size[size]
    findings = []
    if size < asked:
        message = f"The text repeats only enough for {size:,} pieces, not {asked:,}."
        findings.append(Finding("small_corpus", "note", (), message, {"size": size}))
    if has_unknown := own.unknown_rate.value > _MANY_UNKNOWN:
        message = "Many held-out tokens are unknown: their characters were unseen, or too rare for this size."
        findings.append(Finding("unknown", "warning", (), message, {"rate": own.unknown_rate.value}))
    advice, score, rate = _advice(trials, own, size < asked or has_unknown), own.tokens_per_word, own.unknown_rate
    curve = "; ".join(f"{trial.size:,}: {trial.tokens_per_word.value:.2f}" for trial in trials)
    summary = [
        ("Score", f"{score.value:.2f} tokens to a word ({score.low:.2f} to {score.high:.2f}) on held-out text."),
        ("Unknown", f"{rate.value:.3%} of its tokens ({rate.low:.3%} to {rate.high:.3%})."),
        ("By size", f"{curve}."),
        *(("Mind", finding.message) for finding in findings),
        *next_lines(advice),
    ]
    plots = (
        _plot("Tokens to a word", "tokens", trials, [trial.tokens_per_word for trial in trials], 1),
        _plot("Unknown tokens", "% of tokens", trials, [trial.unknown_rate for trial in trials], 100),
    )
    cells = ((f"{t.size:,}", f"{t.tokens_per_word.value:.3f}", f"{t.unknown_rate.value:.3%}") for t in trials)
    table = Table(("pieces", "tokens to a word", "unknown"), tuple(cells))
    return Diagnosis(
        subject=f"{name}: a {_NAMES[method]} vocabulary of {size:,} pieces, from {rows['training']:,} words, "
        f"tested on {rows['test']:,} other words.",
        metric="tokens_per_word",
        score=score,
        metrics={"tokens_per_word": score, "unknown_rate": rate},
        baselines={},
        verdict="suspect" if has_unknown else "good",
        findings=tuple(findings),
        advice=advice,
        rows=rows,
        notes=tuple(notes.messages),
        summary=tuple(summary),
        sections=(Section("The size of the vocabulary", (_TERMS, *notes.messages), plots, (table,)),),
        details={"method": method, "size": size, "sizes": [asdict(trial) for trial in trials]},
    )


def _advice(trials: list[Trial], own: Trial, lacks_text: bool) -> tuple[Advice, ...]:
    def change(trial: Trial) -> float:
        return trial.tokens_per_word.value / own.tokens_per_word.value - 1

    steps = ["Give more text of the kind that the tokenizer will meet."] * lacks_text
    if change(trials[-1]) < -_WORTHWHILE:
        steps.append(f"--size {trials[-1].size} makes texts {-change(trials[-1]):.0%} shorter.")
    elif smaller := [trial for trial in trials if trial.size < own.size and change(trial) < _WORTHWHILE]:
        steps.append(f"--size {smaller[0].size} makes texts only {change(smaller[0]):.1%} longer, for a smaller model.")
    return tuple(Advice(step, None, "") for step in steps or ["Keep this size, and try another --method."])


def _plot(title: str, unit: str, trials: list[Trial], scores: list[Estimate], scale: int) -> LinePlot:
    band = tuple((scale * score.low, scale * score.high) for score in scores)
    line = Line("held out", tuple(t.size for t in trials), tuple(scale * score.value for score in scores), band=band)
    return LinePlot(title, "pieces in the vocabulary", unit, (line,), is_dial=True)
