"""The commands as whole processes."""

import json
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.datasets import load_breast_cancer

import whyfit
from benchmarks import race


def run(*arguments: object, **variables: str) -> tuple[float, str]:
    """The seconds that a command takes, and what it prints."""
    command, start = [Path(sys.executable).with_name("whyfit"), *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def start_up(pattern: str) -> None:
    """Seconds for a whole process."""
    race.header("command", "seconds")
    with TemporaryDirectory() as folder:
        model, rows, out = Path(folder, "demo.whyfit"), Path(folder, "rows.csv"), Path(folder, "scored.csv")
        load_breast_cancer(as_frame=True).data.head(100).to_csv(rows, index=False)
        first = run("demo", "--out", model, NUMBA_CACHE_DIR=str(Path(folder, "cache")))[0]
        run("demo", "--out", model)
        seconds = race.best_times(
            {
                "`whyfit --help`": partial(run, "--help"),
                "`whyfit predict`, 100 rows": partial(run, "predict", model, rows, "--out", out),
                "`whyfit demo`": partial(run, "demo", "--out", model),
            }
        )
    seconds["compilation: the first `whyfit demo` less a later one"] = first - seconds["`whyfit demo`"]
    for name, value in seconds.items():
        race.row(name, f"{value:.2f}")


def training(pattern: str) -> None:
    """`whyfit train` on three quarters of each real table, and its loss on the rest over that of the peers."""
    race.header("table", "seconds", "verdict", "test loss", "over default LightGBM", "over the better AutoGluon")
    ratios = []
    for entry in race.table_index():
        if not re.search(pattern, entry["name"]):
            continue
        frame, target = race.cleaned(entry), entry["target"]
        training_rows, test = (frame.take(rows) for rows in race.training_and_test(len(frame)))
        with TemporaryDirectory() as folder:
            table, out = Path(folder, "table.csv"), Path(folder, "model.whyfit")
            training_rows.to_csv(table, index=False)
            seconds, printed = run("train", table, "--target", target, "--out", out, "--json")
            model = whyfit.load(out)
        if entry["task"] == "regression":
            loss = race.held_out_loss(test[target], model.predict(test))
        else:
            loss = race.held_out_loss(test[target], model.predict_proba(test), model.classes_)
        peers = pd.read_csv(race.DATA / "tables" / "peers.csv").set_index(["table", "peer"])["loss"][entry["name"]]
        ratios.append((loss / peers["lightgbm-default"], loss / peers.filter(like="autogluon").min()))
        verdict = json.loads(printed)["verdict"]
        race.row(entry["name"], f"{seconds:.1f}", verdict, f"{loss:.5g}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
    race.row(
        "geometric mean", "", "", "", *(f"{race.geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
    )
