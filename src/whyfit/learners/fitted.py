"""What a job may expect of any fitted learner."""

from typing import Protocol

from whyfit.core.arrays import Array, Floats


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
