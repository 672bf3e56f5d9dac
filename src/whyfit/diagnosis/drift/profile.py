"""How each column was spread in training. It holds shares and quantiles, and no rows."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, Ints, require
from whyfit.data import categories
from whyfit.data.splits import at_most
from whyfit.diagnosis.truth import Truth
from whyfit.features.encoding import Encoder
from whyfit.features.statistics import keys_of

N_BINS = 20  # and one more, for missing values

_MOST_ROWS, _MOST_CELLS, _MOST_WORDS = 50_000, 2_000_000, 30
_MOST_SHARES = 300_000  # past so many, the classes do not have their own
_SIZES = (0.005, 0.5, 0.995)


@dataclass(frozen=True)
class Profile:
    """Each array has a line for each of `columns`."""

    n_rows: float  # as many independent ones as they were worth
    alike: float  # the chance that two of them are equal
    group_size: float  # how many rows were worth one, since they shared a group
    columns: Ints  # of the encoder's
    edges: Floats  # a number's bins' upper ends, padded with infinity
    middles: Floats  # a typical value in each bin; for a category, the frequent codes, NaN, and last the rest
    sizes: Floats  # of the values other than zero: a small one, the median and a large one
    ends: Floats  # of nearly all values
    unknown: Floats  # the share of unknown categories in rows that the encoder had not seen
    priors: Floats  # each class's share; or one, for all rows
    shares: Floats  # (len(priors), len(columns), N_BINS + 1)

    def __post_init__(self) -> None:
        require(self.columns, np.int64, None)
        require(self.priors, np.float64, None)
        require(self.shares, np.float64, len(self.priors), len(self.columns), N_BINS + 1)
        for array, *shape in [
            (self.edges, N_BINS - 1),
            (self.middles, N_BINS),
            (self.sizes, 3),
            (self.ends, 2),
            (self.unknown,),
        ]:
            require(array, np.float64, len(self.columns), *shape)  # type: ignore[arg-type]
        if not (
            self.n_rows > 0
            and self.group_size >= 1
            and np.all(self.columns >= 0)
            and np.all((self.shares >= 0) & (self.shares <= 1))
        ):
            raise ValueError("the profile is not well formed")

    @staticmethod
    def fit(
        X: Floats, encoder: Encoder, truth: Truth | None, rows: Ints, unseen: Ints, groups: Ints | None
    ) -> "Profile":
        truth = truth or Truth(np.zeros(len(X)), np.ones(len(X)), np.arange(len(X)), (), 0, "rmse")
        places = np.arange(len(encoder.owners)) - np.searchsorted(encoder.owners, encoder.owners)
        columns = np.flatnonzero(places <= _MOST_WORDS * encoder.kinds.is_word)  # of a date, only whether it is there
        rows = at_most(rows, int(np.clip(_MOST_CELLS // len(columns), 2_000, _MOST_ROWS)), truth.seed)
        values, is_category = X.T[columns].take(rows, axis=1), encoder.is_category[columns]
        edges, middles, sizes, ends = map(np.array, zip(*map(_summary, values, is_category), strict=True))
        n_strata = len(truth.classes) if 0 < len(truth.classes) * len(columns) * N_BINS <= _MOST_SHARES else 1
        strata, size = (
            truth.y[rows].astype(np.intp) * (n_strata > 1),
            1.0 if groups is None else rows_worth_one(groups[rows]),
        )
        bins = _bins(values, edges, middles, is_category)
        shares = np.array([shares_of(bins[:, strata == k]) for k in range(n_strata)])
        return Profile(
            n_rows=len(rows) / max(size, min(rows_worth_one(truth.units[rows]), 5)),
            group_size=size,
            alike=chance_alike(values.T),
            columns=columns,
            edges=edges,
            middles=middles,
            sizes=sizes,
            ends=ends,
            unknown=(X[np.ix_(unseen[:5_000], columns)] == categories.UNKNOWN).mean(axis=0) * is_category,
            priors=np.bincount(strata, minlength=n_strata) / len(rows),
            shares=shares,
        )

    def bins(self, X: Floats, encoder: Encoder) -> Ints:
        """`(len(columns), n_rows)`."""
        return _bins(X.T[self.columns], self.edges, self.middles, encoder.is_category[self.columns])

    def expected(self, priors: Floats | None = None) -> Floats:
        """The bins' shares, in training or with the classes in other shares."""
        own = self.priors if priors is None or len(self.priors) == 1 else priors * (self.priors > 0)
        return np.asarray(np.einsum("k,kcb->cb", own / own.sum(), self.shares))

    def worth(self, X: Floats, groups: Ints | None) -> float:
        """As how many independent rows new ones count: fewer, if they share groups or repeat more than training's."""
        excess = max(chance_alike(X[:, self.columns]) - 3 * self.alike, 0.0) * (self.alike < 0.01)
        size = self.group_size if groups is None else rows_worth_one(groups)
        return min(max(1 / (1 / len(X) + excess), min(len(X), 100)), max(len(X) / size, 1))


def rows_worth_one(groups: Ints) -> float:
    """The size of the average row's group."""
    return float((np.unique(groups, return_counts=True)[1] ** 2).sum() / len(groups))


def shares_of(bins: Ints) -> Floats:
    return np.array([np.bincount(own, minlength=N_BINS + 1) for own in bins]) / max(bins.shape[1], 1)


def chance_alike(X: Floats) -> float:
    counts = np.unique(keys_of(X, tuple(range(X.shape[1]))), return_counts=True)[1]
    return float((counts * (counts - 1.0)).sum() / max(len(X) * (len(X) - 1), 1))


def sizes_of(values: Floats) -> Floats:
    return np.asarray(np.abs(values[np.isfinite(values) & (values != 0)]))


def _summary(values: Floats, is_category: bool) -> tuple[Floats, Floats, Floats, Floats]:
    edges, middles, sizes = np.full(N_BINS - 1, np.inf), np.full(N_BINS, np.nan), np.full(3, np.nan)
    known = np.sort(values[values >= 0 if is_category else np.isfinite(values)])
    if is_category:
        codes, counts = np.unique(known, return_counts=True)
        frequent = codes[np.argsort(-counts, kind="stable")[: N_BINS - 1]]
        middles[: len(frequent)], middles[-1] = frequent, categories.UNKNOWN
    elif len(known):
        own = np.unique(known[np.arange(1, N_BINS) * len(known) // N_BINS])
        ends = np.concatenate([[0], np.searchsorted(known, own, "right"), [len(known)]])
        edges[: len(own)], middles[: len(own) + 1] = own, known[np.minimum((ends[:-1] + ends[1:]) // 2, len(known) - 1)]
        if len(others := sizes_of(known)):
            sizes[:] = [float(f"{size:.2g}") for size in np.quantile(others, _SIZES)]
    return (
        edges,
        middles,
        sizes,
        np.quantile(known, _SIZES[::2], method="midpoint") if len(known) else np.full(2, np.nan),
    )


def _bins(values: Floats, edges: Floats, middles: Floats, is_category: np.ndarray) -> Ints:
    bins = np.empty(values.shape, np.int64)
    for line, own in enumerate(values):
        if is_category[line]:
            is_it = own == middles[line, :-1, None]
            bins[line] = np.where(is_it.any(axis=0), is_it.argmax(axis=0), N_BINS - 1)
        else:
            bins[line] = np.minimum(np.searchsorted(edges[line], own), N_BINS - 1)
    bins[np.isnan(values)] = N_BINS
    return bins
