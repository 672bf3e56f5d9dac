"""Each class's chance before a row is seen."""

from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError

NEVER = -1e300  # the logarithm of no chance, still safe to add to


def checked_priors(given: Any, totals: Floats, name: str) -> Floats:
    """The user's parameter `name`, or else the classes' shares of `totals`."""
    if given is None:
        return np.asarray(totals / totals.sum())
    priors = np.array(given, np.float64)
    if priors.shape != totals.shape or not (priors.min() >= 0 and np.isclose(priors.sum(), 1, atol=0.011)):
        raise InputError(f"{name} needs a chance for each of the {len(totals)} classes, with a sum of 1.")
    return np.asarray(priors / priors.sum())


def log_of(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.maximum(np.log(chances), NEVER))
