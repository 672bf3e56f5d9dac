"""The diagnosis of a model of states."""

from dataclasses import asdict, replace

import numpy as np

from whyfit.core.arrays import Floats, Ints
from whyfit.core.errors import counted
from whyfit.diagnosis.chapter import Chapter
from whyfit.explore.portraits import Portraits
from whyfit.explore.source import Source
from whyfit.explore.space import Space
from whyfit.explore.states.describing import State, described, is_new_visit
from whyfit.explore.states.order import Order, Steps
from whyfit.explore.states.study import Study
from whyfit.explore.states.verdict import judge
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.dots import scatter
from whyfit.report.sections import Bar, BarPlot, Dots, Line, LinePlot, MatrixPlot, ScatterPlot, Table
from whyfit.report.text import figure, short, with_interval

_RIVALS = {"one_state": "one state", "no_memory": "no memory", "autoregression": "autoregression"}
_MOST_IN_SUMMARY, _MOST_SERIES, _CLOSE_UP = 8, 3, 300


def diagnose(
    source: Source, order: Order, steps: Steps, study: Study, path: Ints, chances: Floats, is_asked: bool
) -> Diagnosis:
    """`chances` are those of each state at the last step."""
    k, labels, n_sequences = study.final.k, path[np.argsort(steps.rows)], len(steps.lengths)
    portraits = Portraits.of(source.encoder, Space.fit(source.X, source.encoder, clips=True), source.X, labels, k)
    states, (judgement, findings) = described(portraits, path, steps), judge(study)
    held = "in held-out sequences" if study.is_by_sequence else "at the end" + " of each sequence" * (n_sequences > 1)
    against = (
        f"{figure(study.baselines[name].value, study.score.value)} for {title}" for name, title in _RIVALS.items()
    )
    latest, figures = _latest(path, steps, chances)
    lines = [
        ("Score", f"log likelihood {with_interval(study.score)} per row, on {counted(study.n_test, 'row')} {held}"),
        ("Against", ", ".join(against) + "; higher is better"),
        *((f"State {state.state}", state.line) for state in states[: _MOST_IN_SUMMARY * (k > 1)]),
        *[("", f"The report has {k - _MOST_IN_SUMMARY} more.")] * (k > _MOST_IN_SUMMARY),
        *[("Latest", latest)] * (k > 1),
    ]
    chapters = {
        "The states": replace(
            _states(portraits, states, study),
            plots=(*_series(source, portraits, steps, path), *_moves(path, steps, k)),
        )
        + Chapter(figures=figures),
        "Are they regimes?": replace(_rivals(study), findings=findings),
        "How many are there?": _choice(study),
    }
    task = counted(k, "state") + ", as asked," * is_asked + f" in {n_sequences:,} sequences" * (n_sequences > 1)
    task += f" along {short(order.time.name)}." if order.time else " in the file's order."
    metrics = {"log_likelihood": study.score} | {f"lead_over_{name}": lead for name, lead in study.leads.items()}
    counts = {"fitted": study.final.n_steps, "test": study.n_test}
    return source.diagnosis(task, metrics, study.baselines, judgement, lines, chapters, counts)


def _latest(path: Ints, steps: Steps, chances: Floats) -> tuple[str, dict[str, object]]:
    if len(steps.lengths) > 1:
        counts = np.bincount(path[steps.bounds[1:] - 1], minlength=len(chances)).tolist()
        ends = ", ".join(f"{count:,} in state {state}" for state, count in enumerate(counts) if count)
        return f"the sequences end {ends}", {"latest": {"sequences": counts}}
    state, length = int(path[-1]), int(is_new_visit(path, steps)[::-1].argmax()) + 1
    line = f"state {state} for the last {counted(length, 'row')}, with a probability of {chances[state]:.0%}"
    return line, {"latest": {"state": state, "rows": length, "probability": float(chances[state])}}


