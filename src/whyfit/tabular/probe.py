"""A first look at a table, by one quick booster: which columns matter, and which new ones would."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from whyfit.core import losses
from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.data.splits import at_most
from whyfit.diagnosis.truth import Truth
from whyfit.features.arithmetic import Arithmetic, Term, pairings
from whyfit.features.statistics import PRIOR_ROWS, Cross
from whyfit.features.views import MOST_CLASSES, as_outputs
from whyfit.learners.boosting.booster import Booster, Settings, fit_booster
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules

_N_ROUNDS = 25
_CELLS = 2_000_000  # rows times columns times trees, in a round
_N_PAIRED, _N_TERMS = 8, 10
_N_CROSSED, _N_CROSSES, _CROSS_CELLS = 10, 6, 120_000
_SURE = 3.5  # standard errors of a cross's gain


@dataclass(frozen=True)
class Probe:
    X: Floats
    is_category: Mask
    truth: Truth
    rows: Ints
    booster: Booster
    gains: Floats  # by the user's column

    @staticmethod
    def run(X: Floats, is_category: Mask, owners: Ints, truth: Truth, rows: Ints) -> "Probe":
        some = _at_most(rows, _CELLS // (X.shape[1] + 20), truth)
        booster = _boost(X[some], is_category, truth.take(some))
        return Probe(
            X, is_category, truth, rows, booster, np.bincount(owners, booster.gain_by_column()).astype(np.float64)
        )

    def best_numbers(self, count: int) -> list[int]:
        """Those with more than two values, from which the booster gained most."""
        bins, order = self.booster.bins, np.argsort(-self.booster.gain_by_column(), kind="stable")
        return [int(column) for column in order if not bins.is_category[column] and bins.n_bins[column] > 3][:count]

    @cached_property
    def useful_terms(self) -> tuple[Term, ...]:
        """Of the ratios, differences, products and sums of the best numbers, those that a booster takes up most."""
        terms, best = (
            pairings(self.best_numbers(_N_PAIRED)),
            np.argsort(-self.booster.gain_by_column(), kind="stable")[:30],
        )
        if not terms:
            return ()
        some = _at_most(self.rows, _CELLS // (len(best) + len(terms)), self.truth)
        X = np.hstack([Arithmetic(terms).apply(self.X[some]), self.X[some][:, best]])
        gains = _boost(
            X, np.append(np.zeros(len(terms), bool), self.is_category[best]), self.truth.take(some)
        ).gain_by_column()
        return tuple(terms[i] for i in np.argsort(-gains[: len(terms)], kind="stable")[:_N_TERMS] if gains[i] > 0)

    def useful_crosses(self) -> tuple[Cross, ...]:
        """Of up to three columns whose values recur, those by which half of the booster's errors foretell the rest."""
        n_classes, rows = len(self.truth.classes), _at_most(self.rows, _CROSS_CELLS, self.truth)
        if n_classes > MOST_CLASSES:
            return ()
        X, truth, codes = self.X.T.take(rows, axis=1).T, self.truth.take(rows), dict[int, tuple[Any, int]]()
        for column in np.argsort(-self.booster.gain_by_column(), kind="stable")[: 3 * _N_CROSSED].tolist():
            values, own = np.unique(X[:, column], return_inverse=True) if len(codes) < _N_CROSSED else ((), 0)
            if 1 < len(values) <= len(rows) / 5:
                codes[column] = own, len(values)
        predicted = self.booster.predict(X).reshape(len(rows), -1)[:, int(n_classes == 2) :]
        errors = np.ascontiguousarray((as_outputs(truth.y, n_classes) - predicted).T)
        half = truth.halves()

        def foretold(cross: Cross) -> Floats:
            cells, n_cells = half, 2
            for column in cross:
                cells, n_cells = cells + n_cells * codes[column][0], n_cells * codes[column][1]
            cells = cells if n_cells < 4 * len(rows) else cells % (8 * len(rows) + 2)
            others, sizes = cells ^ 1, np.bincount(cells, minlength=cells.max() + 2) + PRIOR_ROWS
            return np.array([(np.bincount(cells, own, len(sizes)) / sizes)[others] for own in errors])

        def sureness(cross: Cross) -> float:
            """How far above chance the agreement of the two halves lies; each pair of rows counts twice in it."""
            agreement = (foretold(cross) * errors).sum(axis=0)
            return float(agreement.sum() / (np.sqrt(2 * (agreement**2).sum()) or 1.0))

        crosses: list[Cross] = [(c,) for c in codes if not self.is_category[c]] + [*combinations(codes, 2)]
        found = {cross: sureness(cross) for cross in crosses}
        for pair in sorted((cross for cross in found if len(cross) == 2), key=found.__getitem__)[-2:]:
            found |= {(*pair, c): sureness((*pair, c)) for c in codes if c not in pair and found[pair] > _SURE}
        chosen = list[Cross]()
        for cross in sorted(found, key=found.__getitem__, reverse=True)[: 4 * _N_CROSSES]:
            if len(chosen) < _N_CROSSES and found[cross] > _SURE and sureness(cross) > _SURE:
                chosen.append(cross)
                errors -= foretold(cross)
        return tuple(chosen)


def _at_most(rows: Ints, n_cells: int, truth: Truth) -> Ints:
    return at_most(rows, max(n_cells // truth.n_outputs, 200), truth.seed)


def _boost(X: Floats, is_category: Mask, truth: Truth) -> Booster:
    loss = losses.for_classes(len(truth.classes)) if truth.classes else losses.SquaredError()
    rules = TreeRules(learning_rate=0.25, max_leaves=12, min_rows=min(len(X) // 25 + 2, 20), l2_strength=2.0)
    n_rounds = max(min(_N_ROUNDS, 300 // (len(truth.classes) or 1)), 2)
    return fit_booster(
        bin_table(X, is_category), truth.y, loss, Settings(n_rounds, rules, seed=truth.seed), truth.weight
    )
