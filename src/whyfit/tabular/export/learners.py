"""Each learner's prediction: `(n_rows, 1)` numbers, or `(n_rows, n_classes)` probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.losses import Link
from whyfit.learners.bayes.gaussian import Gaussians
from whyfit.learners.bayes.priors import NEVER
from whyfit.learners.boosting.booster import Booster
from whyfit.learners.forests.adaboost import Committee
from whyfit.learners.forests.model import Forest
from whyfit.learners.linear.model import Linear
from whyfit.learners.network.activations import LEAKS, SELU_FLOOR, SELU_SCALE, Activation
from whyfit.learners.network.perceptron import Perceptron
from whyfit.tabular.export.graph import Value
from whyfit.tabular.export.trees import booster_sums, forest_mean

_LINKS: dict[Link, Callable[[Value], Value]] = {
    "identity": lambda raw: raw,
    "log": lambda raw: raw.then("Exp"),
    "logit": lambda raw: (raw * np.array([0.0, 1.0])).then("Softmax"),
    "softmax": lambda raw: raw.then("Softmax"),
}
_ACTIVATIONS: dict[Activation, Callable[[Value], Value]] = {  # ONNX Runtime has its own last three only in float32
    "identity": lambda z: z,
    "relu": lambda z: z.then("Relu"),
    "logistic": lambda z: z.then("Sigmoid"),
    "tanh": lambda z: z.then("Tanh"),
    "leaky_relu": lambda z: z.at_least(z * LEAKS[-1]),
    "selu": lambda z: z.at_least(0.0) * SELU_SCALE + (z.at_most(0.0).then("Exp") - 1.0) * SELU_FLOOR,
    "mish": lambda z: z * _softplus(z).then("Tanh"),
}


def _softplus(z: Value) -> Value:
    return z.at_least(0.0) + (z.then("Abs").then("Neg").then("Exp") + 1.0).then("Log")


def _booster(booster: Booster, X: Value) -> Value:
    return _LINKS[booster.link](booster_sums(booster, X))


def _committee(committee: Committee, X: Value) -> Value:
    n_classes = float(committee.n_classes)
    return ((forest_mean(committee.forest, X) * n_classes - 1.0) / (n_classes - 1) ** 2).then("Softmax")


def _linear(linear: Linear, X: Value) -> Value:
    raw = X.then("Gemm", linear.coef.T, linear.intercept)
    return _LINKS[linear.link](raw - _softplus(raw) if linear.is_one_vs_rest else raw)


def _perceptron(perceptron: Perceptron, X: Value) -> Value:
    weights, _, biases = perceptron.architecture.split(perceptron.parameters)
    for layer in zip(weights[:-1], biases[:-1], strict=True):
        X = _ACTIVATIONS[perceptron.architecture.activation](X.then("Gemm", *layer))
    return _LINKS[perceptron.link](X.then("Gemm", weights[-1], biases[-1]))


def _gaussians(gaussians: Gaussians, X: Value) -> Value:
    gaps = X.then("Unsqueeze", [1]) - gaussians.means  # (n_rows, n_classes, n_columns)
    distances = (gaps * gaps * (0.5 / gaussians.variances)).then("ReduceSum", [2], keepdims=0)
    peaks: Floats = gaussians.log_priors - np.log(2 * np.pi * gaussians.variances).sum(axis=1) / 2
    return (distances.at_most(-NEVER).then("Neg") + peaks).then("Softmax")


PREDICTIONS: dict[type, Callable[[Any, Value], Value]] = {
    Booster: _booster,
    Committee: _committee,
    Forest: forest_mean,
    Gaussians: _gaussians,
    Linear: _linear,
    Perceptron: _perceptron,
}
