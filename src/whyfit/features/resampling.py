"""Training rows with their classes evened out. Calibration on untouched rows corrects the probabilities afterwards."""

import warnings
from typing import Literal

import numpy as np

from whyfit.core.arrays import Mask
from whyfit.core.errors import InputError
from whyfit.features.samples import Sample

Method = Literal["weights", "over", "under", "smote", "adasyn", "enn"]

_MOST_GROWTH = 3  # times the rows


def check_available(method: Method) -> None:
    if method in ("smote", "adasyn", "enn"):
        try:
            import imblearn  # noqa: F401
        except ImportError as error:
            raise InputError(f"--resample {method} needs an extra: pip install 'whyfit[resample]'") from error


def resampled(sample: Sample, is_category: Mask, method: Method, seed: int) -> Sample:
    labels, random = sample.y.astype(np.intp), np.random.default_rng(seed)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    sizes = np.array([len(own) for own in members])
    wanted = np.maximum(sizes, min(sizes.max(), _MOST_GROWTH * len(labels) // len(sizes)))
    if method == "weights":
        return sample._replace(weight=sample.weight / np.bincount(labels, sample.weight)[labels])
    if method == "under":
        return sample.take(np.concatenate([random.permutation(own)[: max(sizes.min(), 10)] for own in members]))
    if method == "over":
        return sample.take(
            np.concatenate([np.resize(random.permutation(own), n) for own, n in zip(members, wanted, strict=True)])
        )
    counts = {int(labels[own[0]]): int(n) for own, n in zip(members, wanted, strict=True) if 5 < len(own) < n}
    return _by_neighbours(sample, is_category, method, counts, seed)


def _by_neighbours(sample: Sample, is_category: Mask, method: Method, counts: dict[int, int], seed: int) -> Sample:
    """Distances are between standardised numbers. A new row takes all else from the nearest real one of its class."""
    from imblearn import over_sampling, under_sampling

    from whyfit.learners.neighbors.model import Points

    numbers, labels = np.flatnonzero(~is_category), sample.y.astype(np.intp)
    if not len(numbers):
        raise InputError(f"--resample {method} needs a column of numbers. Try weights, over or under.")
    values = np.ma.masked_invalid(sample.inputs.X[:, numbers])
    centre, spread = values.mean(axis=0).filled(0), np.maximum(values.std(axis=0).filled(1), 1e-100)
    scaled = np.ascontiguousarray(((values - centre) / spread).filled(0))
    if method == "enn":
        editor = under_sampling.EditedNearestNeighbours()
        with warnings.catch_warnings(action="ignore"):
            editor.fit_resample(scaled, labels)
        return sample.take(np.sort(editor.sample_indices_))
    for label, count in counts.items():
        maker = (over_sampling.SMOTE if method == "smote" else over_sampling.ADASYN)(
            sampling_strategy={label: count}, random_state=seed
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                made = maker.fit_resample(scaled, labels)[0][len(labels) :]
        except (RuntimeError, ValueError):  # ADASYN finds no row of this class near another's
            continue
        own = np.flatnonzero(labels == label)
        new = sample.take(own[Points(scaled[own], "euclidean").nearest(made, 1)[1][:, 0]])
        new.inputs.X[:, numbers] = np.where(np.isfinite(new.inputs.X[:, numbers]), made * spread + centre, np.nan)
        sample = sample.joined(new)
    return sample
