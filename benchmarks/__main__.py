"""Run the races and print their tables as Markdown: `python -m benchmarks [RACE ...] [--only PATTERN]`."""

import argparse
from functools import partial
from importlib import import_module

from benchmarks import boosting, commands, diagnosis, learners, monitoring, portfolio, reading, serving, shap_values

FAMILIES = ["linear", "mlp", "forests", "svm", "neighbors", "bayes"]  # modules with a list of `CONTESTS`


def contest(family: str, pattern: str) -> None:
    learners.run(import_module(f"benchmarks.{family}").CONTESTS, pattern)


RACES = {
    "boosting": boosting.fitting,
    "memory": boosting.memory,
    "reading": reading.reading,
    "start": commands.start_up,
    "train": partial(portfolio.against_autogluon, None),
    "train-10": partial(portfolio.against_autogluon, 10),
    "train-60": partial(portfolio.against_autogluon, 60),
    "deadline": commands.deadline,
    "honesty": portfolio.honesty,
    "one-row": portfolio.one_row,
    "text": portfolio.text,
    "faults": diagnosis.faults,
    "real-leaks": diagnosis.real_leaks,
    "forecast": diagnosis.forecast,
    "advice": diagnosis.advice,
    "labels": diagnosis.labels,
    "shap": shap_values.run,
    "monitor": monitoring.run,
    "serve": serving.run,
    **{name: partial(contest, name) for name in FAMILIES},
    "learners-memory": partial(learners.memory, [f"benchmarks.{name}" for name in FAMILIES]),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("races", nargs="*", metavar="RACE", help=f"any of {', '.join(RACES)}; all by default")
parser.add_argument("--only", default="", metavar="PATTERN", help="run the cases whose name matches")
arguments = parser.parse_args()
for name in arguments.races or RACES:
    print(f"\n## {name}\n")
    RACES[name](arguments.only)
