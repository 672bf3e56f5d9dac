"""From encoded rows to their scores: the detectors' verdict, plus the surprise of the rarest cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Floats, Ints
from whyfit.data.splits import at_most
from whyfit.explore.anomalies.axes import Axes
from whyfit.explore.anomalies.panel import METHODS, Panel
from whyfit.explore.anomalies.rarity import COMMON, Rarity
from whyfit.features.encoding import Encoder

_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLED_CELLS = 2_000, 20_000, 2_000_000
_BLOCK_CELLS, _FEWEST_IN_BLOCK, _MOST_IN_BLOCK = 2**18, 64, 4_096


@dataclass(frozen=True)
class Scorer:
    axes: Axes
    rarity: Rarity
    panel: Panel
    methods: tuple[str, ...]
    usual_surprise: float  # among many columns, most rows have some rare cell

    def __post_init__(self) -> None:
        is_alike = self.panel.isolation.forest.n_columns == self.axes.space.width
        is_within = self.rarity.tallies["source"].max() < self.axes.space.dense.n_columns
        is_known = self.methods and set(self.methods) <= set(METHODS) and np.isfinite(self.usual_surprise)
        if not (is_alike and is_within and is_known):
            raise ValueError("the scorer's parts do not fit together")

    @staticmethod
    def fit(
        X: Floats, encoder: Encoder, rows: Ints, sample: Ints, methods: tuple[str, ...], is_clean: bool, seed: int
    ) -> "Scorer":
        """Cells are counted in `rows`, and the detectors are fitted on a `sample` of those."""
        axes = Axes.fit(X[_with_exceptions(X, sample)], encoder)
        rarity = Rarity.fit(X if len(rows) == len(X) else np.asfortranarray(X[rows]), encoder)
        panel = Panel.fit(axes.apply(X[sample]), axes.space.is_flag, is_clean, seed)
        usual = np.quantile(rarity.of_cells(X[sample]).max(axis=1), 1 - COMMON, method="lower")
        return Scorer(axes, rarity, panel, methods, float(usual))

    def refitted(self, X: Floats, seed: int) -> "Scorer":
        """The same preparation, with detectors that know only these rows."""
        return replace(self, panel=Panel.fit(self.axes.apply(X), self.axes.space.is_flag, False, seed))

    def scores(self, X: Floats) -> Floats:
        return self.by_team(X, [self.methods])[:, 0]

    def by_team(self, X: Floats, teams: Sequence[Sequence[str]]) -> Floats:
        """`(n_rows, n_teams)`: the score that each list of methods would give."""
        scores = np.empty((len(X), len(teams)))

        def fill(rows: slice) -> None:
            surprise = np.maximum(self.rarity.of_cells(X[rows]).max(axis=1) - self.usual_surprise, 0)
            scores[rows] = self.panel.scores(self.axes.apply(X[rows]), teams) + surprise[:, None]

        threads.each(fill, [*self.blocks(len(X))])
        return scores

    def blocks(self, n_rows: int) -> Iterator[slice]:
        size = min(max(_BLOCK_CELLS // self.axes.space.width, _FEWEST_IN_BLOCK), _MOST_IN_BLOCK)
        return (slice(start, start + size) for start in range(0, n_rows, size))


def sample_of(rows: Ints, n_columns: int, seed: int) -> Ints:
    return at_most(rows, min(max(_SAMPLED_CELLS // n_columns, _FEWEST_SAMPLED), _MOST_SAMPLED), seed)


def _with_exceptions(X: Floats, sample: Ints) -> Ints:
    """Add a row for each column that varies only outside the sample, which would otherwise get no axis."""
    least, most = np.fmin.reduce(X[sample]), np.fmax.reduce(X[sample])
    others = [np.flatnonzero(np.abs(X[:, j] - least[j]) > 0)[:1] for j in np.flatnonzero(least == most)]
    return np.unique(np.concatenate([sample, *others]))
