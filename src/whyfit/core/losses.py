"""Every loss, once: its value, its derivatives, its best constant and its link.

`y` is `(n_rows,)` float64, class numbers included. A raw prediction is `(n_outputs, n_rows)`: one output per
class for softmax, and one in all for the rest. `derivatives` fills arrays that the caller owns, in float32 or
float64. Where the second derivative vanishes, and a Newton step would overshoot, `curvature` is instead that
of the tightest parabola that lies above the loss.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats
from whyfit.core.elementary import exp
from whyfit.core.errors import InputError
from whyfit.core.intrinsics import stack_array
from whyfit.core.kernel import kernel, spliced
from whyfit.core.quantiles import weighted_quantile

Link = Literal["identity", "log", "logit", "softmax"]

Form = tuple[int, float, float]  # a code and up to two parameters

_SQUARED, _PINBALL, _HUBER, _LOG_COSH, _POISSON, _LOGISTIC, _SOFTMAX, _HINGE = range(8)
_TINY = 1e-15  # keeps the logarithm of a share finite
_BLOCK = 256


class Loss(ABC):
    """A loss per row, as a function of the raw prediction."""

    link: ClassVar[Link] = "identity"
    max_step: ClassVar[float] = np.inf  # how far a Newton step can be trusted

    @abstractmethod
    def per_row(self, y: Floats, raw: Floats) -> Array:
        """The loss of each row."""

    @abstractmethod
    def best_constant(self, y: Floats, weight: Array) -> Floats:
        """The `(n_outputs,)` raw prediction with the least weighted loss."""

    @property
    @abstractmethod
    def form(self) -> Form:
        """The loss as `differentiate` takes it."""

    def derivatives(self, y: Floats, raw: Floats, gradient: Array, curvature: Array) -> None:
        """Write the first and second derivatives by `raw` into two arrays of its shape."""
        threads.for_blocks(partial(differentiate, self.form, y, raw, gradient, curvature), len(y), 1.5 * len(raw))


@dataclass(frozen=True)
class SquaredError(Loss):
    """(raw - y)**2 / 2"""

    def per_row(self, y: Floats, raw: Floats) -> Array:
        return np.asarray((raw[0] - y) ** 2 / 2)

    def best_constant(self, y: Floats, weight: Array) -> Floats:
        return np.array([np.average(y, weights=weight)])

    @property
    def form(self) -> Form:
        return _SQUARED, 0.0, 0.0


@spliced
def _squared(y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        gradient[0, row] = raw[0, row] - y[row]
        curvature[0, row] = 1.0


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss: `level` for each unit of underestimate, `1 - level` for each unit of overestimate.

    It has no curvature, so 1 stands in, and a learner takes its step sizes from quantiles of the residuals.
    """

    level: float = 0.5
    slope: ClassVar[float] = 1.0

    def per_row(self, y: Floats, raw: Floats) -> Array:
        shortfall = y - raw[0]
        return np.asarray(self.slope * np.maximum(self.level * shortfall, (self.level - 1) * shortfall))

    def best_constant(self, y: Floats, weight: Array) -> Floats:
        return np.array([weighted_quantile(y, weight, self.level)])

    @property
    def form(self) -> Form:
        return _PINBALL, self.level, self.slope


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    """abs(raw - y)"""

    slope: ClassVar[float] = 2.0


