"""What one learner sees of a table: the encoded columns, those made from them, and their preparation."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from whyfit.core import losses
from whyfit.core.arrays import Floats, Ints, Mask, Matrix, require
from whyfit.core.modelfile import one_of
from whyfit.features.arithmetic import Arithmetic, Term
from whyfit.features.components import Components
from whyfit.features.dense import Dense, Ordered, Scaling, Style
from whyfit.features.imputation import Chained
from whyfit.features.samples import Inputs, Kinds, Sample
from whyfit.features.statistics import Cross, Statistic
from whyfit.features.terms import Tfidf
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules

MOST_CLASSES = 10  # for target statistics, which take a column for each

_MANY_LEVELS = 12
_DENSE_BESIDE_TEXT = 0.3  # a row's words have a length of 1
_PREPARATIONS = {kind.__name__: kind.__module__ for kind in (Dense, Ordered, Components)}
_ROUGH = Settings(24, TreeRules(learning_rate=0.35, max_leaves=16, l2_strength=1.0))


@dataclass(frozen=True)
class Plan:
    style: Style | Literal["codes"] = "codes"  # which leaves the columns as they are
    statistics: bool = False  # for categories with many levels; for trees, these replace the codes
    crosses: tuple[Cross, ...] = ()
    terms: tuple[Term, ...] = ()
    scaling: Scaling = "z-score"
    imputation: Literal["median", "mice"] = "median"
    text: Literal["words", "runs", "ratios"] | None = None  # the last two have runs of characters too
    without: tuple[int, ...] = ()  # columns
    pca: float | None = None  # a count of components, or a share of the variance

    def reduced(self, pca: float | None) -> "Plan":
        """With `pca`, all learners see the same components, and nothing beside them."""
        return Plan("flags" if self.style == "flags" else "scaled", without=self.without, pca=pca) if pca else self


@dataclass(frozen=True)
class View:
    n_columns: int
    kept: Ints
    imputation: Chained | None
    arithmetic: Arithmetic
    statistics: tuple[Statistic, ...]
    preparation: Annotated[Dense | Ordered | Components, one_of(_PREPARATIONS)] | None
    tfidf: Tfidf | None

    def __post_init__(self) -> None:
        require(self.kept, np.int64, None)
        used = [*self.kept, *self.arithmetic.columns, *(column for each in self.statistics for column in each.cross)]
        used += list(self.imputation.columns) if self.imputation else []
        is_within = all(0 <= column < self.n_columns for column in used)
        if not is_within or (self.preparation and self.preparation.n_columns != self._n_made):
            raise ValueError("the view's columns do not fit together")

    @property
    def width(self) -> int:
        return len(self.tfidf.terms) + self.n_dense + 1 if self.tfidf else self.n_dense

    @property
    def n_dense(self) -> int:
        """Its columns without those that a text adds: the terms before them, and a constant after."""
        return self.preparation.width if self.preparation else self._n_made

    @property
    def sources(self) -> list[tuple[int, ...]]:
        """For each of those, the encoded columns that it is made from."""
        made = [(column,) for column in self.kept.tolist()] + [term[1:] for term in self.arithmetic.terms]
        made += [each.cross for each in self.statistics for _ in range(each.means.shape[1])]
        if isinstance(self.preparation, Components):
            return [tuple(self.kept.tolist())] * self.n_dense
        return [made[source] for source in self.preparation.sources] if isinstance(self.preparation, Dense) else made

    @staticmethod
    def fit(plan: Plan, sample: Sample, n_classes: int, kinds: Kinds) -> tuple["View", Matrix, Mask]:
        """The view; the training rows in it, with cross-fitted statistics; and which of its columns are categories."""
        X, (is_category, is_word) = sample.inputs.X, kinds
        is_kept, imputation = ~is_word if plan.text else np.ones(len(is_word), bool), None
        is_kept[list(plan.without)] = False
        if plan.imputation == "mice":
            imputation = Chained.fit(X, np.flatnonzero(~is_category & ~is_word))
            X = imputation.apply(X)
        crosses, encoded = plan.crosses * (n_classes <= MOST_CLASSES), []
        if plan.statistics and n_classes <= MOST_CLASSES:
            encoded = [int(c) for c in np.flatnonzero(is_category) if np.nanmax(X[:, c], initial=0) >= _MANY_LEVELS]
            is_kept[encoded] &= plan.style not in ("codes", "ordered")
        truth = as_outputs(sample.y, n_classes) if encoded or crosses else sample.y
        fitted = [Statistic.fit(X, (c,), truth - truth.mean(axis=0), sample.weight, sample.units) for c in encoded]
        if crosses:
            errors = truth - _rough_predictions(sample, n_classes, is_category)
            fitted += [Statistic.fit(X, cross, errors, sample.weight, sample.units) for cross in crosses]

        kept, arithmetic = np.flatnonzero(is_kept), Arithmetic(plan.terms)
        made = _side_by_side(X, kept, arithmetic, [own for _, own in fitted])
        is_category = np.append(is_category[kept], np.zeros(made.shape[1] - len(kept), bool))
        preparation: Dense | Ordered | Components | None = None
        if plan.pca:
            preparation = Components.fit(made, is_category, plan.pca, plan.style == "flags")
        elif plan.style == "ordered":
            preparation = Ordered.fit(made, is_category, sample.y, n_classes)
        elif plan.style != "codes":
            preparation = Dense.fit(made, is_category, plan.style, plan.scaling)
        is_second = sample.y == 1 if plan.text == "ratios" else None
        tfidf = Tfidf.fit(sample.inputs.counts, n_classes or 1, plan.text != "words", is_second) if plan.text else None
        view = View(X.shape[1], kept, imputation, arithmetic, tuple(each for each, _ in fitted), preparation, tfidf)
        seen = view._prepared(made, sample.inputs)
        return view, seen, np.zeros(view.width, bool) if preparation else is_category

    def apply(self, inputs: Inputs) -> Matrix:
        X = self.imputation.apply(inputs.X) if self.imputation else inputs.X
        made = _side_by_side(X, self.kept, self.arithmetic, [each.apply(X) for each in self.statistics])
        return self._prepared(made, inputs)

    @property
    def _n_made(self) -> int:
        return len(self.kept) + len(self.arithmetic.terms) + sum(each.means.shape[1] for each in self.statistics)

    def _prepared(self, made: Floats, inputs: Inputs) -> Matrix:
        dense = self.preparation.apply(made) if self.preparation else made
        if self.tfidf is None:
            return dense
        return self.tfidf.apply(inputs.counts, np.column_stack([_DENSE_BESIDE_TEXT * dense, np.ones(len(dense))]))


def as_outputs(y: Floats, n_classes: int) -> Floats:
    """`(n_rows, n_outputs)`: a number, the second of two classes, or a flag for each of more."""
    return (y[:, None] == np.arange(n_classes)).astype(np.float64) if n_classes > 2 else y[:, None]


def _side_by_side(X: Floats, kept: Ints, arithmetic: Arithmetic, statistics: list[Floats]) -> Floats:
    parts = [X if len(kept) == X.shape[1] else X[:, kept], *[arithmetic.apply(X)][: len(arithmetic.terms)], *statistics]
    return parts[0] if len(parts) == 1 else np.concatenate([part.T for part in parts]).T


def _rough_predictions(sample: Sample, n_classes: int, is_category: Mask) -> Floats:
    """A small booster's, so that a cross stands for what trees do not find by themselves."""
    table, loss = (
        bin_table(sample.inputs.X, is_category),
        losses.for_classes(n_classes) if n_classes else losses.SquaredError(),
    )
    booster = fit_booster(table, sample.y, loss, _ROUGH, sample.weight)
    predicted = losses.from_raw(booster.link, next(booster.stages(table.columns, [booster.n_rounds])))
    return predicted.reshape(len(predicted), -1)[:, int(n_classes == 2) :]
