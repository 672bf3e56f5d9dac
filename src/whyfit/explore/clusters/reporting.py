"""The diagnosis of a clustering."""

from dataclasses import replace

import numpy as np

from whyfit.core.errors import counted
from whyfit.diagnosis.chapter import Chapter
from whyfit.explore.clusters.fitting import Outcome
from whyfit.explore.clusters.methods import TITLES
from whyfit.explore.clusters.model import NOISE
from whyfit.explore.clusters.survey import Survey
from whyfit.explore.clusters.verdict import judge
from whyfit.explore.portraits import Portraits
from whyfit.explore.source import Source
from whyfit.explore.space import Space
from whyfit.learners.pca.fitting import fit_pca
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.dots import scatter
from whyfit.report.sections import Line, LinePlot, ScatterPlot, Table
from whyfit.report.text import joined, with_interval

_MOST_DESCRIBED, _MOST_IN_SUMMARY = 30, 8
_CURVES = {
    "unexplained": ("The elbow", "share of the variance within clusters"),
    "silhouette": ("Silhouette", "mean silhouette"),
    "stability": ("Stability under resampling", "adjusted Rand index"),
    "n_groups": ("Groups that stand apart", "groups with valleys between them"),
}


def diagnose(source: Source, space: Space, outcome: Outcome, asked: int | None) -> Diagnosis:
    fit, n_shown = outcome.fit, min(outcome.k, _MOST_DESCRIBED)
    portraits = Portraits.of(source.encoder, space, source.X, outcome.labels, n_shown)
    sizes, recoveries = np.bincount(outcome.labels + 1, minlength=outcome.k + 1)[1:], outcome.recoveries(n_shown)
    shares, traits = sizes / len(source.X), [portraits.traits(number) for number in range(n_shown)]
    words = [", ".join(own) or "close to the average" for own in traits]
    judgement, findings = judge(outcome)
    cloud, n_noise = outcome.in_one_cloud(), int(np.sum(outcome.labels == NOISE))

    lines = [
        (
            "Score",
            f"silhouette {with_interval(outcome.silhouette)} on rows left out of a fit; "
            f"stability {outcome.stability.value:.2f}",
        ),
        ("Against", f"{cloud.value:.2f} for as many slices of one Gaussian cloud"),
        *(
            (f"Cluster {number}", f"{shares[number]:.0%}: {words[number]}")
            for number in range(min(n_shown, _MOST_IN_SUMMARY))
        ),
        *[("", f"{outcome.k - _MOST_IN_SUMMARY:,} smaller ones follow.")] * (outcome.k > _MOST_IN_SUMMARY),
        *[("Noise", f"{counted(n_noise, 'row')} ({n_noise / len(source.X):.1%}) in no cluster")] * bool(fit.density),
    ]
    described = [
        {
            "cluster": number,
            "rows": int(sizes[number]),
            "share": float(shares[number]),
            "stability": float(recoveries[number]),
        }
        | {"traits": traits[number], "typical": portraits.typical(number)}
        for number in range(n_shown)
    ]
    rows = tuple(
        (f"{n}", f"{sizes[n]:,}", f"{shares[n]:.1%}", f"{recoveries[n]:.2f}", words[n]) for n in range(n_shown)
    )
    clusters = Chapter(
        (
            "Each is set against all other rows. Its stability is its overlap with the most alike "
            "cluster on a random half of the rows; under 0.6, it is not to be trusted.",
        ),
        (_map(outcome, n_shown), portraits.plot()),
        (
            Table(("cluster", "rows", "share", "stability", "what sets it apart"), rows),
            *portraits.tables([f"cluster {n}" for n in range(n_shown)]),
        ),
        figures={"k": outcome.k, "method": fit.method, "clusters": described, "noise": n_noise},
    )
    chapters = {
        "The clusters": clusters,
        "How many are there?": replace(_choice(outcome.survey, outcome.k), findings=findings),
        "How the columns were prepared": _preparation(source, space),
    }
    title = TITLES[fit.method] + (
        f" (--eps {fit.density.eps:.3g} --min-rows {fit.density.min_rows})" if fit.density else ""
    )
    task = f"{counted(outcome.k, 'cluster')} by {title}{', as asked' * (asked == outcome.k)}."
    metrics = {"silhouette": outcome.silhouette, "stability": outcome.stability}
    counts = {"fitted": fit.n_rows, "tried": len(outcome.sample.rows), "test": len(outcome.unseen)}
    return source.diagnosis(task, metrics, {"one_cloud": cloud}, judgement, lines, chapters, counts)


def _map(outcome: Outcome, n_shown: int) -> ScatterPlot:
    """The rows are seen from where the clusters' means lie furthest apart, as well as the rows themselves."""
    points, labels = outcome.sample.points, outcome.of_sample
    means = (
        np.column_stack([np.bincount(labels + 1, values) for values in points.T])
        / np.maximum(np.bincount(labels + 1), 1)[:, None]
    )
    flat = fit_pca(points + 3 * means[labels + 1], min(2, *points.shape)).apply(points)
    if flat.shape[1] == 1:
        flat = np.column_stack([flat, np.random.default_rng(0).random(len(flat))])
    words = (
        "The rows, by cluster",
        "the widest direction",
        "the next widest" if points.shape[1] > 1 else "spread at random",
    )
    names = [f"{number}" for number in range(n_shown)]
    return scatter(
        words, flat, np.where(labels < n_shown, labels, NOISE), names, "noise" if outcome.k == n_shown else "other"
    )


def _choice(survey: Survey, k: int) -> Chapter:
    by_method = {method: survey.by(method) for method in dict.fromkeys(trial.method for trial in survey.trials)}
    plots = []
    for name, (title, y_label) in _CURVES.items():
        lines = [
            Line(
                TITLES[method],
                tuple(float(trial.k) for trial in trials),
                tuple(float(getattr(trial, name)) for trial in trials),
            )
            for method, trials in by_method.items()
        ]
        heights = [y for line in lines for y in line.y]
        plots.append(
            LinePlot(title, "clusters", y_label, (*lines, Line(f"k = {k}", (k, k), (min(heights), max(heights)), True)))
        )
    method = (
        "Any cloud can be cut into compact slices, so the elbow and the silhouette do not show that clusters are real. "
        "Two neighbours stand apart if rows that had no part in the fit thin out between their centres. "
        "Unless --k is given, it is the greatest number of clusters that all stand apart."
    )
    tried = [
        {"method": trial.method, "k": trial.k} | {name: getattr(trial, name) for name in _CURVES}
        for trial in survey.trials
    ]
    return Chapter((method,), tuple(plots), figures={"groups": survey.n_groups, "tried": tried})


def _preparation(source: Source, space: Space) -> Chapter:
    bent = [source.names[owner] for owner in source.encoder.owners[space.bends["source"]]]
    usual = (
        "Numbers and dates were scaled to a standard deviation of 1, with far outliers drawn in. A blank got "
        "the value of similar rows. Rows of different categories lie 1 apart."
    )
    skewed = (
        [f"Skewed, and so put on a logarithmic scale: {joined(bent[:20] + ['others'] * (len(bent) > 20))}."]
        if bent
        else []
    )
    return Chapter((usual, *skewed))