@spliced
def _pinball(
    level: float,
    slope: float,
    y: Floats,
    raw: Floats,
    gradient: Array,
    curvature: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        error = raw[0, row] - y[row]
        gradient[0, row] = slope * ((1 - level) * (error > 0) - level * (error < 0))
        curvature[0, row] = 1.0


@dataclass(frozen=True)
class _Robust(Loss):
    """Squared error for errors well within `delta`, and `delta` for each further unit."""

    delta: float = 1.0

    def best_constant(self, y: Floats, weight: Array) -> Floats:
        raw = np.full((1, len(y)), weighted_quantile(y, weight, 0.5))
        gradient, curvature = np.empty_like(raw), np.empty_like(raw)
        for _ in range(50):  # iteratively reweighted least squares
            self.derivatives(y, raw, gradient, curvature)
            step = np.sum(gradient * weight) / np.sum(curvature * weight)
            raw -= step
            if abs(step) < 1e-6 * self.delta:
                break
        return raw[:, 0].copy()


@dataclass(frozen=True)
class Huber(_Robust):
    """error**2 / 2 up to `delta`, and delta * (abs(error) - delta / 2) beyond it"""

    def per_row(self, y: Floats, raw: Floats) -> Array:
        error = np.abs(raw[0] - y)
        within = np.minimum(error, self.delta)
        return np.asarray(within * (error - within / 2))

    @property
    def form(self) -> Form:
        return _HUBER, self.delta, 0.0


@spliced
def _huber(delta: float, y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        error = raw[0, row] - y[row]
        share = delta / max(abs(error), delta)
        gradient[0, row] = share * error
        curvature[0, row] = share


@dataclass(frozen=True)
class LogCosh(_Robust):
    """delta**2 * log(cosh((raw - y) / delta))"""

    def per_row(self, y: Floats, raw: Floats) -> Array:
        error = np.abs(raw[0] - y) / self.delta
        return np.asarray(self.delta**2 * (error + np.log1p(np.expm1(-2 * error) / 2)))

    @property
    def form(self) -> Form:
        return _LOG_COSH, self.delta, 0.0


@spliced
def _log_cosh(delta: float, y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        error = raw[0, row] - y[row]
        size = max(abs(error) / delta, 1e-5)  # below this, tanh(size) / size is 1 to ten digits
        decay = exp(-2 * size)
        share = (1 - decay) / ((1 + decay) * size)
        gradient[0, row] = share * error
        curvature[0, row] = share


@dataclass(frozen=True)
class Poisson(Loss):
    """Half the deviance of a count `y` with mean exp(raw)."""

    link: ClassVar[Link] = "log"
    max_step: ClassVar[float] = 2.0

    def per_row(self, y: Floats, raw: Floats) -> Array:
        return np.asarray(y * (np.log(np.maximum(y, _TINY)) - raw[0] - 1) + np.exp(raw[0]))

    def best_constant(self, y: Floats, weight: Array) -> Floats:
        return np.log([max(np.average(y, weights=weight), _TINY)])

    @property
    def form(self) -> Form:
        return _POISSON, 0.0, 0.0


@spliced
def _poisson(y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        mean = exp(raw[0, row])
        gradient[0, row] = mean - y[row]
        curvature[0, row] = mean


@dataclass(frozen=True)
class Logistic(Loss):
    """Log loss for `y` of 0 or 1, where `raw` is the log odds of 1."""

    link: ClassVar[Link] = "logit"
    max_step: ClassVar[float] = 10.0

    def per_row(self, y: Floats, raw: Floats) -> Array:
        return np.asarray(np.maximum(raw[0], 0) - y * raw[0] + np.log1p(np.exp(-np.abs(raw[0]))))

    def best_constant(self, y: Floats, weight: Array) -> Floats:
        log_shares = Softmax(2).best_constant(y, weight)
        return np.diff(log_shares)

    @property
    def form(self) -> Form:
        return _LOGISTIC, 0.0, 0.0


@spliced
def _logistic(y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        odds_against = exp(-raw[0, row])
        probability = 1 / (1 + odds_against)
        complement = odds_against * probability  # keeps its digits where 1 - probability would not
        gradient[0, row] = probability * (1 - y[row]) - complement * y[row]
        curvature[0, row] = probability * complement


@dataclass(frozen=True)
class Softmax(Loss):
    """Log loss for class numbers `y`, where the probabilities are proportional to exp(raw).

    `curvature` is the Hessian's diagonal times K / (K - 1), since all K outputs step at once (Friedman 2001).
    """

    n_classes: int
    link: ClassVar[Link] = "softmax"
    max_step: ClassVar[float] = 10.0

    def per_row(self, y: Floats, raw: Floats) -> Array:
        shifted = raw - raw.max(axis=0)
        of_truth = shifted[y.astype(np.intp), np.arange(len(y))]
        return np.asarray(np.log(np.exp(shifted, out=shifted).sum(axis=0)) - of_truth)

    def best_constant(self, y: Floats, weight: Array) -> Floats:
        shares = np.bincount(y.astype(np.intp), weight, self.n_classes) / weight.sum(dtype=np.float64)
        return np.asarray(np.log(np.where(shares > 0, shares, 0.5 / len(y))))  # an absent class is half a row

    @property
    def form(self) -> Form:
        return _SOFTMAX, 0.0, 0.0


@spliced
def _softmax(y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int) -> None:
    n_classes = len(raw)
    highest, total = stack_array(_BLOCK, np.float64), stack_array(_BLOCK, np.float64)
    for first in range(start, stop, _BLOCK):  # each inner loop runs along rows, so that it vectorises
        last = min(first + _BLOCK, stop)
        labels = y[first:last]
        for i in range(len(labels)):
            highest[i], total[i] = -np.inf, 0.0
        for k in range(n_classes):
            scores = raw[k, first:last]
            for i in range(len(labels)):
                highest[i] = max(highest[i], scores[i])
        for k in range(n_classes):
            scores, odds = raw[k, first:last], gradient[k, first:last]
            for i in range(len(labels)):
                odds[i] = exp(scores[i] - highest[i])
                total[i] += odds[i]
        for k in range(n_classes):
            slopes, bends = gradient[k, first:last], curvature[k, first:last]
            for i in range(len(labels)):
                probability = slopes[i] / total[i]
                slopes[i] = probability - (labels[i] == k)
                bends[i] = probability * (1 - probability) * (n_classes / (n_classes - 1))


@dataclass(frozen=True)
class Hinge(Loss):
    """For `y` of 0 or 1, `slope` times the margin's shortfall from 1, rounded to a parabola within `width` of 0."""

    width: float
    slope: float = 1.0
    link: ClassVar[Link] = "logit"

    @staticmethod
    def squared() -> "Hinge":
        """The square of the shortfall: a parabola that never ends."""
        return Hinge(2.0**500, 2.0**501)

    def per_row(self, y: Floats, raw: Floats) -> Array:
        shortfall = np.maximum(1 - (2 * y - 1) * raw[0], 0)
        within = np.minimum(shortfall, self.width)
        return np.asarray(self.slope / self.width * within * (shortfall - within / 2))

    def best_constant(self, y: Floats, weight: Array) -> Floats:
        share = np.average(y, weights=weight)
        lesser, greater = sorted([share, 1 - share])
        size = max(greater - lesser, 1 - self.width * lesser / greater)
        return np.array([np.sign(share - 0.5) * size])

    @property
    def form(self) -> Form:
        return _HINGE, self.width, self.slope


@spliced
def _hinge(
    width: float, slope: float, y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        sign = 2 * y[row] - 1
        shortfall = 1 - sign * raw[0, row]
        gradient[0, row] = -sign * slope / width * min(max(shortfall, 0.0), width)
        curvature[0, row] = slope / width * ((shortfall > 0) & (shortfall < width))


@kernel
def differentiate(form: Form, y: Floats, raw: Floats, gradient: Array, curvature: Array, start: int, stop: int) -> None:
    """`Loss.derivatives` for the rows from `start` to `stop`, also for other kernels to call."""
    code, first, second = form
    if code == _SQUARED:
        _squared(y, raw, gradient, curvature, start, stop)
    elif code == _PINBALL:
        _pinball(first, second, y, raw, gradient, curvature, start, stop)
    elif code == _HUBER:
        _huber(first, y, raw, gradient, curvature, start, stop)
    elif code == _LOG_COSH:
        _log_cosh(first, y, raw, gradient, curvature, start, stop)
    elif code == _POISSON:
        _poisson(y, raw, gradient, curvature, start, stop)
    elif code == _LOGISTIC:
        _logistic(y, raw, gradient, curvature, start, stop)
    elif code == _SOFTMAX:
        _softmax(y, raw, gradient, curvature, start, stop)
    else:
        _hinge(first, second, y, raw, gradient, curvature, start, stop)


def for_classes(n_classes: int) -> Loss:
    """The log loss, with as few outputs as the classes need."""
    return Logistic() if n_classes == 2 else Softmax(n_classes)


def for_numbers(name: str, y: Floats, delta: float | None = None, level: float = 0.5) -> Loss:
    """A regression loss by its name. Without `delta`, Huber and log-cosh take a robust standard deviation of `y`."""
    if name in ("huber", "log_cosh"):
        return (Huber if name == "huber" else LogCosh)(float(delta or robust_spread(y)))
    if name == "poisson" and (n_negative := np.count_nonzero(y < 0)):
        raise InputError(
            f"loss='poisson' models counts, but {n_negative} of {len(y)} values in y are negative. "
            "Correct those rows, or pass loss='squared_error'."
        )
    losses = {"squared_error": SquaredError(), "absolute_error": AbsoluteError(), "poisson": Poisson()}
    return Quantile(float(level)) if name == "quantile" else losses[name]


def robust_spread(y: Floats) -> float:
    """The median absolute deviation, scaled to a normal's standard deviation; ties at the median are left out."""
    deviations = np.abs(y - np.median(y))
    return 1.4826 * float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0


def classes_of(link: Link, n_outputs: int) -> int:
    """How many classes a model with this link tells apart; 0 if it predicts a number."""
    if (link == "softmax") != (n_outputs > 1):
        raise ValueError(f"a model with the {link} link has {n_outputs} outputs")
    return {"logit": 2, "softmax": n_outputs}.get(link, 0)


def from_raw(link: Link, raw: Floats) -> Floats:
    """Predictions in the target's terms: `(n_rows,)` numbers, or `(n_rows, n_classes)` probabilities.

    >>> from_raw("logit", np.log([[3.0]]))
    array([[0.25, 0.75]])
    """
    if link == "identity":
        return np.asarray(raw[0])
    if link == "log":
        return np.asarray(np.exp(raw[0]))
    if link == "logit":
        raw = np.concatenate([np.zeros_like(raw), raw])
    odds = np.exp(raw - raw.max(axis=0))
    odds /= sum(odds)  # class by class: NumPy's own sum would add one row's classes in another order than many's
    return np.ascontiguousarray(odds.T)


def log_softmax(raw: Floats) -> Floats:
    """`(n_rows, n_classes)` log probabilities, also of those too small to hold. A single output is a logit."""
    raw = np.concatenate([np.zeros_like(raw), raw]) if len(raw) == 1 else raw
    raw = raw - raw.max(axis=0)
    return np.asarray(raw - np.log(np.exp(raw).sum(axis=0))).T
