"""The diagnosis of a recommender."""

import re

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate, plain_mean
from whyfit.core.notes import Notes
from whyfit.diagnosis.chapter import Chapter, attempt, by_severity
from whyfit.diagnosis.verdict import Judgement
from whyfit.learners.lists import Lists
from whyfit.recommend import chapters
from whyfit.recommend.examining import Exam
from whyfit.recommend.model import Names
from whyfit.recommend.splits import Split
from whyfit.recommend.trials import estimates, lead_of
from whyfit.report.diagnosis import Advice, Diagnosis, next_lines
from whyfit.report.scores import title_of
from whyfit.report.text import percent, short, with_interval

_FEWEST_USERS, _SLIGHT, _MUCH = 20, 0.1, 0.03
_TIME = re.compile(r"(?i)time|date|^ts$|_at$")
_WAYS = {"blend": "a blend of their scores", "boosting": "boosted trees"}


def diagnose(
    exam: Exam,
    histories: Lists,
    validation: Split,
    by_ranker: dict[str, Floats],
    names: Names,
    unused: list[str],
    notes: Notes,
) -> Diagnosis:
    feedback, k, ranker = exam.sources.feedback, exam.k, exam.ranker
    ndcgs = {name: own["ndcg"] for name, own in exam.by_user.items()}
    metrics = estimates(exam.by_user["model"]) | exam.ratings.get("model", {})
    baselines = {name: plain_mean(ndcgs[name]) for name in ("popularity", "factors")}
    lead, n_tested = lead_of(ndcgs["model"], ndcgs["popularity"]), len(exam.wanted.users)
    parts = {
        "How good are the lists?": chapters.quality(exam),
        "For whom?": chapters.by_activity(exam),
        "Which items are shown?": chapters.exposure(exam),
        "How many candidates?": attempt("the candidates", lambda: chapters.candidates(exam), notes),
        "What was tried?": chapters.choices(exam, by_ranker),
    }
    judgement = _judge(exam, lead)
    advice = (
        *_about_columns(exam, names, unused),
        *judgement.advice,
        *(own for part in parts.values() for own in part.advice),
    )
    if judgement.verdict in ("good", "at_limit"):
        advice += (Advice("Put it to use, and test it live against the popular items.", None, "whyfit serve"),)
    shown = parts["Which items are shown?"].figures
    which = "latest" if names.time else "held-out"
    summary = [
        (
            "Score",
            f"NDCG@{k} {with_interval(metrics['ndcg'])}, recall {metrics['recall'].value:.3f}, "
            f"among all items, on the {which} items of {counted(n_tested, 'user')}",
        ),
        ("Against", f"popularity {baselines['popularity'].value:.3f}   factors alone {baselines['factors'].value:.3f}"),
    ]
    if exam.ratings:
        loss = next(iter(exam.ratings["model"]))
        baselines["mean"] = exam.ratings["mean"][loss]
        summary.append(
            (
                feedback.kind.title(),
                f"{title_of(loss)} {with_interval(metrics[loss])}, against {baselines['mean'].value:.3f} for the mean",
            )
        )
    way = f"{_WAYS[ranker.by]} put" if ranker.by in _WAYS else None
    summary += [
        ("Verdict", judgement.sentence),
        (
            "Reach",
            f"{shown['coverage']:.0%} of the items are in some list; "
            f"{shown['popular_share']:.0%} of the places go to the most popular hundredth, "
            f"against {shown['popular_share_liked']:.0%} of the likes",
        ),
        (
            "Model",
            f"candidates from {', '.join(ranker.asked)}; {way} them in order."
            if way
            else f"{ranker.by} alone: no ranker did better.",
        ),
        *next_lines(advice),
    ]
    parts["How the tables were read"] = Chapter(tuple(notes.messages[:200]))
    n_users, n_items = int(np.count_nonzero(histories.sizes)), len(np.unique(histories.members))
    what = "clicks" if feedback.kind == "clicks" else "ratings"
    subject = f"{len(histories.members):,} {what} of {counted(n_items, 'item')} by {counted(n_users, 'user')}."
    subject += f" A rating from {feedback.liked:.3g} up counts as liked." * (feedback.kind == "ratings")
    return Diagnosis(
        subject=subject,
        metric="ndcg",
        score=metrics["ndcg"],
        metrics=metrics,
        baselines=baselines,
        verdict=judgement.verdict,
        findings=by_severity(tuple(finding for part in parts.values() for finding in part.findings)),
        advice=advice,
        rows={
            "training": len(validation.before.members),
            "validation": len(validation.after.members),
            "test": len(exam.split.after.members),
        },
        notes=tuple(notes.messages),
        summary=tuple(summary),
        sections=tuple(part.section(title) for title, part in parts.items() if part != Chapter()),
        columns={names.user: "identifier"},
        left_out=dict.fromkeys(unused, "unused"),
        details={"k": k, "ranker": ranker.by, "users": n_tested}
        | {key: value for part in parts.values() for key, value in part.figures.items()},
    )


def _judge(exam: Exam, lead: Estimate) -> Judgement:
    more = Advice("Collect more interactions.", None, "add rows and train again")
    if len(exam.wanted.users) < _FEWEST_USERS or (lead.low <= 0 and lead.high > _SLIGHT):
        return Judgement("cannot_tell", "Cannot tell whether the lists are better than the popular items.", (more,))
    if lead.low <= 0:
        return Judgement("no_signal", "The lists are no better than the popular items.", (more,))
    gain, better = exam.from_twice_the_users(), f"Better than the popular items by {percent(lead, 0)}"
    if gain.low > 0 and gain.value > _MUCH:
        action = f"Collect more users: going from half of them to all raised the factors' NDCG by {percent(gain, 0)}."
        return Judgement(
            "high_variance", f"{better}, and held back by too few interactions.", (Advice(action, gain, more.how),)
        )
    if gain.high < _SLIGHT:
        return Judgement("at_limit", f"{better}. More users would add little.")
    return Judgement("good", f"{better}. Cannot tell whether more users would help.")


def _about_columns(exam: Exam, names: Names, unused: list[str]) -> list[Advice]:
    advice = []
    if names.time is None and (found := [*filter(_TIME.search, unused)]):
        action = f"Add --time {short(found[0])}: a random split flatters the score, and the latest items say most."
        advice.append(Advice(action, None, f"--time {found[0]}"))
    return advice
