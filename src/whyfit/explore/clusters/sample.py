"""The rows on which clusterings are tried, with what the tests need to know of their columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, Singles
from whyfit.explore.clusters.measures import SILHOUETTE_ROWS, distances_of, silhouettes
from whyfit.explore.clusters.placing import Placing, anchored, blanks_in
from whyfit.explore.source import Source
from whyfit.explore.space import Space
from whyfit.learners.dbscan.repeats import distinct
from whyfit.learners.neighbors.model import Points
from whyfit.learners.pca.fitting import fit_pca

SAMPLE_ROWS, MOST_AXES = 5_000, 50

_FEW_VALUES, _SMALL, _N_NEAREST = 12, 1_200, 6
_STRAY, _MOST_STRAY = 1.5, 0.025  # times the distance from its neighbours that few rows pass; of the rows
_LEAST_RIDGE = 0.003


@dataclass(frozen=True)
class Sample:
    """Its rows are in a random order."""

    rows: Ints  # of the source
    placing: Placing
    points: Floats  # (n_rows, n_axes): in the space, or in its projection
    blurred: Floats  # (n_rows, space.width): each tied value is spread over the step to its neighbours
    owners: Ints  # of the space's axes
    is_coarse: Mask  # those that have only a few values
    ridge: Floats  # for each of the points' axes: a variance under which its steps do not pass for groups
    seed: int

    @staticmethod
    def of(source: Source, space: Space, keeps_strays: bool) -> "Sample":
        """Copies of a row are no further evidence, unless the columns are so coarse that rows coincide anyway."""
        random = np.random.default_rng(source.seed)
        rows = random.permutation(len(source.X))[:SAMPLE_ROWS]
        full = space.apply(source.X[rows])
        steps, n_values = map(np.array, zip(*map(_steps, full.T), strict=True))  # (width, n_rows), (width,)
        if n_values.max() > len(firsts := np.sort(distinct(full)[0])) / 2 > _FEW_VALUES:
            rows, full, steps = rows[firsts], full[firsts], steps[:, firsts]
        is_coarse = n_values <= _FEW_VALUES
        ridge = np.square(np.median(steps, axis=1)) * np.where(space.is_flag, 0.5, 0.25) + _LEAST_RIDGE
        anchors, full = anchored(full, blanks_in(space, source.X[rows]), source.seed)
        blurred, projection = full + steps.T * random.uniform(-0.5, 0.5, full.shape), None
        if space.width > MOST_AXES:
            projection = fit_pca(full, min(MOST_AXES, len(rows)), source.seed)
            full, ridge = projection.apply(full), np.square(projection.components) @ ridge
        kept, owners = slice(None) if keeps_strays else _in_company(full), space.owners(source.encoder)
        return Sample(
            rows[kept],
            Placing(space, anchors, projection),
            full[kept],
            blurred[kept],
            owners,
            is_coarse,
            ridge,
            source.seed,
        )

    @cached_property
    def folds(self) -> list[tuple[Ints, Ints]]:
        """The rows to fit on, and the others. A small sample can spare fewer."""
        places = np.arange(len(self.rows)) % (n_folds := min(2 if len(self.rows) > _SMALL else 4, len(self.rows)))
        return [(np.flatnonzero(places != fold), np.flatnonzero(places == fold)) for fold in range(n_folds)]

    @cached_property
    def nearest(self) -> Ints:
        """A few rows that lie next to each."""
        return Points(self.points, "euclidean").nearest(self.points, min(_N_NEAREST, len(self.points)))[1]

    def silhouettes(self, labels: Ints) -> Floats:
        """Of the first rows."""
        return silhouettes(self._distances, labels[:SILHOUETTE_ROWS])

    @cached_property
    def _distances(self) -> Singles:
        return distances_of(self.points[:SILHOUETTE_ROWS])


def _in_company(points: Floats) -> Mask:
    """All but a few stray rows, which would each take up a cluster."""
    reaches = Points(points, "euclidean").nearest(points, min(_N_NEAREST, len(points)))[0][:, -1]
    usual, most = np.quantile(reaches, [0.9, 1 - _MOST_STRAY], method="higher")
    return np.asarray(reaches <= max(_STRAY * usual, most) if usual else reaches >= 0)


def _steps(values: Floats) -> tuple[Floats, int]:
    """Each value's distance from the nearest other one, and how many there are."""
    different, which = np.unique(values, return_inverse=True)
    if len(different) == 1:
        return np.zeros(len(values)), 1
    gaps = np.concatenate([[np.inf], np.diff(different), [np.inf]])
    return np.minimum(gaps[:-1], gaps[1:])[which], len(different)
