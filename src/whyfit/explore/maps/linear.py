"""The maps that are a matrix. Each is a choice of directions among the principal components."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Floats, Ints, require
from whyfit.core.errors import InputError
from whyfit.core.moments import moments_by_group
from whyfit.data.splits import at_most
from whyfit.features.components import along, principal
from whyfit.learners.bayes.discriminant import covariance_within, discriminant, whitening
from whyfit.learners.pca.model import Projection
from whyfit.learners.pca.spectrum import leading

LinearMethod = Literal["pca", "ica", "lda"]

_ALL_COMPONENTS, _SOME_COMPONENTS = 1_000, 200  # a table with more rows and columns than the first gets the second
_ICA_CELLS, _ICA_ROUNDS = 1_000_000, 400
_ROUNDING = 1e-10  # of a row's squared distance from the centre
_N_FOLDS, _ENOUGH_ROWS = 5, 1_000


@dataclass(frozen=True)
class Frame:
    """A point's coordinates are `axes @ (point - centre)`, and `coordinates @ back` is the best guess at the rest."""

    centre: Floats
    axes: Floats  # (n_axes, width)
    back: Floats  # (n_axes, width)

    def __post_init__(self) -> None:
        require(self.centre, np.float64, None)
        require(self.axes, np.float64, None, len(self.centre))
        require(self.back, np.float64, *self.axes.shape)
        if not (self.axes.size and all(np.isfinite(array).all() for array in (self.centre, self.axes, self.back))):
            raise ValueError("the map is not well formed")

    def place(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's coordinates; its squared distance from its reconstruction; and that from the centre."""
        centred = points - self.centre
        coordinates, sizes = along(centred, self.axes), np.einsum("ij,ij->i", centred, centred)
        centred -= along(coordinates, self.back.T)
        errors = np.einsum("ij,ij->i", centred, centred)
        return coordinates, np.where(errors > _ROUNDING * sizes, errors, 0.0), sizes


@dataclass(frozen=True)
class Fit:
    frame: Frame
    shares: Floats  # of the variance, by axis
    n_discriminants: int = 0  # LDA's later axes are principal components of what these leave
    has_converged: bool = True


def spectrum_of(points: Floats, wanted: float | None, seed: int) -> Projection:
    """All principal components; or of a table that is both long and wide, the first, and those that are `wanted`."""
    if min(points.shape) <= _ALL_COMPONENTS or isinstance(wanted, float):
        return principal(points, 1.0, seed)
    return principal(points, max(wanted or 0, _SOME_COMPONENTS), seed)


def count_for(shares: Floats, wanted: float) -> int:
    """The fewest axes that hold more than a float's share, or an int itself; at most all.

    >>> count_for(np.array([0.7, 0.25, 0.05]), 0.9)
    2
    """
    count = wanted if isinstance(wanted, int) else int(shares.cumsum().searchsorted(wanted, "right")) + 1
    return min(count, len(shares))


def fit_linear(method: str, points: Floats, spectrum: Projection, classes: Ints, wanted: float, seed: int) -> Fit:
    """`classes` are LDA's, with -1 for a row without one."""
    variances, count = spectrum.variances, count_for(spectrum.shares, wanted)
    turn, n_discriminants, has_converged = np.eye(len(variances), count), 0, True  # (n_components, n_axes)
    with blas.one_thread():
        if method == "ica" and count > 1:
            some = at_most(np.arange(len(points)), max(_ICA_CELLS // count, 5_000), seed)
            turn[:count], has_converged = _unmixing(spectrum.apply(points[some])[:, :count], variances[:count], seed)
        elif method == "lda":
            turn, separations = _discriminants(spectrum.apply(points[classes >= 0]), classes[classes >= 0])
            count = count if isinstance(wanted, int) else count_for(separations, wanted)
            turn, n_discriminants = turn[:, :count], min(len(separations), count)
            turn = np.hstack([turn, _leftovers(turn, variances, count - n_discriminants)])
        back = _regression(turn, variances)
        shares = ((variances @ turn**2) * (back**2).sum(axis=1)) / (spectrum.total_variance or 1.0)
        axes, back = turn.T @ spectrum.components, back @ spectrum.components
    order = np.argsort(-shares, kind="stable") if method == "ica" else np.arange(count)
    signs = np.sign(back[np.arange(count), np.abs(back).argmax(axis=1)])[:, None] if method != "pca" else 1.0
    frame = Frame(spectrum.mean, (axes * signs)[order], (back * signs)[order])
    return Fit(frame, shares[order], n_discriminants, has_converged)


def refits(method: str, points: Floats, classes: Ints, count: int, seed: int) -> Iterator[tuple[Frame, Ints, Ints]]:
    """Maps from four fifths of the rows, each with those rows and the others, until enough have been held out."""
    rows = at_most(np.arange(len(points)), max(100 * points.shape[1], 20_000), seed)
    folds = np.random.default_rng(seed).permutation(len(rows)) % _N_FOLDS
    for fold in range(min(_N_FOLDS, len(rows), -(-_ENOUGH_ROWS * _N_FOLDS // len(rows)))):
        seen = rows[folds != fold]
        own, spectrum = points[seen], spectrum_of(points[seen], count, seed)
        try:  # ICA spans what PCA does
            fit = fit_linear("lda" if method == "lda" else "pca", own, spectrum, classes[seen], count, seed)
        except InputError:  # the fold lacks a second class
            continue
        yield fit.frame, seen, rows[folds == fold]


def _unmixing(scores: Floats, variances: Floats, seed: int) -> tuple[Floats, bool]:
    from sklearn.decomposition import FastICA

    with warnings.catch_warnings(action="ignore"):
        found = FastICA(whiten=False, max_iter=_ICA_ROUNDS, random_state=seed % 2**32).fit(scores / np.sqrt(variances))
    return (found.components_ / np.sqrt(variances)).T, found.n_iter_ < _ICA_ROUNDS


def _discriminants(scores: Floats, classes: Ints) -> tuple[Floats, Floats]:
    """A little shrinkage keeps a direction in which no class varies; more is needed where rows are few."""
    names, y = np.unique(classes, return_inverse=True)
    if not 1 < len(names) < len(y):
        raise InputError("--method lda needs two classes or more in --color, and a class with several rows.")
    moments, labels = moments_by_group(scores, y, len(names)), y.astype(np.float64)
    priors, shrinkage = moments.totals / len(y), 0.0 if len(y) - len(names) > 4 * scores.shape[1] else 0.3
    within = covariance_within(scores, labels, moments, priors, shrinkage) + np.diag(1e-8 * moments.pooled()[1])
    found = discriminant(moments.means, priors, whitening(within, 1e-6), 1e-9)
    if not len(found.separations):
        raise InputError("The classes of --color have the same means, so LDA finds no axis. Use --method pca.")
    return found.directions[:, : len(names) - 1], found.separations[: len(names) - 1]


def _regression(turn: Floats, variances: Floats) -> Floats:
    """`(n_axes, n_components)`: the least squares from the coordinates back to the components."""
    spreads = np.sqrt(variances @ turn**2) + 1e-300
    crossed = (turn / spreads).T * variances
    return np.asarray(np.linalg.lstsq(crossed @ (turn / spreads), crossed)[0] / spreads[:, None])


def _leftovers(turn: Floats, variances: Floats, count: int) -> Floats:
    """The principal axes of what the coordinates along `turn` cannot reconstruct."""
    residual = np.eye(len(turn)) - turn @ _regression(turn, variances)
    return residual @ leading((residual.T * variances) @ residual, count)[1].T if count else turn[:, :0]
