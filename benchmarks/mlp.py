"""Multilayer perceptrons against scikit-learn's."""

from benchmarks.learners import Contest

_TWO_LAYERS = {"hidden_layer_sizes": (128, 64), "max_iter": 15}
_WIDE = {"hidden_layer_sizes": (512, 512), "max_iter": 3}

CONTESTS = [
    Contest("neural_network.MLPClassifier", _TWO_LAYERS, [(30_000, 30, 2), (30_000, 30, 5)], 20_000, label="(128, 64)"),
    Contest("neural_network.MLPRegressor", _TWO_LAYERS, [(30_000, 30, 0)], 20_000, label="(128, 64)"),
    Contest("neural_network.MLPClassifier", _WIDE, [(10_000, 500, 2)], label="(512, 512)"),
    Contest("neural_network.MLPClassifier", {**_TWO_LAYERS, "activation": "tanh"}, [(20_000, 30, 2)], label="tanh"),
    Contest("neural_network.MLPClassifier", {"solver": "lbfgs", "max_iter": 40}, [(20_000, 30, 2)], label="L-BFGS"),
    Contest("neural_network.MLPClassifier", {}, [(500, 20, 2)]),
    Contest("neural_network.MLPRegressor", {}, [(500, 20, 0)]),
]
