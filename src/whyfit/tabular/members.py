"""One fitted learner's SHAP values in the user's columns, on the scale of its own predictions."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Matrix
from whyfit.features.components import Components
from whyfit.features.credit import Credit, TermOwners
from whyfit.features.encoding import Encoder
from whyfit.features.samples import Inputs
from whyfit.features.terms import no_counts
from whyfit.features.views import View
from whyfit.learners.boosting.booster import Booster
from whyfit.learners.fitted import Model
from whyfit.learners.forests import adaboost
from whyfit.learners.forests.model import Forest
from whyfit.learners.linear.model import Linear, log_chances
from whyfit.learners.neighbors.model import Neighbors
from whyfit.learners.shapley.attribution import Attribution
from whyfit.learners.shapley.sampling import Walks
from whyfit.learners.shapley.trees import TreeShap
from whyfit.tabular.background import Background

_LEAST_CHANCE = 1e-15


class Batch(NamedTuple):
    inputs: Inputs
    terms: TermOwners | None


Member = Callable[[Batch], Attribution]


def member(learner: Model, view: View, encoder: Encoder, background: Background, of_terms: Iterator[Floats]) -> Member:
    """What does not depend on the rows is worked out here, once. A member that reads terms takes one `of_terms`."""
    if isinstance(components := view.preparation, Components):
        if components.flags or not isinstance(learner, Linear):
            return _sampled(learner, view, encoder.owners, background)
        coef = learner.coef @ components.projection.components  # a line in the components is one in the columns
        learner = replace(learner, coef=coef, intercept=learner.intercept - coef @ components.projection.mean)
        view = replace(view, preparation=components.scaled)
    credit = Credit(view.sources, encoder.owners)
    if isinstance(learner, Booster | Forest | adaboost.Committee):
        trees = learner.forest if isinstance(learner, adaboost.Committee) else learner
        return partial(_of_trees, learner, view, credit, TreeShap(trees, credit.players, credit.n_players))
    if isinstance(learner, Linear):
        by_text = np.outer(background.word_shares(encoder), next(of_terms)) if view.tfidf else np.zeros((0, 1))
        return _Line(learner, view, credit, background.X, by_text)
    return _sampled(learner, view, encoder.owners, background)


def _of_trees(learner: Model, view: View, credit: Credit, trees: TreeShap, batch: Batch) -> Attribution:
    base, values = trees.explain(view.apply(batch.inputs))
    raw = Attribution(base, credit.shared_out(values))
    if isinstance(learner, adaboost.Committee):
        return raw.through(adaboost.scores).softmax()
    return raw.linked(learner.link) if isinstance(learner, Booster) else raw


def _sampled(learner: Model, view: View, owners: Ints, background: Background) -> Member:
    """Chances are sampled as logarithms, in which columns interact less; but a count of votes is often zero."""
    takes_logs = learner.n_classes and not isinstance(learner, Neighbors | Forest)

    def predict(X: Floats) -> Floats:
        predicted = learner.predict(view.apply(Inputs(X))).reshape(len(X), -1)
        return np.log(np.maximum(predicted, _LEAST_CHANCE)) if takes_logs else predicted

    walks = Walks(predict, background.X, owners, background.seed)
    return lambda batch: walks.explain(batch.inputs.X).linked("softmax" if takes_logs else "identity")


class _Line:
    """A column's value is how far its part of the sum lies from the usual."""

    def __init__(self, line: Linear, view: View, credit: Credit, background: Floats, of_terms: Floats) -> None:
        self._line, self._view, self._credit = line, view, credit
        rows = Inputs(background, no_counts(len(background)) if view.tfidf else None)
        self._usual = self._products(view.apply(rows), None).mean(axis=2, keepdims=True)
        self._usual[: len(of_terms), :, 0] += of_terms

    def __call__(self, batch: Batch) -> Attribution:
        values = self._products(self._view.apply(batch.inputs), batch.terms) - self._usual
        raw = Attribution(self._line.intercept + self._usual.sum(axis=0)[:, 0], self._credit.shared_out(values))
        return (raw.through(log_chances) if self._line.is_one_vs_rest else raw).linked(self._line.link)

    def _products(self, seen: Matrix, terms: TermOwners | None) -> Floats:
        """`(n_players + 1, n_outputs, n_rows)`. The last is for a text view's constant column."""
        n_rows, n_players, tfidf = seen.shape[0], self._credit.n_players, self._view.tfidf
        if tfidf is None:
            rows, columns = np.nonzero(seen)
            cells, players = seen[rows, columns], self._credit.players[columns]
        else:
            rows, columns, cells = np.arange(n_rows).repeat(np.diff(seen.indptr)), seen.indices, seen.data
            players = np.append(self._credit.players, n_players).take(columns - len(tfidf.terms), mode="clip")
            if terms is not None:
                is_term = columns < len(tfidf.terms)
                players[is_term] = terms.find(rows[is_term], tfidf.terms[columns[is_term]])
        places, size = players * n_rows + rows, (n_players + 1) * n_rows
        sums = [np.bincount(places, coef[columns] * cells, size).reshape(-1, n_rows) for coef in self._line.coef]
        return np.stack(sums, axis=1, dtype=np.float64)
