"""How far a map can be trusted, and what to try next."""

import shlex
from dataclasses import asdict, replace

import numpy as np

from whyfit.core.errors import counted
from whyfit.core.intervals import Estimate, plain_mean
from whyfit.diagnosis.chapter import Chapter
from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.maps import chapters, fidelity
from whyfit.explore.maps.chapters import TITLES, Drawn
from whyfit.report.diagnosis import Advice, Comparison, Diagnosis, Finding
from whyfit.report.sections import Bar, BarPlot
from whyfit.report.text import percent, short, with_interval

_FAITHFUL, _ROUGH = 0.95, 0.8  # trustworthiness
_FEW_ROWS = 20
_PARTED = 0.9  # of the rows, in their own colour
_OVERFITTED = 0.1  # of the rows: in their own colour, but not if held out

_TSNE = Advice("Try --method tsne, which keeps neighbours better.", None, "--method tsne")
_PCA = Advice("Use --method pca: it does as well here, and it can place new rows.", None, "--method pca")
_FEWER = Advice("Leave out the columns that do not matter to you: each counts alike.", None, "--drop COLUMN")
_COLOUR = Advice("Colour the map by a column that you know, with --color.", None, "--color COLUMN")
_CLUSTER = Advice("To test whether clumps are real, run whyfit cluster.", None, "whyfit cluster FILE")
_MORE_ROWS = Advice("Collect more rows.", None, "add rows and map again")
_STRANGE = Advice("Find the far rows with whyfit anomalies, and map the others.", None, "whyfit anomalies FILE")


def diagnose(drawn: Drawn) -> Diagnosis:
    method, n_axes, spectrum = drawn.method, drawn.coordinates.shape[1], drawn.spectrum
    around = fidelity.Neighbourhoods(drawn.points, drawn.source.seed)
    own = around.trust(drawn.picture[around.rows])
    of_pca = around.trust(spectrum.apply(drawn.points[around.rows])[:, : min(n_axes, 2)])
    trust, baseline, lead = fidelity.mean_share(own), fidelity.mean_share(of_pca), plain_mean(own - of_pca)
    by_colour = _colours(drawn)
    of_variance, (of_axes, axis_lines) = chapters.variance(drawn), chapters.loadings(drawn)
    findings = (*drawn.findings, *_doubts(drawn))
    kinds = {finding.kind for finding in (*findings, *by_colour.findings)}
    judgement = _judge(drawn, trust, lead, kinds, by_colour)

    measured = (
        f"trustworthiness {with_interval(trust)}{' of the first two axes' * (n_axes > 2)}, by the nearest "
        f"{around.k} of {len(around.rows):,} rows: 1 means no false neighbours, and a random map gets 0.5"
    )
    metrics, lines = {"trustworthiness": trust}, [("Trust" if method == "pca" else "Score", measured)]
    lines += [("Against", f"PCA's {with_interval(baseline)}")] * (method != "pca")
    if drawn.variance:
        held = f"{percent(drawn.variance)} of the variance in {counted(n_axes, 'component')}"
        metrics["variance_explained"] = drawn.variance
        lines.append(("Variance", f"{held}. {of_variance.paragraphs[0]}"))
        if method == "pca":
            metrics = dict(reversed(metrics.items()))
            lines = [("Score", held), ("Variance", of_variance.paragraphs[0]), lines[0]]
    lines += [(f"Axis {axis}", line) for axis, line in enumerate(axis_lines, 1)]
    lines += [("Note", drawn.second_axis)] * bool(drawn.second_axis) + [
        ("Colour", line) for line in by_colour.paragraphs
    ]
    lines += [("Model", f"None is saved, as {TITLES[method]} has no formula for new rows.")] * (not drawn.fit)

    bars = {TITLES[method]: Bar.of(TITLES[method], trust)} | {"PCA": Bar.of("PCA", baseline, method != "pca")}
    plot = BarPlot("Are neighbours on the map neighbours in the table?", "trustworthiness", (*bars.values(),))
    sections = {
        "The map": chapters.picture(drawn) + by_colour,
        "Can it be trusted?": Chapter(
            (f"{judgement.sentence} Measured: {measured}.",),
            (replace(plot, bars=(*plot.bars, Bar("at random", 0.5, None, True))),),
            findings=findings,
            figures={"method": method, "components": n_axes},
        ),
        "How many dimensions has the table?": of_variance,
        "What do the axes mean?": of_axes,
    }
    task = f"Mapped by {TITLES[method]} to {counted(n_axes, 'component')}."
    rows = {"fitted": drawn.n_fitted, "judged": len(around.rows)}
    baselines = {} if method == "pca" else {"pca": baseline}
    diagnosis = drawn.source.diagnosis(task, metrics, baselines, judgement, lines, sections, rows)
    return replace(diagnosis, comparisons={name: Comparison(lead, lead.p_value()) for name in baselines})


