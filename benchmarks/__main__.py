"""Run the races and print their tables as Markdown: `python -m benchmarks [RACE ...] [--only PATTERN]`."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib import import_module

FAMILIES = ["linear", "mlp", "forests", "svm", "neighbors", "bayes"]  # modules with a list of `CONTESTS`
UNLABELLED = ["kmeans", "pca", "mixture", "hmm", "dbscan", "isolation", "baskets", "clusters", "anomalies"]
TEXT = ["vectorisers", "tagging", "topics", "vectors", "ngrams"]


def call(module: str, function: str, *arguments: object) -> None:
    """A module is imported only for its own races, so that its peers add nothing to the others' memory."""
    getattr(import_module(f"benchmarks.{module}"), function)(*arguments)


def contest(family: str, pattern: str) -> None:
    call("learners", "run", import_module(f"benchmarks.{family}").CONTESTS, pattern)


RACES: dict[str, Callable[[str], None]] = {
    "boosting": partial(call, "boosting", "fitting"),
    "memory": partial(call, "boosting", "memory"),
    "reading": partial(call, "reading", "reading"),
    "start": partial(call, "commands", "start_up"),
    "train": partial(call, "portfolio", "against_autogluon", None),
    "train-10": partial(call, "portfolio", "against_autogluon", 10),
    "train-60": partial(call, "portfolio", "against_autogluon", 60),
    "deadline": partial(call, "commands", "deadline"),
    **{name: partial(call, "portfolio", name.replace("-", "_")) for name in ("honesty", "one-row", "text")},
    **{name: partial(call, "diagnosis", name.replace("-", "_")) for name in ("faults", "real-leaks", "forecast")},
    **{name: partial(call, "diagnosis", name) for name in ("advice", "labels")},
    "shap": partial(call, "shap_values", "run"),
    "serve": partial(call, "serving", "run"),
    **{name: partial(call, name, "run") for name in (*UNLABELLED, "factors", "recommend", *TEXT)},
    "monitor": partial(call, "monitoring", "run"),
    **{name: partial(contest, name) for name in FAMILIES},
    "learners-memory": partial(call, "learners", "memory", [f"benchmarks.{name}" for name in FAMILIES]),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("races", nargs="*", metavar="RACE", help=f"any of {', '.join(RACES)}; all by default")
parser.add_argument("--only", default="", metavar="PATTERN", help="run the cases whose name matches")
arguments = parser.parse_args()
for name in arguments.races or RACES:
    print(f"\n## {name}\n")
    RACES[name](arguments.only)
