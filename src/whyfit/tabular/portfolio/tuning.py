"""Time beyond the portfolio goes to Optuna, which varies the settings of the families that have a vote."""

import warnings
from dataclasses import replace
from typing import Any, get_args

from whyfit.features.dense import Scaling
from whyfit.tabular.options import Search
from whyfit.tabular.portfolio.contest import Contest
from whyfit.tabular.portfolio.learners import Boosting, Line, Network, Trees, Words
from whyfit.tabular.portfolio.offers import Offer, Situation

_SHORTEST = 0.5  # seconds; importing Optuna takes some of them
_SPACES: dict[str, dict[str, list[Any]]] = {
    "boosting": {
        "leaves": [4, 8, 16, 32, 64, 128, 255],
        "min_rows": [2, 5, 12, 30, 80],
        "l2": [0.01, 1.0, 5.0, 25.0],
        "columns": [0.15, 0.3, 0.5, 0.8],
        "rows": [0.5, 0.8, 1.0],
        "kind": ["plain", "random", "symmetric"],
        "view": ["codes", "statistics", "new columns"],
    },
    "network": {
        "hidden": ["128", "256 128", "256 256 256", "512 256"],
        "activation": ["relu", "mish", "selu"],
        "dropout": [0.0, 0.05, 0.15, 0.35],
        "decay": [0.02, 0.1, 0.5],
        "rate": [1e-3, 3e-3, 8e-3],
        "length": [0.5, 1.0, 2.0],
        "view": ["squashed", "pieces"],
        "scaling": ["z-score", "robust"],
    },
    "forest": {
        "random": [True, False],
        "min_rows": [1, 2, 4, 10],
        "columns": [0.1, 0.3, 0.6, 1.0],
        "terms": [True, False],
    },
    "linear": {
        "penalty": [0.1, 1.0, 4.0, 15.0, 60.0, 250.0],
        "l1_ratio": [0.0, 0.2],
        "view": ["scaled", "squashed", "pieces"],
        "scaling": list(get_args(Scaling)),
        "imputation": ["median", "mice"],
    },
    "text": {"C": [0.05, 0.12, 0.25, 0.6, 1.2, 3.0, 10.0], "view": ["words", "runs"]},
}


def tune(contest: Contest, search: Search) -> None:
    """Each family has a study of its own, and gets time in proportion to its vote."""
    if contest.free < _SHORTEST:
        return
    import optuna

    verbosity, seed, situation = optuna.logging.get_verbosity(), contest.job.bench.truth.seed % 2**32, contest.situation
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    studies: dict[str, Any] = {}
    spent, n_misses = dict.fromkeys(_SPACES, 0.1), 0
    try:
        while n_misses < 12:
            votes = {name: sum(e.weight for e in contest.entries if e.offer.learner.family == name) for name in _SPACES}
            family = max(votes, key=lambda name: votes[name] / spent[name])
            if family not in studies:
                studies[family] = optuna.create_study(sampler=_sampler(optuna.samplers, search, family, seed))
            with warnings.catch_warnings(action="ignore"):
                trial, before = studies[family].ask(), contest.job.clock.left
                chosen = {name: _suggest(trial, name, values) for name, values in _SPACES[family].items()}
            offer = _offer(
                situation, family, chosen, min(contest.effort(0.6), contest.job.clock.seconds / 8 / contest.turns)
            )
            is_new = offer.name not in contest.standings and contest.seconds_for(offer) <= contest.free
            entry = contest.run(offer) if is_new else None
            n_misses = 0 if entry else n_misses + 1
            spent[family] += before - contest.job.clock.left if entry else spent[family] / 2
            if search != "grid":  # its sampler would try to stop the study at the end of the grid
                studies[family].tell(trial, entry and entry.trial.loss, None if entry else optuna.trial.TrialState.FAIL)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _sampler(samplers: Any, search: Search, family: str, seed: int) -> Any:
    if search == "grid":
        return samplers.GridSampler({name: _keys(values) for name, values in _SPACES[family].items()}, seed)
    if search == "evolution":
        return samplers.NSGAIISampler(population_size=6, seed=seed)
    return samplers.TPESampler(n_startup_trials=5, seed=seed) if search == "bayes" else samplers.RandomSampler(seed)


def _keys(values: list[Any]) -> list[Any]:
    """Numbers are searched by their places, so that neighbours count as near."""
    return values if isinstance(values[0], str | bool) else list(range(len(values)))


def _suggest(trial: Any, name: str, values: list[Any]) -> Any:
    if _keys(values) is values:
        return trial.suggest_categorical(name, values)
    return values[trial.suggest_int(name, 0, len(values) - 1)]


def _offer(situation: Situation, family: str, chosen: dict[str, Any], effort: float) -> Offer:
    name = f"{family} ({', '.join(f'{key} {value}' for key, value in chosen.items())})"
    rich, smooth, power = situation.rich, situation.smooth, situation.power
    if family == "boosting":
        is_symmetric = chosen["kind"] == "symmetric"
        plan = {
            "codes": replace(rich, statistics=False, crosses=(), terms=()),
            "statistics": replace(rich, terms=()),
        }.get(chosen["view"], rich)
        plan = plan if chosen["kind"] == "plain" else replace(plan, style="ordered", statistics=True)
        leaves = min(chosen["leaves"], 128 if is_symmetric else 255)
        booster = Boosting(
            leaves,
            chosen["min_rows"],
            chosen["l2"],
            chosen["columns"],
            chosen["rows"],
            chosen["kind"] == "random",
            is_symmetric,
        )
        return Offer(name, situation.boosting(booster, plan, effort, slowest=0.015), plan, 0, power)
    if family == "network":
        plan, hidden = (
            replace(smooth, style=chosen["view"], scaling=chosen["scaling"]),
            tuple(map(int, chosen["hidden"].split())),
        )
        best = max(situation.epochs, key=lambda tried: situation.weights.get(tried, 0))
        network = Network(hidden, chosen["activation"], chosen["dropout"], chosen["decay"], chosen["rate"])
        n_epochs = min(round(chosen["length"] * (1.2 * situation.epochs[best][0] + 2)), 400)
        return Offer(name, situation.network(network, plan, effort, n_epochs), plan, 0, power)
    if family == "forest":
        plan = replace(rich, style="ordered", terms=rich.terms * chosen["terms"])
        return Offer(name, Trees(chosen["random"], chosen["min_rows"], chosen["columns"], 200), plan, 0, power)
    if family == "linear":
        plan = replace(smooth, style=chosen["view"], scaling=chosen["scaling"], imputation=chosen["imputation"])
        return Offer(name, Line(chosen["penalty"], chosen["l1_ratio"]), plan, 0, power)
    return Offer(
        name, Words(chosen["C"]), replace(rich, style="squashed", crosses=(), terms=(), text=chosen["view"]), 0
    )
