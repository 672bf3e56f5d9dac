"""Classifiers that can learn from one piece of the data after another."""

from typing import Any

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.errors import InputError, listing
from whyfit.learners.estimator import Classifier


class IncrementalClassifier(Classifier):
    """The first call of `partial_fit` names every class, and each piece may hold any of them."""

    def _check_classes(self, classes: Any, is_first: bool) -> None:
        if is_first and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit: every label that will come.")
        if not is_first and classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes is not the same as when the fit was begun: {listing(self.classes_.tolist())}.")

    def _known_class_numbers(self, y: Array) -> Floats:
        """Each label's position in `classes_`, which stays as it is."""
        try:
            positions = np.minimum(np.searchsorted(self.classes_, y), len(self.classes_) - 1)
            unknown = y[self.classes_[positions] != y]
        except TypeError:  # the labels cannot even be compared
            unknown = y
        if len(unknown):
            raise InputError(
                f"y has labels that are not among the classes with which the fit was begun: "
                f"{listing(list(dict.fromkeys(unknown.tolist())))}. Name them all in the first call to partial_fit."
            )
        return positions.astype(np.float64)
