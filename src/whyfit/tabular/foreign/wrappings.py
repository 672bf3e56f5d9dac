"""The remedies that put something around an estimator. Each `how` is the expression that builds what was tried."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from whyfit.diagnosis.remedies import Kind, Remedy
from whyfit.tabular.foreign.clones import Clone
from whyfit.tabular.warps import straightening_power

_MOST_MULTIPLIED, _MOST_CELLS = 60, 10_000_000  # columns; and rows times their products
_MOST_SCALED = 1_000
_WARPS = {"log": (np.log1p, np.expm1), "root": (np.sqrt, np.square)}


def wrappings(recipe: Clone, fitted: Any) -> Iterator[Remedy]:
    estimator, job = recipe.estimator, recipe.job
    is_chain = isinstance(estimator, Pipeline) and len(estimator) > 1
    last = fitted[-1] if is_chain else fitted
    width, is_trees = getattr(last, "n_features_in_", np.inf), "max_depth" in last.get_params()

    def remedy(kind: Kind, action: str, how: str, changed: Any) -> Remedy:
        return Remedy(kind, action, how, replace(recipe, estimator=changed))

    def before_last(how: str, *steps: Any) -> tuple[str, Any]:
        if is_chain:
            return f"make_pipeline(estimator[:-1], {how}, estimator[-1])", make_pipeline(
                estimator[:-1], *steps, estimator[-1]
            )
        return f"make_pipeline({how}, estimator)", make_pipeline(*steps, estimator)

    if not (recipe.feed.is_prepared or is_trees) and width <= _MOST_SCALED:
        yield remedy("scaling", "Standardise the columns", *before_last("StandardScaler()", StandardScaler()))
    if width <= _MOST_MULTIPLIED and len(job.development) * width**2 / 2 <= _MOST_CELLS:
        steps = StandardScaler(), PolynomialFeatures(2)
        yield remedy(
            "products", "Add squares and products", *before_last("StandardScaler(), PolynomialFeatures(2)", *steps)
        )
    if job.bench.truth.classes:
        how = "CalibratedClassifierCV(estimator, cv=3)"
        yield remedy("calibration", "Calibrate the chances", how, CalibratedClassifierCV(estimator, cv=3))
    elif (power := straightening_power(job.bench.truth.y[job.development])) != "plain":
        there, back = _WARPS[power]
        how = f"TransformedTargetRegressor(estimator, func=np.{there.__name__}, inverse_func=np.{back.__name__})"
        warped = TransformedTargetRegressor(estimator, func=there, inverse_func=back)
        yield remedy("transformed target", f"Predict the target's {power}", how, warped)
    elif not is_trees:
        how = "TransformedTargetRegressor(estimator, transformer=StandardScaler())"
        scaled = TransformedTargetRegressor(estimator, transformer=StandardScaler())
        yield remedy("transformed target", "Standardise the target", how, scaled)
