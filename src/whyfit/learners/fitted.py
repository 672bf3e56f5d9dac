"""What a job may expect of any fitted learner."""

from typing import Protocol

from whyfit.core.arrays import Array, Floats
from whyfit.core.convergence import summed_costs

LEARNERS = {  # what a model file may hold
    "Booster": "whyfit.learners.boosting.booster",
    "Committee": "whyfit.learners.forests.adaboost",
    "Forest": "whyfit.learners.forests.model",
    "Gaussians": "whyfit.learners.bayes.gaussian",
    "Linear": "whyfit.learners.linear.model",
    "Machine": "whyfit.learners.svm.machine",
    "Neighbors": "whyfit.learners.neighbors.model",
    "Perceptron": "whyfit.learners.network.perceptron",
}


class Model(Protocol):
    """A frozen dataclass of arrays and plain values, whose `__post_init__` checks all that a kernel relies on.

    Its module imports neither scikit-learn nor, at the top, SciPy: opening a model file must be quick.
    """

    @property
    def n_columns(self) -> int: ...

    @property
    def n_classes(self) -> int:
        """0 for a regression."""

    def predict(self, X: Array) -> Floats:
        """`(n_rows,)` numbers, or `(n_rows, n_classes)` probabilities."""


def best_step(models: tuple[Model, ...]) -> int:
    """Where the summed validation loss of the folds' models was least; 10 if none had validation rows.

    Each fold's own best step follows that fold's noise, and is seldom 0 even where there is nothing to learn.
    """
    curves = [list(curve) for model in models if len(curve := getattr(model, "validation_loss", []))]
    return int(summed_costs(curves).argmin()) if curves else 10
