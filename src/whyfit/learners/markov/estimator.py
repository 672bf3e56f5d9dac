"""The hidden Markov model as an estimator, with hmmlearn's names."""

from dataclasses import field
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError
from whyfit.learners.estimator import Estimator
from whyfit.learners.markov.emissions import Emissions
from whyfit.learners.markov.fitting import fit_hmm
from whyfit.learners.markov.model import HiddenStates
from whyfit.learners.mixture.fitting import bic
from whyfit.learners.mixture.normals import Form, Normals
from whyfit.learners.parameters import Count, Jobs, NonNegative, Seed, parameters


@parameters
class HiddenMarkovModel(Estimator):
    """Rows are the steps of a Markov chain of hidden states, each of which emits numbers or categories.

    `lengths` cuts the rows into sequences. NaN, and a code of -1, are missing. `tol` is a gain in the log likelihood
    of all rows. `init` is a model to start from, whose chances of 0 stay 0.

    >>> X = [[0], [1], [0], [1], [0], [1]]
    >>> HiddenMarkovModel(n_components=1, emissions="categorical").fit(X).emissionprob_
    array([[0.5, 0.5]])
    """

    n_components: Count = field(default=2, kw_only=False)
    emissions: Literal["gaussian", "categorical"] = "gaussian"
    covariance_type: Form = "diag"
    reg_covar: NonNegative = 1e-6
    n_categories: Count | None = None
    smoothing: NonNegative = 0.0
    n_iter: Count = 100
    tol: NonNegative = 1e-2
    n_init: Count = 1
    init: HiddenStates | None = None
    random_state: Seed = None
    n_jobs: Jobs = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.emissions == "categorical" or self.covariance_type in ("diag", "spherical")
        return tags

    @classmethod
    def of(
        cls, startprob: Any, transmat: Any, *, emissionprob: Any = None, means: Any = None, covars: Any = None
    ) -> Self:
        """A model with known parameters, which is ready to use; `fit` starts from them.

        `covars` holds each state's variances, or its matrix.
        """
        start, transitions, table, means, covars = (
            np.array(given, np.float64) for given in (startprob, transmat, emissionprob, means, covars)
        )
        form: Form = "full" if covars.ndim == 3 else "diag"
        try:
            emissions = Emissions(Normals(form, means, covars) if means.ndim else None, (table,) if table.ndim else ())
            model = HiddenStates(start, transitions, emissions)
        except ValueError as error:
            raise InputError(f"Give emissionprob, or means and covars, with a row for each state: {error}") from error
        kind: Any = "gaussian" if emissions.normals else "categorical"
        self = cls(n_components=model.n_states, emissions=kind, covariance_type=form, init=model)
        self.model_, self.n_features_in_ = model, model.n_columns
        return self

    def fit(self, X: Any, lengths: Any = None) -> Self:
        """Baum-Welch from `n_init` starts; the likeliest result is kept."""
        self._validate_params()
        X, init = self._matrix(X, True, check_finite=False), self.init
        if init and init.n_states != self.n_components:
            raise InputError(f"init has {init.n_states} states, but n_components is {self.n_components}.")
        with threads.limit(self.n_jobs):
            fit = fit_hmm(
                X,
                self.n_components,
                lengths,
                categories=[self._n_codes(column) for column in X.T] if self.emissions == "categorical" else (),
                covariance=self.covariance_type,
                ridge=self.reg_covar,
                smoothing=self.smoothing,
                n_init=1 if init else self.n_init,
                max_iter=self.n_iter,
                tol=self.tol / len(X),
                seed=self._seed(),
                start=(lambda _: init) if init else None,
            )
        self.model_, self.history_ = fit.model, fit.history * len(X)
        self.n_iter_, self.converged_ = len(fit.history), fit.is_converged
        return self

    @property
    def startprob_(self) -> Floats:
        return self.model_.start

    @property
    def transmat_(self) -> Floats:
        return self.model_.transitions

    @property
    def means_(self) -> Floats:
        return self._normals().means

    @property
    def covars_(self) -> Floats:
        """A full matrix for each state, whatever the form."""
        return self._normals().matrices

    @property
    def emissionprob_(self) -> Any:
        """`(n_components, n_categories)`, or a tuple of these for several columns."""
        if not (tables := self.model_.emissions.tables):
            raise AttributeError("Only categorical emissions have emissionprob_.")
        return tables[0] if len(tables) == 1 else tables

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log likelihood of all sequences together."""
        return float(self._asked(HiddenStates.log_likelihood, X, lengths))

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Floats]:
        """`score` and `predict_proba`."""
        steps, nodes, _ = self._asked(HiddenStates.marginals, X, lengths)
        return float(steps.sum()), nodes

    def predict_proba(self, X: Any, lengths: Any = None) -> Floats:
        """Each state's probability at each step, given the whole sequence."""
        return self.score_samples(X, lengths)[1]

    def decode(self, X: Any, lengths: Any = None) -> tuple[float, Ints]:
        """The likeliest sequence of states, after its log density jointly with the rows."""
        score, path = self._asked(HiddenStates.decode, X, lengths)
        return score, path

    def predict(self, X: Any, lengths: Any = None) -> Ints:
        """The likeliest sequence of states."""
        return self.decode(X, lengths)[1]

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion: lower is better."""
        return bic(self.score(X, lengths), self.model_.n_parameters, len(X))

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's information criterion: lower is better."""
        return -2 * self.score(X, lengths) + 2 * self.model_.n_parameters

    def sample(self, n_samples: int = 1) -> tuple[Array, Ints]:
        """One sequence, and its states."""
        check_is_fitted(self)
        X, states = self.model_.sample(n_samples, np.random.default_rng(self._seed()))
        return X if self.model_.emissions.normals else X.astype(np.int64), states

    def _asked(self, question: Any, X: Any, lengths: Any) -> Any:
        X = self._new_rows(X, check_finite=False)
        with threads.limit(self.n_jobs):
            return question(self.model_, X, lengths)

    def _n_codes(self, column: Array) -> int:
        return self.n_categories or int(np.fmax.reduce(column, initial=0).clip(max=2.0**53)) + 1

    def _normals(self) -> Normals:
        if not (normals := self.model_.emissions.normals):
            raise AttributeError("Only Gaussian emissions have means_ and covars_.")
        return normals