def _states(portraits: Portraits, states: list[State], study: Study) -> Chapter:
    names, transitions = [f"state {state.state}" for state in states], study.final.chain.transitions.tolist()
    rows = tuple(
        (f"{own.state}", f"{own.rows:,}", f"{own.share:.1%}", f"{own.visits:,}", f"{own.mean_length:,.1f}", own.words)
        for own in states
    )
    moves = tuple((name, *(f"{chance:.1%}" for chance in row)) for name, row in zip(names, transitions, strict=True))
    return Chapter(
        ("Rows are given their states on the likeliest path. Each state is set against all other rows.",),
        tables=(
            Table(("state", "rows", "share", "visits", "rows a visit", "what sets it apart"), rows),
            Table(("from", *(f"to {state.state}" for state in states)), moves, "The chance of each next state"),
            *portraits.tables(names),
        ),
        figures={
            "k": len(states),
            "states": [asdict(state) | {"typical": portraits.typical(state.state)} for state in states],
            "transitions": transitions,
        },
    )


def _series(source: Source, portraits: Portraits, steps: Steps, path: Ints) -> list[ScatterPlot]:
    """The numbers that best tell the states apart, or else the path; the first also from close up."""
    ranked = [source.names.index(bar.label) for bar in portraits.plot().bars]
    numbers = [column for column in ranked if not source.encoder.is_category[column]][:_MOST_SERIES]
    series = [(short(source.names[column]), source.X[steps.rows, column]) for column in numbers] or [("state", path)]
    views = [(f"{name}, by state", name, values, 0) for name, values in series]
    if len(path) > 2 * _CLOSE_UP:
        views.insert(1, (f"The last {_CLOSE_UP} rows", *series[0], -_CLOSE_UP))
    across = "row, in order" + ", one sequence after another" * (len(steps.lengths) > 1)
    places, labels = np.arange(1.0, len(path) + 1), [f"state {state}" for state in range(portraits.k)]
    plots = [
        scatter((title, across, name), np.column_stack([places, values])[first:], path[first:], labels, has_ticks=True)
        for title, name, values, first in views
    ]
    return [replace(plot, series=_all_of(labels, plot.series)) for plot in plots]


def _all_of(labels: list[str], drawn: tuple[Dots, ...]) -> tuple[Dots, ...]:
    """So that a state has one colour in every plot."""
    by_label = {dots.label: dots for dots in drawn}
    return tuple(by_label.get(label, Dots(label, (), ())) for label in labels)


def _moves(path: Ints, steps: Steps, k: int) -> list[MatrixPlot]:
    counts = np.bincount((k * np.roll(path, 1) + path)[~steps.is_first], minlength=k * k).reshape(k, k)
    rows = tuple(map(tuple, counts.astype(float).tolist()))
    return [MatrixPlot("Moves between states", "to", "from", tuple(map(str, range(k))), rows)] * (k > 1)


def _rivals(study: Study) -> Chapter:
    method = (
        "Each held-out row is predicted from the rows before it, by models that were chosen and fitted without it. "
        "One state treats all rows alike. No memory has the same states, drawn afresh for each row. Autoregression "
        "has no states: numbers follow from the last few rows, and categories from the last one. It beats states on a "
        "trend, a random walk or a smooth cycle. The intervals come from long blocks of rows."
    )
    other = f"Without the held-out rows, the search chose {counted(study.tested_k, 'state')}: the scores are theirs."
    bars = tuple(Bar.of(title, study.leads[name]) for name, title in _RIVALS.items())
    plot = BarPlot("The states' lead over each baseline", "log likelihood per row", bars)
    return Chapter((method, *[other] * (study.tested_k != study.final.k)), (plot,))


def _choice(study: Study) -> Chapter:
    method = (
        "Unless --k is given, it is the fewest states on which no more improve. More states improve on fewer if they "
        "lower the Bayesian information criterion (BIC) and also add to the memory: the gain from knowing the rows "
        "before. A state that only fits the shape of the noise does the first, but not the second. "
        "Nor may any two of the states work as well when joined."
    )
    k, tried = study.final.k, [{"k": t.k, "bic": t.bic, "memory": t.memory / t.n_steps} for t in study.trials]
    counts, plots = tuple(float(trial.k) for trial in study.trials), []
    for name, title, y_label in [("bic", "Fit", "BIC (lower is better)"), ("memory", "Memory", "gain per row")]:
        heights = tuple(float(trial[name]) for trial in tried)
        lines = Line("tried", counts, heights), Line(f"k = {k}", (k, k), (min(heights), max(heights)), True)
        plots.append(LinePlot(title, "states", y_label, lines))
    return Chapter((method,), tuple(plots), figures={"tried": tried, "tested_k": study.tested_k})
