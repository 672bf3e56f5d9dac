"""The algorithms, and every scikit-learn estimator over them in one namespace."""

from typing import TYPE_CHECKING

from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.learners.boosting.estimators import BoostingClassifier, BoostingRegressor

__all__ = ["BoostingClassifier", "BoostingRegressor"]
__getattr__ = exports(__name__, dict.fromkeys(__all__, "whyfit.learners.boosting.estimators"))
