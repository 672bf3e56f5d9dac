"""The parts of an n-gram model's report. Those that need held-out sentences are empty without them."""

from collections.abc import Iterable

from whyfit.core.intervals import Estimate
from whyfit.diagnosis.chapter import Chapter
from whyfit.learners.ngrams.smoothing import SMOOTHINGS, Smoothing
from whyfit.report.diagnosis import Finding
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Table
from whyfit.report.text import joined, percent, with_interval
from whyfit.text.ngrams.examining import Exam

TITLES = {"kneser-ney": "Kneser-Ney", "good-turing": "Good-Turing", "laplace": "Laplace"}

_MANY_UNKNOWN = 0.05


def by_order(exam: Exam, smoothing: Smoothing) -> list[tuple[int, Estimate]]:
    return [(order, exam.trials[name, order].perplexity()) for name, order in sorted(exam.trials) if name == smoothing]


def settings(exam: Exam) -> Chapter:
    if not exam.trials:
        return Chapter()
    found = {smoothing: by_order(exam, smoothing) for smoothing in SMOOTHINGS}
    drawn = [name for name in SMOOTHINGS if name != "laplace" or name == exam.smoothing]  # it would flatten the others
    lines = tuple(_line(TITLES[name], found[name]) for name in drawn)
    bars = (Bar.of(TITLES[name], own[exam.order - 1][1], name != exam.smoothing) for name, own in found.items())
    rows = ((str(row[0][0]), *(with_interval(own) for _, own in row)) for row in zip(*found.values(), strict=True))
    explanation = (
        "Perplexity is the number of equally likely words that would leave the model as unsure as it is: lower is "
        "better. All of these models were trained on the same sentences and scored on the same others; a sentence and "
        "its copies lie on one side. The saved model was then trained on both. Held-out sentences come from the same "
        "documents as the others, so expect a higher perplexity on new documents."
    )
    plots = (
        BarPlot(f"Smoothings at order {exam.order}", "held-out perplexity", tuple(bars)),
        LinePlot("Orders", "order", "held-out perplexity", lines, is_dial=True),
    )
    return Chapter((explanation,), plots, (Table(("order", *TITLES.values()), tuple(rows), "Held-out perplexity"),))


def learning(exam: Exam) -> Chapter:
    if len(exam.steps) < 2:
        return Chapter()
    lines = (
        _line("held-out", ((step.n_words, step.held_out.perplexity()) for step in exam.steps)),
        _line("training", ((step.n_words, step.training.perplexity()) for step in exam.steps)),
    )
    before, last = exam.steps[-2:]
    change = (
        f"Going from {before.n_words:,} words to {last.n_words:,} cut the held-out perplexity by "
        f"{percent(last.held_out.gain_over(before.held_out))}. Every point has the same vocabulary."
    )
    return Chapter((change,), (LinePlot("Learning curve", "training words", "perplexity", lines, is_dial=True),))


def unknown_words(exam: Exam, metrics: dict[str, Estimate], min_count: int) -> Chapter:
    if not exam.trials:
        return Chapter()
    rate = metrics["unknown_rate"]
    price = (
        "Each gets the probability of one word that was never seen."
        if min_count == 1
        else f"Words with fewer than {min_count} uses are one word, <unk>, which is easy to predict: "
        "compare perplexities only at the same --min-count."
    )
    message = f"{percent(rate)} of the held-out words are unknown to the model of the other sentences."
    known = f"{price} The perplexity of the known words is {with_interval(metrics['perplexity_of_known_words'])}."
    points = [(step.n_words, step.held_out.metrics()["unknown_rate"].times(100)) for step in exam.steps]
    lines = [_line("held-out", points)] if len(points) > 1 else []
    plots = tuple(LinePlot("Unknown words", "training words", "% of held-out words", (own,), True) for own in lines)
    if rate.low > _MANY_UNKNOWN:
        return Chapter(
            (known,), plots, findings=(Finding("unknown_words", "warning", (), message, {"rate": rate.value}),)
        )
    return Chapter((f"{message} {known}",), plots)


def contents(exam: Exam, sizes: list[int], guessed: list[int]) -> Chapter:
    table = Table(("order", "n-grams"), tuple((str(order), f"{size:,}") for order, size in enumerate(sizes, 1)))
    message = (
        f"At order {joined(map(str, guessed or [0]))}, the counts were too few or too even to estimate "
        f"{TITLES[exam.smoothing]}'s discounts, so fixed ones stand in. The probabilities still sum to one."
    )
    findings = (Finding("fixed_discounts", "note", (), message, {"orders": guessed}),) * bool(guessed)
    return Chapter(tables=(table,), findings=findings)


def _line(label: str, points: Iterable[tuple[int, Estimate]]) -> Line:
    x, estimates = zip(*points, strict=True)
    return Line(label, x, tuple(own.value for own in estimates), band=tuple((own.low, own.high) for own in estimates))
