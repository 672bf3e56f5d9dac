"""Whether the clusters are real, and what to try instead."""

from typing import Any, NamedTuple

import numpy as np

from whyfit.diagnosis.verdict import Judgement
from whyfit.explore.clusters.density import Density
from whyfit.explore.clusters.fitting import Outcome
from whyfit.explore.clusters.measures import agreement, overlaps
from whyfit.explore.clusters.model import placed
from whyfit.explore.clusters.survey import Trial
from whyfit.report.diagnosis import Advice, Finding, Verdict

_FEWEST_ROWS = 50
_STABLE = 0.6  # an adjusted Rand index
_PURE, _STEADY_RADII = 0.9, 3

_USE = Advice("Give each row its cluster.", None, "whyfit predict")
_MORE_ROWS = Advice("Collect more rows.", None, "add rows")
_FEWER_COLUMNS = Advice("Leave out columns that should have no part: each one blurs the others.", None, "--drop COLUMN")


class Ruling(NamedTuple):
    judgement: Judgement
    findings: tuple[Finding, ...] = ()


def judge(outcome: Outcome) -> Ruling:
    survey, trial, k = outcome.survey, outcome.fit.trial, outcome.k
    n_groups, is_stable = (
        survey.n_groups,
        outcome.stability.value >= _STABLE or bool(trial and trial.stability >= _PURE),
    )
    if trial and n_groups > 1 and (n_bent := _bent_groups(outcome)):
        sentence = f"There are {n_bent} groups, but they are not round, and these clusters do not follow them."
        other = Advice(f"Use DBSCAN: in a trial, it found the {n_bent} groups.", None, "--method dbscan")
        return _found("not_round", "high_bias", sentence, (other,), n_groups=n_bent)
    if trial and trial.is_probable and trial.n_groups < k:
        sentence = f"Probably {k} clusters: the data thins out between them, but more rows are needed to be sure."
        return Ruling(Judgement("cannot_tell", sentence, (_USE, _MORE_ROWS)))
    if n_groups == 1:
        return _without_valleys(outcome, is_stable)
    better = _instead(survey.clearest, outcome)
    if trial and trial.valleys and trial.n_groups < k:
        sentence = f"Some of these {k} clusters blend into each other, though the data thins out in other places."
        pairs = sorted(map(sorted, outcome.order.argsort()[trial.valleys.pairs[~trial.valleys.is_clear]].tolist()))
        verdict: Verdict = "high_variance" if k > n_groups else "high_bias"
        return _found("blended_clusters", verdict, sentence, (*better, _FEWER_COLUMNS), pairs=pairs)
    if not is_stable:
        sentence = "The data has groups, but these clusters change with the rows that are drawn."
        return _found("unstable_clusters", "high_variance", sentence, (*better, _FEWER_COLUMNS))
    if k == 1 or (survey.clearest and k < survey.clearest.k):
        sentence = f"The data has about {n_groups} groups, and some of them are joined here."
        return _found("joined_clusters", "high_bias", sentence, (*better, _USE), n_groups=n_groups)
    if not (trial and trial.valleys) and k > n_groups:
        sentence = f"About {n_groups} groups stand apart. Cannot tell whether all {k:,} clusters do."
        return Ruling(Judgement("cannot_tell", sentence, (*better, _USE)))
    sentence = f"The {k} clusters are real: the data thins out between every two of them."
    finer = Advice(f"For more detail, use --k {n_groups} or above: some clusters have parts.", None, f"--k {n_groups}")
    return Ruling(Judgement("good", sentence, (_USE, *[finer] * bool(trial and n_groups > k))))


def _found(kind: str, verdict: Verdict, sentence: str, advice: tuple[Advice, ...], **evidence: Any) -> Ruling:
    return Ruling(Judgement(verdict, sentence, advice), (Finding(kind, "note", (), sentence, evidence),))


def _without_valleys(outcome: Outcome, is_stable: bool) -> Ruling:
    if len(outcome.sample.rows) < _FEWEST_ROWS:
        sentence = "Cannot tell whether the clusters are real: too few rows differ."
        return Ruling(Judgement("cannot_tell", sentence, (_MORE_ROWS,)))
    if outcome.fit.trial and outcome.fit.trial.unexplained < 1e-9:
        sentence = f"Cannot tell: there are only {outcome.k} different rows, and each is a cluster."
        return Ruling(Judgement("cannot_tell", sentence, (_USE,)))
    if outcome.fit.density and outcome.k > 1 and is_stable:
        sentence = "Cannot tell: DBSCAN's groups recur on halves of the rows, but no clear valley parts them."
        return Ruling(Judgement("cannot_tell", sentence, (_FEWER_COLUMNS,)))
    sentence = "The data has no clusters: nowhere does it clearly thin out between two groups."
    sentence += f" These {outcome.k} are slices of one cloud, of use only as segments." * (outcome.k > 1)
    return _found("no_clusters", "no_signal", sentence, (_FEWER_COLUMNS,))


def _instead(clearest: Trial | None, outcome: Outcome) -> tuple[Advice, ...]:
    if clearest is None or clearest is outcome.fit.trial:
        return ()
    how = f"--method {clearest.method} " * (clearest.method != outcome.fit.method) + f"--k {clearest.k}"
    return (Advice(f"Use {how}: in a trial, those clusters all stood apart.", None, how),)


def _bent_groups(outcome: Outcome) -> int:
    """How many groups DBSCAN steadily finds, if round clusters cannot follow them; or 0."""
    sample = outcome.sample
    if sample.is_coarse.any():  # each of such a column's values would be a group
        return 0
    density = Density.choose(sample.points, None, None, None)
    groups = density.labels(sample.points)[0]
    if density.n_radii < _STEADY_RADII or groups.max() < 1 or np.mean(groups >= 0) < _PURE:
        return 0
    if clearest := outcome.survey.clearest:  # round clusters will do if each lies within one group
        shared = overlaps(placed(clearest.rule, sample.points)[0], groups)[:-1, :-1]
        if shared.max(axis=1).sum() >= _PURE * shared.sum():
            return 0
    return int(groups.max()) + 1 if agreement(outcome.of_sample, groups) < _PURE else 0
