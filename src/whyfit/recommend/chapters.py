"""The parts of a recommender's report."""

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.intervals import plain_mean
from whyfit.core.ranking import TITLES
from whyfit.diagnosis.chapter import Chapter
from whyfit.recommend.examining import Exam
from whyfit.recommend.trials import TUNING_K, estimates, lead_of
from whyfit.report.diagnosis import Advice, Finding
from whyfit.report.scores import title_of
from whyfit.report.sections import Bar, BarPlot, Line, LinePlot, Table
from whyfit.report.text import figure, percent, with_interval

_N_BANDS, _FEWEST_USERS = 4, 20
_BIASED, _MANY_NEW, _WORTH = 1.5, 0.03, 0.02


def quality(exam: Exam) -> Chapter:
    found = {name: estimates(own) for name, own in exam.by_user.items()}
    rows = tuple(
        (f"{title}@{exam.k}", *(with_interval(own[key]) for own in found.values())) for key, title in TITLES.items()
    )
    tables = [Table(("metric", *found), rows)]
    if ratings := exam.ratings:
        keys = [key for key in ratings["model"] if key in ratings["mean"]]
        tables.append(
            Table(
                ("metric", *ratings),
                tuple((title_of(key), *(with_interval(own[key]) for own in ratings.values())) for key in keys),
            )
        )
    which = "latest fifth" if exam.recipe.is_timed else "fifth, drawn at random,"
    method = (
        f"The {which} of each test user's items had no part in any choice. A list is drawn from all items that "
        "the user had not seen before, and a hit is a held-out item that the user liked. The intervals are over users. "
        "Items that a user was never shown count as misses, so only a live test can tell how users will answer."
    )
    bars = tuple(Bar.of(name, own["ndcg"], name != "model") for name, own in found.items())
    return Chapter((method,), (BarPlot("Against the baselines", f"NDCG@{exam.k}", bars),), tuple(tables))


def by_activity(exam: Exam) -> Chapter:
    sizes, ndcgs = exam.split.before.sizes[exam.wanted.users], {name: own["ndcg"] for name, own in exam.by_user.items()}
    bands = np.quantile(sizes, np.arange(1, _N_BANDS) / _N_BANDS, method="lower").searchsorted(sizes)
    bars, figures, findings = list[Bar](), [], []
    for is_in in (bands == band for band in np.unique(bands)):
        least, most = int(sizes[is_in].min()), int(sizes[is_in].max())
        span = f"{least:,}" + f" to {most:,}" * (most > least)
        own, popular = ndcgs["model"][is_in], ndcgs["popularity"][is_in]
        bars += [Bar.of(f"{span} items", plain_mean(own)), Bar.of("popularity", plain_mean(popular), True)]
        figures.append(
            {"least": least, "most": most, "users": len(own), "ndcg": own.mean(), "popularity": popular.mean()}
        )
        if len(own) >= _FEWEST_USERS and lead_of(own, popular).high < 0:
            message = f"Users with {span} items are better served by the popular items."
            findings.append(Finding("weak_slice", "warning", (), message, figures[-1]))
    words = "Users by the length of their history. A busy user has more held-out items, and so an easier list."
    plot = BarPlot("By the user's activity", f"NDCG@{exam.k}", tuple(bars))
    return Chapter((words,), (plot,), findings=tuple(findings), figures={"activity": figures})


