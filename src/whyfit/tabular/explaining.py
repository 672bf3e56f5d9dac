"""The SHAP values of a whole ensemble: its members', taken through the same steps as their predictions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints
from whyfit.core.notes import Notes
from whyfit.features.credit import TermOwners
from whyfit.features.encoding import Encoder
from whyfit.features.samples import Inputs
from whyfit.learners.calibration import Calibration, Rescaling
from whyfit.learners.shapley.attribution import Attribution
from whyfit.tabular.background import Background
from whyfit.tabular.ensemble import Ensemble, Learned, Voter, logarithms
from whyfit.tabular.members import Batch, Member, member

_CELLS_AT_ONCE = 2**21


class Explained(NamedTuple):
    """Each has a last axis of rows."""

    chosen: Ints  # the predicted class
    output: Ints  # the explained one
    total: Floats
    base: Floats
    values: Floats  # (n_columns, n_rows)


class Explainer:
    def __init__(self, ensemble: Ensemble, encoder: Encoder, background: Background) -> None:
        self._ensemble, self._encoder, of_terms = ensemble, encoder, iter(background.of_terms)
        self._members = [
            [
                member(fit.learner, ensemble.views[view], encoder, background, of_terms)
                for view, fit in zip(voter.views, voter.fits, strict=True)
            ]
            for voter in ensemble.voters
        ]

    def explain(
        self, rows: pl.DataFrame | Inputs, choose: Callable[[Floats], Ints], output: int | None, notes: Notes
    ) -> Explained:
        """The values of one output, or by default of the one that `choose` picks from each row's predictions."""
        no_ints, no_floats = np.empty(0, np.int64), np.empty(0)
        parts = [Explained(no_ints, no_ints, no_floats, no_floats, np.empty((len(self._encoder.features), 0)))]
        for batch in [Batch(rows, None)] if isinstance(rows, Inputs) else self._batches(rows, notes):
            each = np.arange(len(batch.inputs))
            predicted = self._ensemble.predict(batch.inputs).reshape(len(each), -1)
            chosen, (base, values) = choose(predicted), self._attribute(batch).adding_up_to(predicted.T)
            own = chosen if output is None else np.full(len(each), output)
            parts.append(Explained(chosen, own, predicted[each, own], base[own], values[:, own, each]))
        return Explained(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def _batches(self, typed: pl.DataFrame, notes: Notes) -> Iterator[Batch]:
        """Few enough rows at a time that their values, for all classes, take little memory."""
        width = max(view.n_dense for view in self._ensemble.views) + len(self._encoder.features)
        size = _CELLS_AT_ONCE // (width * max(self._ensemble.n_classes, 1)) + 1
        reads_terms, start = self._ensemble.reads_terms, 0
        for inputs in self._encoder.in_batches(typed, reads_terms, notes):
            for first in range(0, len(inputs), size):
                some = inputs.take(slice(first, first + size))
                yield Batch(some, TermOwners(self._encoder, typed[start : start + len(some)]) if reads_terms else None)
                start += len(some)

    def _attribute(self, batch: Batch) -> Attribution:
        """Step for step as `Ensemble.predict`."""
        ensemble = self._ensemble
        votes = (self._vote(voter, own, batch) for voter, own in zip(ensemble.voters, self._members, strict=True))
        weights = [voter.weight for voter in ensemble.voters]
        if ensemble.pools_logarithms:
            pooled = Attribution.weighted((vote.through(logarithms) for vote in votes), weights).softmax()
        else:
            pooled = Attribution.weighted(votes, weights)
        pooled = _adjusted(pooled, ensemble.adjustment)
        return pooled.through(partial(np.maximum, 0)) if ensemble.is_positive else pooled

    def _vote(self, voter: Voter, members: list[Member], batch: Batch) -> Attribution:
        own = (self._in_target_terms(each(batch), fit) for each, fit in zip(members, voter.fits, strict=True))
        return _adjusted(Attribution.weighted(own, [1 / len(members)] * len(members)), voter.adjustment)

    def _in_target_terms(self, own: Attribution, fit: Learned) -> Attribution:
        n_classes = self._ensemble.n_classes
        if not n_classes:
            return own.through(fit.warp.back)
        return own if len(fit.classes) == n_classes else own.among(fit.classes, n_classes)


def _adjusted(vote: Attribution, adjustment: Calibration | Rescaling | None) -> Attribution:
    if isinstance(adjustment, Calibration):
        return vote.through(adjustment.scores).softmax()
    return vote.through(adjustment.apply) if adjustment else vote