def _colours(drawn: Drawn) -> Chapter:
    """Whether a row's colour can be told from its place."""
    if (colours := drawn.colours) is None:
        return Chapter()
    order, seed = np.random.default_rng(drawn.source.seed).permutation(len(colours.codes)), drawn.source.seed
    picture = drawn.picture[:, : drawn.fit.n_discriminants or 2] if drawn.fit else drawn.picture
    folds = [(np.setdiff1d(order, asked), asked) for asked in np.array_split(order[:2_000], 5)]
    seen = np.hstack([fidelity.guess_colours(picture, colours.judged, *fold, seed) for fold in folds])
    guesses, name = seen if drawn.unseen is None else drawn.unseen, short(colours.name)
    if (n_colours := len(np.unique(guesses[0]))) < 2 or not seen.size:
        return Chapter()
    share, own, findings = fidelity.share_right(guesses), fidelity.share_right(seen).value, []
    line = (
        f"Its neighbours on the map tell the {name} of a row{' that LDA has not seen' * (guesses is not seen)} "
        f"{percent(share, 0)} of the time, with each colour counted alike. Chance gives {1 / n_colours:.0%}."
    )
    if own > max(share.value + _OVERFITTED, share.high):
        message = f"The picture flatters: {own:.0%} of its rows lie in their own colour, but fewer new ones would."
        findings.append(Finding("overfitted", "warning", (colours.name,), message, {"seen": own}))
    figures = {"color": {"column": colours.name, "agreement": asdict(share), "chance": 1 / n_colours}}
    return Chapter((line,), findings=tuple(findings), figures=figures)


def _doubts(drawn: Drawn) -> list[Finding]:
    findings, squares = [], np.sort((drawn.picture - np.median(drawn.picture, axis=0)) ** 2, axis=0)
    n_far = len(squares) // 200 + 1
    share = float((squares[-n_far:].sum(axis=0) / (squares.sum(axis=0) + 1e-300)).max())
    if share > 0.5 and len(squares) >= _FEW_ROWS:
        message = f"The farthest {counted(n_far, 'row')} make up {share:.0%} of an axis, and crowd the others together."
        findings.append(Finding("outliers", "warning", (), message, {"n_rows": n_far, "share": share}))
    if drawn.fit and not drawn.fit.has_converged:
        message = "ICA did not settle, as happens where sources are nearly Gaussian. Another --seed gives other axes."
        findings.append(Finding("not_converged", "warning", (), message, {}))
    return findings


def _judge(drawn: Drawn, trust: Estimate, lead: Estimate, kinds: set[str], by_colour: Chapter) -> Judgement:
    method, keeps_neighbours, told = drawn.method, drawn.method in ("tsne", "umap"), by_colour.figures.get("color")
    if len(drawn.points) < _FEW_ROWS or (method == "lda" and not told):
        return Judgement("cannot_tell", "There are too few rows to judge the picture.", (_MORE_ROWS,))
    steps = [_STRANGE] * ("outliers" in kinds) + [_PCA] * (not drawn.fit and lead.low <= 0)
    if method == "lda" and told:
        how, share = f"whyfit train FILE --target {shlex.quote(told['column'])}", Estimate(**told["agreement"])
        steps.append(Advice(f"To predict {short(told['column'])}, run whyfit train.", None, how))
        if "overfitted" in kinds:
            return Judgement("suspect", "The classes look better parted than they are.", (_FEWER, *steps))
        if share.low <= told["chance"]:
            return Judgement("no_signal", "These axes do not tell the classes apart.", (*steps, _TSNE))
        if share.value < _PARTED:
            return Judgement("high_bias", "The classes differ along these axes, but they overlap.", (*steps, _TSNE))
        return Judgement("good", "These axes part the classes well.", tuple(steps))
    is_faithful = trust.value >= _FAITHFUL
    if not is_faithful or "disconnected" in kinds:
        steps.append(_FEWER if keeps_neighbours else _TSNE)
    steps += [_COLOUR] * (drawn.colours is None) + [_CLUSTER]
    sentence = _fidelity(trust) + " The sizes of clumps and the gaps between them mean nothing." * keeps_neighbours
    return Judgement(
        "suspect" if "disconnected" in kinds else "good" if is_faithful else "high_bias", sentence, tuple(steps[:3])
    )


def _fidelity(trust: Estimate) -> str:
    if trust.value >= _FAITHFUL:
        return "Rows that lie close in the picture are alike."
    if trust.value >= _ROUGH:
        return "The picture shows the broad layout, but rows that lie close may differ."
    return "The picture hides most of the table: rows that lie close often differ."
