"""The whole search is run on the earlier rows and scored on the rest. It is then run again on all rows."""

from dataclasses import dataclass, replace

import numpy as np

from whyfit.core.arrays import Floats, Mask
from whyfit.core.intervals import Estimate
from whyfit.core.progress import stage
from whyfit.explore.states import autoregression
from whyfit.explore.states.chain import by_blocks, lattice, without_memory
from whyfit.explore.states.choosing import Fitter, Trial, chosen
from whyfit.explore.states.order import Steps
from whyfit.explore.states.signals import Signals
from whyfit.learners.markov import chains

_TEST_SHARE, _MANY_SEQUENCES = 0.2, 10
_TRIED_ROWS, _FITTED_ROWS, _TRIED_CELLS, _LAST_ROUNDS = 20_000, 200_000, 400_000, 20


@dataclass(frozen=True)
class Study:
    final: Trial
    trials: list[Trial]  # on all rows
    tested_k: int  # of the chain that was scored
    score: Estimate  # log likelihood per row
    baselines: dict[str, Estimate]
    leads: dict[str, Estimate]  # over each baseline
    drift: Estimate  # the lead of autoregression over itself without the rows before
    n_test: int
    is_by_sequence: bool
    has_numbers: bool

    @staticmethod
    def run(signals: Signals, values: Floats, steps: Steps, k: int | None, seed: int) -> "Study":
        is_held, is_by_sequence = _held_out(steps, seed)
        n_tried = max(min(_TRIED_ROWS, _TRIED_CELLS // values.shape[1]), _TRIED_ROWS // 10)
        some = steps.at_most(n_tried)
        if not 0.05 < is_held[some.rows].mean() < 0.5:  # the stretches fell in step with the sequences
            is_held, is_by_sequence = _held_out(some, seed, len(steps))
        is_test, fitter = is_held[some.rows], Fitter.of(signals, values, some, seed)
        with stage("Trying numbers of states"):
            earlier = replace(fitter, steps=some.only(~is_test)).survey(k)
            tested = earlier[-1] if k else chosen(earlier)
        with stage("Scoring the latest rows"):
            own, test = chains.forward(*lattice(tested.chain, values, some))[is_test], some.only(is_test)
            rivals = {
                "one_state": without_memory(earlier[0].chain.emissions, earlier[0].shares, values[test.rows]),
                "no_memory": without_memory(tested.chain.emissions, tested.shares, values[test.rows]),
                "autoregression": autoregression.log_densities(fitter, some, ~is_test)[is_test],
            }
            lagless = autoregression.log_densities(fitter, Steps(some.rows, np.ones(len(some), bool)), ~is_test)[
                is_test
            ]
        with stage("Fitting all rows"):
            trials = fitter.survey(k, earlier)
            final = trials[-1] if k else chosen(trials)
            if len(some) < len(steps):
                most = steps.at_most(n_tried * _FITTED_ROWS // _TRIED_ROWS)
                final = replace(fitter, steps=most).finished(final.chain, _LAST_ROUNDS)
        return Study(
            final=final,
            trials=trials,
            tested_k=tested.k,
            score=by_blocks(own, test),
            baselines={name: by_blocks(theirs, test) for name, theirs in rivals.items()},
            leads={name: by_blocks(own - theirs, test) for name, theirs in rivals.items()},
            drift=by_blocks(rivals["autoregression"] - lagless, test),
            n_test=len(test),
            is_by_sequence=is_by_sequence,
            has_numbers=signals.n_numbers > 0,
        )


def _held_out(steps: Steps, seed: int, n_rows: int | None = None) -> tuple[Mask, bool]:
    """For each row of the table: whole sequences if there are many of like length, or else the end of each."""
    lengths, is_held = steps.lengths, np.zeros(n_rows or len(steps), bool)
    if is_by_sequence := len(lengths) >= _MANY_SEQUENCES and lengths.max() <= _TEST_SHARE * len(steps):
        drawn = np.random.default_rng(seed).permutation(len(lengths))
        is_last = np.cumsum(lengths[drawn]) - lengths[drawn] < _TEST_SHARE * len(steps)
        is_held[steps.rows] = np.isin(steps.sequences, drawn[is_last])
    else:
        is_held[steps.rows] = steps.places >= np.maximum(((1 - _TEST_SHARE) * lengths).astype(int), 1)[steps.sequences]
    return is_held, bool(is_by_sequence)
