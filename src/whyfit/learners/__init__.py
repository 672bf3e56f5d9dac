"""The algorithms, and every scikit-learn estimator over them in one namespace."""

from typing import TYPE_CHECKING

from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.learners.bayes.discriminant_estimator import LinearDiscriminantAnalysis
    from whyfit.learners.bayes.estimators import BernoulliNB, GaussianNB, MultinomialNB
    from whyfit.learners.boosting.estimators import BoostingClassifier, BoostingRegressor
    from whyfit.learners.dbscan.estimator import DBSCAN
    from whyfit.learners.forests.adaboost_estimator import AdaBoostClassifier
    from whyfit.learners.forests.forest_estimators import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from whyfit.learners.forests.text import export_text
    from whyfit.learners.forests.tree_estimators import DecisionTreeClassifier, DecisionTreeRegressor
    from whyfit.learners.isolation.estimator import IsolationForest
    from whyfit.learners.kmeans.estimators import KMeans, MiniBatchKMeans
    from whyfit.learners.linear.classifiers import LinearSVC, LogisticRegression
    from whyfit.learners.linear.regressors import (
        ElasticNet,
        HuberRegressor,
        Lasso,
        LinearRegression,
        PenalizedRegression,
        Ridge,
    )
    from whyfit.learners.markov.estimator import HiddenMarkovModel
    from whyfit.learners.mixture.estimators import GaussianAnomaly, GaussianMixture
    from whyfit.learners.neighbors.estimators import KNeighborsClassifier, KNeighborsRegressor
    from whyfit.learners.network.estimators import MLPClassifier, MLPRegressor
    from whyfit.learners.pca.estimator import PCA
    from whyfit.learners.svm.estimators import SVC, SVR

__all__ = [
    "DBSCAN",
    "PCA",
    "SVC",
    "SVR",
    "AdaBoostClassifier",
    "BernoulliNB",
    "BoostingClassifier",
    "BoostingRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ElasticNet",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GaussianAnomaly",
    "GaussianMixture",
    "GaussianNB",
    "HiddenMarkovModel",
    "HuberRegressor",
    "IsolationForest",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "Lasso",
    "LinearDiscriminantAnalysis",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "MiniBatchKMeans",
    "MultinomialNB",
    "PenalizedRegression",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Ridge",
    "export_text",
]

_HOMES = {
    "bayes.estimators": ("BernoulliNB", "GaussianNB", "MultinomialNB"),
    "bayes.discriminant_estimator": ("LinearDiscriminantAnalysis",),
    "boosting.estimators": ("BoostingClassifier", "BoostingRegressor"),
    "dbscan.estimator": ("DBSCAN",),
    "forests.adaboost_estimator": ("AdaBoostClassifier",),
    "forests.forest_estimators": (
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
    ),
    "forests.text": ("export_text",),
    "forests.tree_estimators": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "isolation.estimator": ("IsolationForest",),
    "kmeans.estimators": ("KMeans", "MiniBatchKMeans"),
    "linear.classifiers": ("LinearSVC", "LogisticRegression"),
    "linear.regressors": ("ElasticNet", "HuberRegressor", "Lasso", "LinearRegression", "PenalizedRegression", "Ridge"),
    "markov.estimator": ("HiddenMarkovModel",),
    "mixture.estimators": ("GaussianAnomaly", "GaussianMixture"),
    "neighbors.estimators": ("KNeighborsClassifier", "KNeighborsRegressor"),
    "network.estimators": ("MLPClassifier", "MLPRegressor"),
    "pca.estimator": ("PCA",),
    "svm.estimators": ("SVC", "SVR"),
}
__getattr__ = exports(__name__, {name: f"{__name__}.{home}" for home, names in _HOMES.items() for name in names})
