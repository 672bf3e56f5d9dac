"""What a fitted chain says about signals. Results are in the order of `steps`."""

from dataclasses import replace

import numpy as np
from scipy import special

from whyfit.core.arrays import Floats, Ints
from whyfit.core.intervals import Estimate, mean_of
from whyfit.explore.states.order import Steps
from whyfit.learners.markov import chains
from whyfit.learners.markov.emissions import Emissions, logarithm
from whyfit.learners.markov.model import HiddenStates
from whyfit.learners.mixture.normals import Normals

_N_BLOCKS, _SHORTEST_BLOCK = 20, 5


def scores_of(emissions: Emissions, values: Floats) -> Floats:
    """`(n_rows, n_states)` log densities, with blanks left out even where the covariance is full."""
    normals, n_numbers = emissions.normals, emissions.n_numbers
    is_known = ~np.isnan(values[:, :n_numbers])
    if not (normals and normals.is_full) or is_known.all():
        return emissions.scores(emissions.observed(values))
    scores = np.empty((len(values), emissions.n_states))
    patterns = is_known @ 2 ** np.arange(n_numbers)
    by_pattern = np.argsort(patterns, kind="stable")
    for rows in np.split(by_pattern, np.flatnonzero(np.diff(patterns[by_pattern])) + 1):
        known = np.flatnonzero(is_known[rows[0]])
        parts = normals.means.take(known, 1), normals.covariances.take(known, 1).take(known, 2)
        own = values[rows][:, np.r_[known, n_numbers : values.shape[1]]]
        marginal = Normals("full", *parts) if len(known) else None
        scores[rows] = scores_of(Emissions(marginal, emissions.tables), own) if own.size else 0
    return scores


def lattice(chain: HiddenStates, values: Floats, steps: Steps) -> tuple[Floats, Floats, Floats, Ints]:
    """The arguments of the functions in `chains`."""
    scores = scores_of(chain.emissions, values[steps.rows])
    return logarithm(chain.start), logarithm(chain.transitions), scores, steps.bounds


def without_memory(emissions: Emissions, shares: Floats, values: Floats) -> Floats:
    """Each row's log density, were its state drawn afresh."""
    return np.asarray(special.logsumexp(scores_of(emissions, values) + logarithm(shares), axis=1))


def misfits_of(chain: HiddenStates, values: Floats, steps: Steps) -> tuple[Floats, Ints]:
    """How much less likely each step is than its state's likeliest, alike in calm and wild states; and the path."""
    start, moves, scores, bounds = lattice(chain, values, steps)
    path, emissions = chains.viterbi(start, moves, scores, bounds)[1], chain.emissions
    means = [emissions.normals.means] if emissions.normals else []
    modes = np.column_stack([*means, *(table.argmax(axis=1) for table in emissions.tables)]).astype(np.float64)
    best = scores_of(emissions, np.where(np.isnan(values[steps.rows]), np.nan, modes[path]))
    surprises = (moves.max(axis=1, keepdims=True) - moves)[np.roll(path, 1), path]
    return (best - scores)[np.arange(len(path)), path] + np.where(steps.is_first, 0, surprises), path


def reordered(chain: HiddenStates, order: Ints) -> HiddenStates:
    """With the states listed, which may repeat; each keeps its share of the ways into it."""
    normals, copies = chain.emissions.normals, np.bincount(order)[order]
    normals = normals and replace(normals, means=normals.means[order], covariances=normals.covariances[order])
    emissions = Emissions(normals, tuple(table[order] for table in chain.emissions.tables))
    return HiddenStates(chain.start[order] / copies, chain.transitions[np.ix_(order, order)] / copies, emissions)


def by_blocks(values: Floats, steps: Steps) -> Estimate:
    """The mean, with an interval from long blocks of steps, or of whole sequences where those are many."""
    positions = steps.bounds[steps.sequences] if len(steps.lengths) >= _N_BLOCKS / 2 else np.arange(len(steps))
    n_blocks = min(_N_BLOCKS, max(len(steps) // _SHORTEST_BLOCK, 2))
    return mean_of(values, np.ones(len(values)), positions * n_blocks // len(steps))


def steps_worth_one(series: Floats) -> float:
    """The sum of the autocorrelations at all lags up to the first that is not positive, for the slowest column."""
    worth = 1.0
    for values in series.T:
        if len(values := values[np.isfinite(values)]) > 1 and np.ptp(values):
            spectrum = np.abs(np.fft.rfft(values - values.mean(), 2 ** (2 * len(values)).bit_length())) ** 2
            covariances = np.fft.irfft(spectrum)[: len(values)]
            worth = max(worth, 2 * covariances[: np.argmax(covariances <= 0)].sum() / covariances[0] - 1)
    return float(worth)
