"""A recommender against interactions that came after its training."""

import numpy as np
import polars as pl

from whyfit.core.arrays import Ints
from whyfit.core.errors import InputError, counted
from whyfit.core.intervals import Estimate, wilson
from whyfit.core.notes import Notes
from whyfit.data.cells import Cells, Reading
from whyfit.diagnosis.chapter import Chapter, by_severity
from whyfit.diagnosis.drift import feed
from whyfit.diagnosis.verdict import Judgement
from whyfit.recommend.events import Feedback, read_events
from whyfit.recommend.ids import UNKNOWN, Ids, tidied
from whyfit.recommend.model import Recommender
from whyfit.recommend.splits import rated, subset
from whyfit.recommend.trials import Wanted, estimates, lead_of, padded, pairs_of, rating_metrics
from whyfit.report.diagnosis import Advice, Diagnosis, Finding
from whyfit.report.scores import Scores, as_table
from whyfit.report.text import figure, percent, with_interval

_MOST_USERS = 5_000
_MANY_NEW, _ALL_NEW, _WORSE = 0.2, 0.95, 1.15


def evaluate(model: Recommender, cells: Cells, seed: int, reading: Reading) -> Scores:
    if (found := _measure(model, cells, seed, reading, Notes())) is None:
        raise InputError(
            f"{cells.name} has no liked item that its user had not seen in training, so nothing can be scored."
        )
    return Scores(len(cells.frame), found[0])


def monitor(model: Recommender, cells: Cells, reading: Reading) -> Diagnosis:
    """A log has only the users."""
    if cells.frame.is_empty():
        raise InputError(f"{cells.name} has no rows.")
    notes, has_items = Notes(), cells.match([model.names.item])[0] is not None
    unknown = _unknown(cells, "user", model.users, model.names.user)
    if has_items:
        unknown += _unknown(cells, "item", model.items, model.names.item)
    else:
        notes.add(f"{cells.name} has no column {model.names.item!r}, so only its users were checked.")
    found = _measure(model, cells, 0, reading, notes) if has_items else None
    scores = _scores(model, *found) if found else Chapter()
    metrics, findings = scores.figures | unknown.figures, by_severity(unknown.findings + scores.findings)
    if findings:
        again = Advice("If the ids are sound, train again with the new rows.", None, "whyfit recommend train")
        judgement = Judgement("suspect", "The model is out of date.", (again,))
    elif len(cells.frame) < feed.FEW_ROWS:
        judgement = feed.TOO_FEW
    elif found is None:
        wanted = Advice("Monitor a table of what the users chose since training.", None, "whyfit monitor MODEL FILE")
        judgement = Judgement(
            "cannot_tell", "Cannot tell how good the lists are: these rows have no new likes.", (wanted,)
        )
    else:
        judgement = Judgement("good", "No sign that the model is out of date.", (feed.DO_NOTHING,))
    metric, lines = next(iter(metrics)), [("Score", words) for words in scores.paragraphs]
    return Diagnosis(
        subject=f"{counted(len(cells.frame), 'new row')}.",
        metric=metric,
        score=metrics[metric],
        metrics=metrics,
        baselines={"training": model.diagnosis.score} if found else {},
        verdict=judgement.verdict,
        findings=findings,
        advice=judgement.advice,
        rows={"new": len(cells.frame)},
        notes=tuple(notes.messages),
        summary=(*lines, ("Unknown", " ".join(unknown.paragraphs)), *feed.closing_lines(judgement, findings)),
        sections=(Chapter(tuple(notes.messages), (), (as_table(metrics),), findings).section("The new rows"),),
    )


def _unknown(cells: Cells, what: str, ids: Ids, name: str) -> Chapter:
    """Among the rows that name one: a request with only a history does not."""
    is_new = ids.positions(tidied(cells, cells.find(name)).drop_nulls()) == UNKNOWN
    share = wilson(float(is_new.mean()), len(is_new)) if len(is_new) else Estimate(0.0, 0.0, 1.0)
    message, evidence = f"{share.value:.0%} of the {what}s named are unknown.", {"share": share.value}
    findings = []
    if share.low > _ALL_NEW:
        findings.append(Finding("broken_input", "critical", (name,), f"{message} Have the ids changed?", evidence))
    elif share.low > _MANY_NEW:
        findings.append(Finding("covariate_shift", "warning", (name,), message, evidence))
    return Chapter((message,), findings=tuple(findings), figures={f"unknown_{what}s": share})


def _scores(model: Recommender, metrics: dict[str, Estimate], lead: Estimate) -> Chapter:
    lines = [f"NDCG {with_interval(metrics['ndcg'])}; the lead over the popular items is {percent(lead, 0)}"]
    faults = ["The popular items now do better than the lists."] if lead.high < 0 else []
    if now := metrics.get("rmse"):
        before = model.diagnosis.metrics["rmse"]
        lines.append(f"RMSE {with_interval(now)}, against {figure(before.value)} in training")
        if now.low > _WORSE * before.high:
            faults.append("The predicted ratings are further off than in training.")
    findings = tuple(Finding("concept_drift", "warning", (), fault, {"lead": lead.value}) for fault in faults)
    return Chapter(tuple(lines), findings=findings, figures=metrics)


def _measure(
    model: Recommender, cells: Cells, seed: int, reading: Reading, notes: Notes
) -> tuple[dict[str, Estimate], Estimate] | None:
    """The metrics, and the lead over popularity. An unknown item is a miss; pairs seen in training are left out."""
    sources, k, column = model.sources, model.diagnosis.details["k"], model.sources.feedback.column
    feedback = sources.feedback
    if column and not cells.match([column.name])[0]:
        notes.add(f"{cells.name} has no column {column.name!r}, so each row counts as a like.")
        feedback = Feedback("clicks")
    (users, n_users), (items, n_items) = map(_numbered, (model.users, model.items), model.ids_in(cells))
    later = read_events(cells, (users, items), feedback, None, reading, notes).histories(n_users, n_items, seed, notes)
    is_seen = np.isin(pairs_of(later), sources.histories.owners.astype(np.int64) * n_items + sources.histories.members)
    if is_seen.any():
        notes.add(f"Left out {counted(int(is_seen.sum()), 'row')} whose user had that item in training.")
    wanted = Wanted.of(later := subset(later, ~is_seen), feedback).at_most(_MOST_USERS)
    if not len(wanted.users):
        return None
    places = [user if user < len(model.users) else UNKNOWN for user in wanted.users.tolist()]
    tastes = [model.taste_of(place, None, None, notes) for place in places]
    own = wanted.metrics(padded((model.best_for(*taste, k)[0] for taste in tastes), k))
    popular = wanted.metrics(padded((sources.popular(k, taste.items) for taste, _ in tastes), k))
    metrics = estimates(own)
    if len((given := rated(later)).members):
        users, items = (
            np.where(its < len(ids), its, UNKNOWN).astype(np.int64)
            for its, ids in [(given.owners, model.users), (given.members, model.items)]
        )
        metrics |= rating_metrics(
            feedback.kind, given.values, model.rate(users, items, notes), given.owners.astype(np.int64), seed
        )
    return metrics, lead_of(own["ndcg"], popular["ndcg"])


def _numbered(ids: Ids, column: pl.Series) -> tuple[Ints, int]:
    """Unknown ids get numbers after the known ones. Also how many there then are."""
    places = ids.positions(column).copy()
    is_new = (places == UNKNOWN) & column.is_not_null().to_numpy()
    places[is_new] = len(ids) + column.filter(is_new).rank("dense").to_numpy() - 1
    return places, max(len(ids), int(places.max(initial=0)) + 1)
