"""The two ways down a network's cost: epochs of batches under any optimiser, and L-BFGS on all rows at once."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from whyfit.core import blas, schedules, threads
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.optimisers import Optimiser
from whyfit.core.products import gemm_for
from whyfit.learners.network.network import Network
from whyfit.learners.network.problem import Problem
from whyfit.learners.network.settings import Settings
from whyfit.learners.network.steps import Descent, descend

_CHUNK_CELLS = 2**17
_CHUNK_PRODUCTS = 2e9  # a tenth of a second, after which Python sees Ctrl-C
_WORTH_THREADS = 2e7  # multiplications on a batch's way forward
_LOWEST_RATE = 1e-6  # where the adaptive schedule gives up
_N_PROBE_ROWS = 512


@dataclass
class Progress:
    """How far a descent has come: all that one call of `partial_fit` hands to the next."""

    m: Array
    v: Array
    n_steps: int = 0
    n_epochs: int = 0
    n_cuts: int = 0  # by the adaptive schedule, each to a fifth of the rate
    n_stalls: int = 0
    best: float = math.inf

    def has_stalled(self, value: float, settings: Settings) -> bool:
        """Record an epoch's result. Unlike a `Plateau`, each epoch must gain the tolerance on its own."""
        self.n_stalls = 0 if value <= self.best - settings.tolerance else self.n_stalls + 1
        self.best = min(self.best, value)
        if self.n_stalls <= settings.patience:
            return False
        if settings.schedule == "adaptive" and settings.rate / 5**self.n_cuts > _LOWEST_RATE:
            self.n_cuts, self.n_stalls = self.n_cuts + 1, 0
        return self.n_stalls > 0


def blas_threads(network: Network, settings: Settings) -> AbstractContextManager[None]:
    """BLAS keeps its own threads only for batches large enough to gain by them."""
    gemm_for(network.dtype)  # a BLAS must be loaded before it can be limited
    is_large = settings.optimiser is not None and settings.batch_rows * len(network.parameters) >= _WORTH_THREADS
    return nullcontext() if is_large and threads.count() > 1 else blas.one_thread()


def epoch_rates(settings: Settings, progress: Progress, n_rows: int) -> Floats:
    """The rate for each batch of the next epoch."""
    n_batches = -(-n_rows // settings.batch_rows)
    if settings.schedule == "invscaling":
        return np.full(n_batches, settings.rate * (1.0 + progress.n_epochs * n_rows) ** -settings.power)
    if settings.schedule == "adaptive":
        return np.full(n_batches, settings.rate / 5**progress.n_cuts)
    schedule = schedules.Schedule(settings.schedule, settings.rate, settings.n_epochs, settings.power)
    return schedule.rates(progress.n_epochs, n_batches)


def take_steps(
    network: Network, problem: Problem, settings: Settings, progress: Progress, rows: Ints, rates: Floats
) -> float:
    """Step through `rows` in order, a batch for each rate, and return the mean cost met on the way."""
    batch_rows = min(settings.batch_rows, len(rows))
    layers = network.layers(batch_rows)
    descent = Descent(
        Optimiser(*settings.optimiser or ()),
        int(batch_rows),
        float(settings.decay),
        problem.l2_strength,
        float(settings.dropout),
        int(settings.seed) % 2**32,
        progress.m,
        progress.v,
    )
    step_products = (batch_rows + 30) * len(network.parameters)  # an update costs as much as 30 rows
    n_batches = max(1, min(_CHUNK_CELLS // (batch_rows * problem.row_cells), int(_CHUNK_PRODUCTS / step_products)))
    total = 0.0
    for start in range(0, len(rates), n_batches):
        chunk = problem.chunk(rows[start * batch_rows : (start + n_batches) * batch_rows])
        some_rates = rates[start : start + n_batches]
        total += len(some_rates) * problem.penalty(network)
        descend(layers, chunk, descent, some_rates, progress.n_steps)
        total += problem.total_loss(chunk)
        progress.n_steps += len(some_rates)
    return total / len(rows)


def search_rate(network: Network, problem: Problem, settings: Settings) -> schedules.RateSearch:
    """Spoil `network` with ever larger steps, and watch its loss on a fixed sample of the rows."""
    random, rows = np.random.default_rng(settings.seed), problem.training
    progress = Progress(np.zeros_like(network.parameters), np.zeros_like(network.parameters))
    probe = random.choice(rows, min(len(rows), _N_PROBE_ROWS), replace=False)

    def step(rate: float) -> float:
        batch = random.choice(rows, min(len(rows), settings.batch_rows), replace=False)
        take_steps(network, problem, settings, progress, batch, np.array([rate]))
        return problem.loss_and_score(network, probe)[0]

    return schedules.find_learning_rate(step)


def run_lbfgs(network: Network, problem: Problem, settings: Settings) -> tuple[list[float], bool]:
    """Leave the least cost's parameters in `network`. Returns the cost of each iteration, and whether it converged."""
    from scipy.optimize import minimize

    def evaluate(parameters: Floats) -> tuple[float, Floats]:
        network.parameters[:] = parameters
        return problem.cost_and_gradient(network, problem.training)

    costs: list[float] = []
    result = minimize(
        evaluate,
        network.parameters.astype(np.float64),
        method="L-BFGS-B",
        jac=True,
        callback=lambda intermediate_result: costs.append(float(intermediate_result.fun)),
        options={"maxiter": settings.n_epochs, "maxfun": settings.max_evaluations, "gtol": settings.tolerance},
    )
    network.parameters[:] = result.x
    return costs or [float(result.fun)], bool(result.success)
