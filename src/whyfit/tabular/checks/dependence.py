"""Rows that are not independent: those close in time, and those that share an id.

A shuffled split lets a model lean on a row's neighbours, which it will not have for later rows or new groups. To
measure that, a quarter of the training rows is set apart, by time or by group. It is predicted by a forest that has
seen none of it, and half by half by forests that have seen the other half in place of as many other rows.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate
from whyfit.core.metrics import METRICS
from whyfit.core.notes import Notes
from whyfit.data import categories
from whyfit.data.kinds import names_a_group
from whyfit.data.splits import Layout, at_most, split
from whyfit.diagnosis.chapter import Chapter, cause_of
from whyfit.features.views import Plan
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.text import figure, percent, short, with_interval
from whyfit.tabular import labelled
from whyfit.tabular.options import Options
from whyfit.tabular.portfolio.learners import Trees
from whyfit.tabular.preparing import Dependence, Prepared
from whyfit.tabular.workshop import Candidate, Workshop

_CELLS, _FEWEST_ROWS = 300_000, 1_500  # rows times columns, of the sample
_FEWEST_TIMES, _FEWEST_GROUPS, _MANY_GROUPS, _SMALL_GROUP = 10, 15, 100, 50
_CLEARLY, _SURELY = 0.1, 0.02  # of the loss: the gain from the neighbours, and the low end of its interval
_MOST_CHECKED = 2  # of each role
_FOREST = Candidate("forest", Plan("ordered", statistics=True), Trees(True, 2, 0.8, 16))
_BIRTH = re.compile(r"birth|\bdob\b|born", re.IGNORECASE)


def respected(prepared: Prepared, workshop: Workshop, notes: Notes) -> Prepared:
    """With what was measured; and with later rows or unseen groups for testing, if those are clearly harder."""
    found, workshop = list[Dependence](), replace(workshop, resample=None, pca=None)
    for name, role, values in _candidates(prepared):
        try:
            found += filter(None, [_measure(prepared, workshop, Dependence(name, role, values))])  # type: ignore[arg-type]
        except (ValueError, MemoryError) as error:
            notes.add(f"Could not check a split by {name!r}: {cause_of(error)}.")
    found.sort(key=lambda each: (not _is_clear(each), -each.gain.value))
    prepared, roles = replace(prepared, dependences=tuple(found)), prepared.roles
    if found and _is_clear(found[0]) and not (roles.time or roles.group or prepared.has_test_file):
        return prepared.set_apart(found[0], workshop.truth.seed)
    return prepared


def _is_clear(dependence: Dependence) -> bool:
    return dependence.gain.value >= _CLEARLY and dependence.gain.low >= _SURELY


def _candidates(prepared: Prepared) -> list[tuple[str, str, Floats | Ints]]:
    n_rows, roles, times, groups = prepared.layout.n_rows, prepared.roles, [], []
    typed = [(column.kind, prepared.table.typed[column.name]) for column in prepared.columns]
    for kind, values in [*typed, *(("category", values) for values in prepared.unused_ids)]:
        name, values = values.name, values.head(n_rows)
        if kind == "date" and not roles.time and not _BIRTH.search(name):
            if values.count() >= 0.9 * n_rows and values.n_unique() >= _FEWEST_TIMES:
                times.append((name, "time", values.to_physical().cast(pl.Float64).fill_null(-1e300).to_numpy()))
        elif not roles.group and (
            kind == "category" or (kind == "number" and names_a_group(name) and (values % 1 == 0).all())
        ):
            n_groups, n_present = values.n_unique(), values.count()
            is_many = n_groups >= max(_MANY_GROUPS, n_present / _SMALL_GROUP)
            if _FEWEST_GROUPS <= n_groups <= 0.9 * n_present and (is_many or names_a_group(name)):
                groups.append((name, "group", labelled.numbered(categories.as_text(values))))
    groups.sort(key=lambda each: (not names_a_group(each[0]), each[0].casefold()))
    return sorted(times, key=lambda each: each[0].casefold())[:_MOST_CHECKED] + groups[:_MOST_CHECKED]  # type: ignore[operator]


def _measure(prepared: Prepared, workshop: Workshop, asked: Dependence) -> Dependence | None:
    truth, rows, is_time = workshop.truth, prepared.development, asked.role == "time"
    n_rows = max(_CELLS // (workshop.inputs.X.shape[1] + 20 + truth.n_outputs), _FEWEST_ROWS)
    if not is_time:  # whole groups
        groups = np.unique(asked.values[rows])
        kept = at_most(groups, max(len(groups) * n_rows // len(rows), _MANY_GROUPS), truth.seed)
        rows = rows[np.isin(asked.values[rows], kept)]
    rows = at_most(rows, n_rows, truth.seed)
    layout = Layout(len(rows), time=asked.values[rows]) if is_time else Layout(len(rows), units=asked.values[rows])
    rest, apart = (rows[part] for part in split(layout, [0.75, 0.25], truth.seed))
    halves = [apart[truth.halves()[apart] == side] for side in (0, 1)]
    if min(map(len, halves)) < _FEWEST_TIMES or len(rest) < len(apart):
        return None
    apart = np.concatenate(halves)
    tasks = [(rest, apart)]
    tasks += [
        (np.append(at_most(rest, len(rest) - len(seen), truth.seed), seen), other)
        for other, seen in (halves, halves[::-1])
    ]
    unseen, *seen = threads.each(lambda task: workshop.fit(_FOREST, *task).predicted, tasks)
    pair, held_out = [unseen, np.concatenate(seen)], truth.take(apart)
    if truth.classes:  # so few trees rule nothing out
        pair = [0.95 * own + 0.05 * truth.take(rows).constant()[0] for own in pair]
    held_out = held_out if is_time else replace(held_out, units=asked.values[apart])
    with np.errstate(all="ignore"):
        scores = tuple(float(held_out.statistic(truth.metric, own)(held_out.weight)) for own in pair)
    return replace(asked, gain=held_out.gain(*pair), scores=scores if np.isfinite(scores).all() else ())


def chapter(prepared: Prepared, options: Options, metric: str, score: Estimate, shuffled: Estimate | None) -> Chapter:
    """`score` is the model's on the test rows, and `shuffled` on the validation rows."""
    result, title = Chapter(), METRICS[metric].title
    for each in prepared.dependences or ():
        name, option = short(each.column), options.spelled(each.role, each.column)
        rows = f"later rows by {name}" if each.role == "time" else f"unseen groups of {name}"
        if each is prepared.apart and shuffled:
            scores = score.value, shuffled.value
            words = f"The score is from {rows}. On shuffled rows it is {with_interval(shuffled)}."
        elif scores := each.scores:  # type: ignore[assignment]
            words = f"A quick forest's {title} is {figure(scores[0])} on {rows}, and {figure(scores[1])} if shuffled."
        else:
            words = f"On {rows}, a quick forest's loss falls by {percent(each.gain)} when they are shuffled in."
        if not _is_clear(each):
            result += Chapter((f"{words} That is not clearly worse.",))
            continue
        evidence = dict(zip(("score_apart", "score_shuffled"), scores, strict=False)) | {
            "is_headline": each is prepared.apart
        }
        kind = "time_order" if each.role == "time" else "group_overlap"
        result += Chapter(
            findings=(
                Finding(kind, "warning", (each.column,), f"A shuffled split flatters this table. {words}", evidence),
            ),
            advice=(Advice(f"If it is to predict {rows}, choose the model for that, with {option}", None, option),),
        )
    return result