def exposure(exam: Exam) -> Chapter:
    counts, wanted, lists = exam.sources.counts, exam.wanted, exam.lists["model"]
    order, n_top = np.argsort(-counts, kind="stable"), len(counts) // 100 + 1
    shown = np.bincount(lists[lists >= 0], minlength=len(counts))[order]
    liked = np.bincount(wanted.pairs % wanted.n_items, np.repeat(1 / wanted.n_liked, wanted.n_liked), len(counts))[
        order
    ]
    shares = {
        "places in the lists": shown.cumsum() / max(shown.sum(), 1),
        "liked test items": liked.cumsum() / liked.sum(),
    }
    ranks = np.unique(np.geomspace(1, len(counts), 8).round().astype(int))
    lines = tuple(
        Line(name, tuple(map(float, ranks)), tuple((100 * own[ranks - 1]).tolist())) for name, own in shares.items()
    )
    ours, theirs = (float(own[n_top - 1]) for own in shares.values())
    new = float(liked[counts[order] == 0].sum() / liked.sum())
    figures = {
        "coverage": float(np.mean(shown > 0)),
        "popular_share": ours,
        "popular_share_liked": theirs,
        "new_items": new,
    }
    bias = f"The most popular hundredth of the items get {ours:.0%} of the places, but only {theirs:.0%} of the likes."
    cold = f"{new:.0%} of the liked test items had no earlier user."
    findings = [Finding("popularity_bias", "note", (), bias, figures)] * (ours > _BIASED * theirs + 0.05)
    findings += [Finding("new_items", "note", (), cold, {"share": new})] * (new > _MANY_NEW)
    describe = Advice(f"Describe the items with --items: {cold}", None, "--items FILE")
    has_columns = bool(exam.recipe.items and exam.recipe.items.columns)
    return Chapter(
        (f"The {len(lists):,} test users' lists hold {figures['coverage']:.1%} of the {len(counts):,} items.",),
        (LinePlot("Popularity bias", "the most popular so many items", "% that go to them", lines, is_dial=True),),
        findings=tuple(findings),
        advice=(describe,) * (new > _MANY_NEW and not has_columns),
        figures=figures,
    )


def candidates(exam: Exam) -> Chapter:
    efforts = exam.efforts()
    x, ndcgs = tuple(float(own.n_candidates) for own in efforts), [plain_mean(own.ndcgs) for own in efforts]
    quality = Line("NDCG", x, tuple(own.value for own in ndcgs), band=tuple((own.low, own.high) for own in ndcgs))
    plots = [
        LinePlot("Quality", "candidates", f"NDCG@{exam.k}", (quality,), True),
        LinePlot(
            "Latency",
            "candidates",
            "milliseconds for a list",
            (Line("", x, tuple(own.milliseconds for own in efforts)),),
            True,
        ),
        LinePlot(
            "What retrieval reaches",
            "candidates",
            "% of the liked items",
            (Line("", x, tuple(100 * own.reach for own in efforts)),),
            True,
        ),
    ]
    used, most = next(own for own in efforts if own.n_candidates >= exam.ranker.n_candidates), efforts[-1]
    gain, how = lead_of(most.ndcgs, used.ndcgs), f"--candidates {most.n_candidates}"
    more = Advice(f"Use {how}: it raised NDCG by {percent(gain)}, at {most.milliseconds:.1f} ms a list.", gain, how)
    figures = [
        {"candidates": own.n_candidates, "ndcg": own.ndcgs.mean(), "reach": own.reach, "milliseconds": own.milliseconds}
        for own in efforts
    ]
    words = f"For {len(used.ndcgs):,} of the test users, timed on the machine that trained the model."
    return Chapter(
        (words,), tuple(plots), advice=(more,) * (gain.low > 0 and gain.value > _WORTH), figures={"candidates": figures}
    )


def choices(exam: Exam, by_ranker: dict[str, Floats]) -> Chapter:
    by_score = sorted(by_ranker, key=lambda name: -by_ranker[name].mean())
    bars = tuple(Bar.of(name, plain_mean(by_ranker[name]), name != exam.ranker.by) for name in by_score)
    recipe, kind = exam.recipe, exam.sources.feedback.kind
    kept = [recipe.best("ALS", "ranking"), *([recipe.best(kind)] if kind != "clicks" else [])]
    measures = {"ratings": "RMSE", "likes": "log loss"}
    rows = tuple(
        (
            own.kind,
            ", ".join(f"{name} {value:g}" for name, value in own.settings.items()),
            f"{measures.get(own.kind, f'NDCG@{TUNING_K}')} {figure(abs(own.score))}",
            "kept" * (own in kept),
        )
        for own in recipe.tried
    )
    words = (
        "On the validation rows, which the sources had not seen. "
        "The blend and the trees are judged on other users than they learned from."
    )
    plot = BarPlot("Ways to order the candidates", f"NDCG@{TUNING_K}", bars)
    return Chapter((words,), (plot,), (Table(("factors", "settings", "validation", ""), rows),))
