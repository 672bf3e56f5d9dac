"""Mini-batch k-means (Sculley 2010): each centre is the running mean of all rows that it has ever won."""

from dataclasses import dataclass, field

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.convergence import Plateau
from whyfit.core.kernel import kernel
from whyfit.learners.kmeans.fitting import fit_kmeans, rows_that_count
from whyfit.learners.kmeans.model import Centres
from whyfit.learners.kmeans.seeding import Start
from whyfit.learners.kmeans.table import weighted_sum

_FIRST_ITERATIONS = 3  # of Lloyd's, on the rows that choose the start
_STEPS_PER_REVIEW = 10


@dataclass
class Stream:
    """Centres that learn from one batch after another. All rows and weights have been through `fitting.checked`."""

    model: Centres
    masses: Floats  # the weight that each centre has won
    starving_share: float  # of the largest mass; a centre with less moves to a random row
    rng: np.random.Generator
    history: list[float] = field(default_factory=list)  # each batch's mean squared distance, before its step

    @staticmethod
    def begin(
        X: Array, weight: Floats, k: int, start: Start | Array, n_init: int, n_rows: int, share: float, seed: int
    ) -> "Stream":
        """Start from the best of `n_init` short fits to `n_rows` of the rows."""
        rng = np.random.default_rng(seed)
        if not isinstance(start, str):
            return Stream(Centres(start.astype(np.float64)), np.zeros(k), share, rng)
        if n_rows < np.count_nonzero(weight):
            rows = rng.choice(np.flatnonzero(weight), n_rows, replace=False)
            X, weight = X[rows], weight[rows]
        first = fit_kmeans(X, k, n_init=n_init, seed=seed, start=start, weight=weight, max_iter=_FIRST_ITERATIONS)
        return Stream(first.model, np.zeros(k), share, rng)

    def step(self, X: Array, weight: Floats) -> float:
        """Learn from a batch, and give the sum of the centres' squared shifts."""
        before, (labels, distances) = self.model.centres, self.model.assign(X)
        self.history.append(weighted_sum(distances, weight) / float(weight.sum()))
        centres = before.copy()
        _pull(X, weight, labels, centres, self.masses)
        if len(self.history) % _STEPS_PER_REVIEW == 0:
            is_starving = self.masses < self.starving_share * self.masses.max()
            starving = np.flatnonzero(is_starving)[: len(X) // 2]
            if len(starving):
                centres[starving] = X[self.rng.choice(len(X), len(starving), p=weight / weight.sum())]
                self.masses[starving] = self.masses[~is_starving].min()
        self.model = Centres(centres)
        return float(np.square(centres - before).sum())

    def run(self, X: Array, weight: Floats, size: int, max_epochs: int, patience: int | None, tol: float) -> int:
        """Step on random batches until their smoothed distortion stops falling. Gives the epochs begun."""
        rows = rows_that_count(X, weight)
        X, weight = X[rows], weight[rows]
        size = min(size, len(X))
        n_steps, smoothing = max_epochs * len(X) // size, min(2 * size / (len(X) + 1), 1)
        plateau, smoothed, least_shift = Plateau(patience or n_steps, relative=1e-12), 0.0, 0.0
        for step in range(n_steps):
            batch = self.rng.integers(len(X), size=size) if size < len(X) else np.arange(size)
            shift = self.step(X.take(batch, axis=0), weight[batch])
            if not step:
                least_shift = tol and tol * float(X[batch].var(axis=0, dtype=np.float64).mean())
                continue  # the first batch measures the start
            smoothed += (self.history[-1] - smoothed) * (smoothing if step > 1 else 1)
            if plateau.is_reached(smoothed) or shift < least_shift:
                break
        return -(-(step + 1) * size // len(X))


@kernel
def _pull(X: Array, weight: Floats, labels: Ints, centres: Floats, masses: Floats) -> None:
    for row in range(len(X)):
        if weight[row] > 0:
            masses[labels[row]] += weight[row]
            centre, share = centres[labels[row]], weight[row] / masses[labels[row]]
            for column in range(len(centre)):
                centre[column] += share * (X[row, column] - centre[column])
