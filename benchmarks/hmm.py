"""Hidden Markov models against the faster of hmmlearn's two implementations: five rounds from one given start."""

import logging
import re
from functools import partial
from typing import Any

import numpy as np
from hmmlearn import hmm

from benchmarks import race
from whyfit.learners.markov.estimator import HiddenMarkovModel

_SHAPES = [  # emissions, states, sequences, steps in each
    ("categorical", 2, 1, 100_000),
    ("categorical", 7, 1, 50_000),
    ("categorical", 8, 1_000, 20),
    ("categorical", 50, 1, 2_000),
    ("diag", 3, 1, 500),
    ("diag", 4, 1, 50_000),
    ("diag", 5, 1_000, 20),
    ("diag", 40, 1, 2_000),
    ("full", 6, 10, 3_000),
    ("onward", 6, 100, 200),  # diagonal, and no state is returned to
    ("categorical", 130, 3, 100),
]
_ROUNDS, _N_CATEGORIES, _N_COLUMNS = 5, 30, 4


def _planted(kind: str, n_states: int) -> HiddenMarkovModel:
    rng = np.random.default_rng(0)
    start, moves = (
        np.full(n_states, 1 / n_states),
        0.8 * np.eye(n_states) + 0.2 * rng.dirichlet([1] * n_states, n_states),
    )
    if kind == "onward":
        start, moves = np.eye(n_states)[0], 30 * np.eye(n_states) + np.eye(n_states, k=1)
        moves /= moves.sum(axis=1, keepdims=True)
    if kind == "categorical":
        return HiddenMarkovModel.of(start, moves, emissionprob=rng.dirichlet([0.5] * _N_CATEGORIES, n_states))
    means, variances = 2 * rng.normal(size=(n_states, _N_COLUMNS)), rng.uniform(0.5, 2, (n_states, _N_COLUMNS))
    covars = variances[:, None] * np.eye(_N_COLUMNS) + 0.3 if kind == "full" else variances
    return HiddenMarkovModel.of(start, moves, means=means, covars=covars)


def _fit_peer(peer: Any, start: Any, X: np.ndarray, lengths: Any) -> None:
    peer.startprob_, peer.transmat_ = start.start, start.transitions
    if normals := start.emissions.normals:
        peer.means_, peer.covars_ = normals.means, normals.covariances
    else:
        peer.emissionprob_ = start.emissions.tables[0]
    peer.fit(X, lengths)


def run(pattern: str) -> None:
    """Milliseconds to fit; hmmlearn's time over ours; and a step's mean log likelihood, ours and then hmmlearn's."""
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    race.header("data", "whyfit", "scaling", "log", "fit ratio", "score", "decode", "posteriors", "log likelihood")
    for kind, n_states, n_sequences, n_steps in _SHAPES:
        if not re.search(pattern, title := f"{kind}, {n_states} states, {n_sequences:,} x {n_steps:,} steps"):
            continue
        ours, lengths = _planted(kind, n_states).set_params(n_iter=_ROUNDS, tol=0), [n_steps] * n_sequences
        X = np.vstack([ours.set_params(random_state=seed).sample(n_steps)[0] for seed in range(n_sequences)])
        peer = (
            hmm.CategoricalHMM
            if kind == "categorical"
            else partial(hmm.GaussianHMM, covariance_type=ours.covariance_type)
        )
        options = {"n_iter": _ROUNDS, "tol": -np.inf, "init_params": ""}
        peers = {name: peer(n_states, implementation=name, **options) for name in ("scaling", "log")}
        fits = {name: partial(_fit_peer, model, ours.init, X, lengths) for name, model in peers.items()}
        times, models = [race.best_times({"ours": partial(ours.fit, X, lengths), **fits})], {"ours": ours, **peers}
        for method in ("score", "decode", "predict_proba"):
            times.append(
                race.best_times({name: partial(getattr(each, method), X, lengths) for name, each in models.items()})
            )
        ratios = [min(each["scaling"], each["log"]) / each["ours"] for each in times]
        race.row(
            title,
            *(f"{1000 * seconds:,.1f}" for seconds in times[0].values()),
            f"**{ratios[0]:.1f}**",
            *(f"{ratio:.1f}" for ratio in ratios[1:]),
            " / ".join(f"{model.score(X, lengths) / len(X):.4f}" for model in (ours, peers["scaling"])),
        )
