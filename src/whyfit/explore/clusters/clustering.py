"""`cluster`: from a user's table to a model of its groups."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Unpack, get_args

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError, check_choice, check_whole, counted
from whyfit.core.progress import stage
from whyfit.data.cells import Reading
from whyfit.explore.clusters.fitting import Outcome, by_count, by_density
from whyfit.explore.clusters.methods import TITLES, Method
from whyfit.explore.clusters.model import (
    ClusterModel,
    Exemplars,
    noise_last,
)
from whyfit.explore.clusters.placing import FEWEST_ROWS
from whyfit.explore.clusters.reporting import diagnose
from whyfit.explore.clusters.sample import MOST_AXES, SAMPLE_ROWS, Sample
from whyfit.explore.clusters.survey import Survey
from whyfit.explore.model import Usual
from whyfit.explore.source import Source
from whyfit.explore.space import Space
from whyfit.learners.dbscan.repeats import distinct

_MOST_SKEW, _MOST_CLUSTERS = 2.0, 1_000


def cluster(
    data: Any,
    *,
    method: Method | None = None,
    k: int | None = None,
    eps: float | None = None,
    min_rows: int | None = None,
    drop: Sequence[str] | str = (),
    type: Mapping[str, str] | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> ClusterModel:
    """Find the groups in a table, describe them, and say whether they are real.

    `data` is a path, a Polars or pandas frame, or a list of dicts. The keywords are the options of `whyfit cluster`,
    described in `docs/clusters.md`.
    """
    _check(method, k, eps, min_rows)
    source = Source.read(data, "find clusters in", drop, type, seed, reading)
    space = Space.fit(source.X, source.encoder, _MOST_SKEW, clips=True)
    with blas.one_thread():
        sample = Sample.of(source, space, keeps_strays=method == "hierarchical")
        points, k = sample.placing.apply(source.X), k and int(k)
        with stage("Trying numbers of clusters"):
            tried: list[Method] = [method] if method and method != "dbscan" else ["kmeans", "mixture"]
            survey = Survey.run(tried, sample, _count_distinct(points, sample, k), k)
        with stage("Fitting and resampling"):
            if method == "dbscan":
                fit = by_density(points, sample, eps, min_rows, k or (1 if survey.n_groups == 1 else None))
            else:
                fit = by_count(points, sample, survey.best_at(k) if k else survey.choice())
            outcome = Outcome.of(fit, points, sample, survey)
            _note(source, outcome, k)
            diagnosis = diagnose(source, space, outcome, k)
    n_groups = outcome.k + (method == "dbscan")
    usual = Usual.of(outcome.misfits, noise_last(outcome.labels, outcome.k), n_groups)
    return ClusterModel(source.encoder, source.profile(), usual, diagnosis, sample.placing, fit.rule, outcome.order)


def _check(method: Method | None, k: int | None, eps: float | None, min_rows: int | None) -> None:
    check_choice("method", method, get_args(Method))
    if k is not None:
        check_whole("--k", k, 2)
    if min_rows is not None:
        check_whole("--min-rows", min_rows, 1)
    if method != "dbscan" and (eps is not None or min_rows is not None):
        raise InputError("--eps and --min-rows are for --method dbscan.")
    if eps is not None and (k is not None or not (isinstance(eps, Real) and 0 < eps < math.inf)):
        raise InputError("--eps must be a distance above 0. It settles the number of clusters, so leave --k out.")


def _count_distinct(points: Floats, sample: Sample, k: int | None) -> int:
    n_distinct = len(distinct(sample.points)[0])
    n_distinct = len(distinct(points)[0]) if n_distinct < (k or 2) else n_distinct
    if k and k > n_distinct:
        rows = counted(n_distinct, "distinct row")
        raise InputError(f"Cannot make {k:,} clusters of {rows}. Give a --k of at most {n_distinct:,}, or none.")
    if k and k > _MOST_CLUSTERS:
        raise InputError(f"--k is at most {_MOST_CLUSTERS:,}. For more, use KMeans from whyfit.learners.")
    return n_distinct


def _note(source: Source, outcome: Outcome, asked: int | None) -> None:
    notes, fit, space = source.notes, outcome.fit, outcome.sample.placing.space
    title = TITLES[fit.method]
    if asked and outcome.k != asked:
        notes.add(f"Found {counted(outcome.k, 'cluster')}, since {title} gave no way to make {asked:,}.")
    if space.width > MOST_AXES:
        notes.add(f"The prepared table has {space.width:,} axes, so its first principal components were used.")
    if fit.n_rows < len(source.X) and not (fit.method == "hierarchical" and len(source.X) <= SAMPLE_ROWS):
        cause = ", as it needs the distance between every two" * (fit.method == "hierarchical")
        notes.add(f"Fitted {title} on {fit.n_rows:,} of the {len(source.X):,} rows, drawn at random{cause}.")
    if isinstance(fit.rule, Exemplars):
        notes.add(f"A model of {title} holds training rows, and so does its file.")
    elif np.bincount(outcome.labels).min() < FEWEST_ROWS:
        notes.add(f"A cluster has under {FEWEST_ROWS} rows, so its centre in the model's file may give them away.")
