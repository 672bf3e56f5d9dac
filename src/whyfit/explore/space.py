"""A mixed table as points, between which distance means something.

Each of the user's columns counts about alike. A number or a date has a variance of 1, with its median where it is
missing. Two rows of different categories lie 1 apart. A text is flags for its frequent words, with a variance of 1
in all.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, Records, require
from whyfit.core.errors import InputError
from whyfit.features.dense import HUGE, MISSING, OUTPUT, Dense
from whyfit.features.encoding import Encoder
from whyfit.report.text import short

# A bent value is `arcsinh((value - anchor) / softness)`: a logarithm that takes any number.
BEND = np.dtype([("source", np.int64), ("anchor", np.float64), ("softness", np.float64)])

_MOST_FLAGS, _N_QUANTILES = 40, 400
_LEANING = 0.18  # a log-normal with a skewness of 2 has 0.23
_TAIL, _MARGIN = 0.005, 0.25  # of the rows; of the range between the two tails


@dataclass(frozen=True)
class Space:
    bends: Records
    dense: Dense  # numbers, then flags
    weights: Floats

    def __post_init__(self) -> None:
        require(self.bends, BEND, None)
        require(self.weights, np.float64, self.dense.width)
        is_within = np.all((self.bends["source"] >= 0) & (self.bends["source"] < self.dense.n_columns))
        if not (is_within and np.all(self.bends["softness"] > 0) and np.isfinite(self.weights).all()):
            raise ValueError("the preparation is not well formed")

    @staticmethod
    def fit(X: Floats, encoder: Encoder, most_skew: float = np.inf, clips: bool = False) -> "Space":
        """Numbers with more than `most_skew` are bent towards a Gaussian.

        `clips` keeps a few rows from outweighing the rest: far outliers are drawn in, and two values lie 1 apart.
        """
        bends, numbers, flags, weights = [], [], [], []
        for owner, feature in enumerate(encoder.features):
            first, kind = int(np.searchsorted(encoder.owners, owner)), feature.column.kind
            if kind == "category":
                codes, counts = np.unique(np.nan_to_num(X[:, first], nan=MISSING), return_counts=True)
                kept = codes[np.argsort(-counts, kind="stable")[: _MOST_FLAGS * (len(codes) > 1)]]
                flags += [_flag(first, code) for code in kept]
                weights += [0.5**0.5] * len(kept)
            elif kind == "text":
                words = np.arange(first + 1, first + feature.width)[: 3 * _MOST_FLAGS]
                if variance := sum(X[:, word].var() for word in words):
                    flags += [_flag(word, 1.0) for word in words]
                    weights += [variance**-0.5] * len(words)
            elif len(known := np.sort(X[np.abs(X[:, first]) < HUGE, first])) and np.ptp(known) > 1 / HUGE**3:
                if kind == "number" and _leans(known) and (bend := bend_for(known, most_skew)):
                    bends.append((first, *bend))
                    known = np.arcsinh((known - bend[0]) / bend[1])
                numbers.append(_number(first, known, clips))
        if not numbers + flags:
            raise InputError("No column varies between the rows, so there is nothing to find.")
        dense = Dense(X.shape[1], np.array(numbers + flags, OUTPUT), len(numbers), 0, False)
        return Space(np.array(bends, BEND), dense, np.array([1.0] * len(numbers) + weights))

    @property
    def width(self) -> int:
        return self.dense.width

    @property
    def is_flag(self) -> Mask:
        return np.arange(self.width) >= self.dense.n_numbers

    def suits(self, encoder: Encoder) -> bool:
        return self.dense.n_columns == len(encoder.owners)

    def owners(self, encoder: Encoder) -> Ints:
        """The user's column that each axis comes from."""
        return np.asarray(encoder.owners[self.dense.sources])

    def names(self, encoder: Encoder) -> list[str]:
        """Of the axes."""
        names = []
        for output, owner, is_flag in zip(self.dense.outputs, self.owners(encoder), self.is_flag, strict=True):
            feature, name = encoder.features[owner], short(encoder.columns[owner].name)
            if feature.column.kind == "text":
                word = feature.levels[output["source"] - np.searchsorted(encoder.owners, owner) - 1]
                name += f' has "{short(word)}"'
            elif is_flag:
                code = output["high"]
                name += (
                    f" = {short(feature.levels[int(code)]) if code >= 0 else 'a rare one' if code == -1 else 'blank'}"
                )
            names.append(name)
        return names

    def apply(self, X: Floats) -> Floats:
        """`(n_rows, width)`, from an encoder's array."""
        points = self.dense.apply(bent(X, self.bends))
        points[:, self.dense.n_numbers :] *= self.weights[self.dense.n_numbers :]
        return points


def bent(X: Floats, bends: Records) -> Floats:
    if len(bends):
        X, columns = X.copy(order="K"), bends["source"]
        X[:, columns] = np.arcsinh((X[:, columns].clip(-HUGE, HUGE) - bends["anchor"]) / bends["softness"])
    return X


def bend_for(ascending: Floats, most_skew: float) -> tuple[float, float] | None:
    """The anchor and softness that make a skewed column most nearly Gaussian, if they take it half of the way."""
    centred = (ascending - ascending.mean()) / np.ptp(ascending)
    skew = float((centred * centred * centred).mean() / centred.std() ** 3)
    if not abs(skew) > most_skew:
        return None
    places = (np.arange(n_places := min(len(ascending), _N_QUANTILES)) + 0.5) / n_places
    values, normal = ascending[(places * len(ascending)).astype(int)], [*map(NormalDist().inv_cdf, places)]
    if values[0] == values[-1]:
        return None
    anchor = float(values[0] if skew > 0 else values[-1])
    gaps = np.abs(values - anchor)
    softnesses = np.geomspace(gaps.max(), np.quantile(gaps[gaps > 0], 0.02), 12)
    shapes = np.vstack([normal, (values - anchor) / gaps.max(), np.arcsinh((values - anchor) / softnesses[:, None])])
    plain, *misfits = 1 - np.corrcoef(shapes)[0, 1:] ** 2
    return (anchor, float(softnesses[np.argmin(misfits)])) if min(misfits) < plain / 2 else None


def _leans(ascending: Floats) -> bool:
    """Whether the middle of a column is skewed too. A small, far group skews only its tail, and must stay far."""
    low, middle, high = ascending[np.array([1, 2.5, 4]).dot(len(ascending) / 5).astype(int)]
    return bool(abs(high + low - 2 * middle) >= _LEANING * (high - low))


def _number(source: int, ascending: Floats, clips: bool) -> tuple[float, ...]:
    least, most, n_tail = -HUGE, HUGE, max(int(_TAIL * len(ascending)), int(len(ascending) >= 20))
    if clips:
        margin = _MARGIN * (ascending[-1 - n_tail] - ascending[n_tail]) or np.ptp(ascending)
        least, most = ascending[n_tail] - margin, ascending[-1 - n_tail] + margin
    kept, size = ascending.clip(least, most), np.abs(ascending).max()
    centre = kept.mean()
    is_flag = clips and np.isin(ascending, ascending[[0, -1]]).all()
    top = max(centre + (np.ptp(ascending) if is_flag else size * (kept / size).std()), np.nextafter(centre, np.inf))
    return source, centre, top, least, most, ascending[len(ascending) // 2]


def _flag(source: int, code: float) -> tuple[float, ...]:
    return source, 2 * MISSING if code == MISSING else code - 0.5, code, -HUGE, HUGE, MISSING
