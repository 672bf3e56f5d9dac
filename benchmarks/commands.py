"""The commands as whole processes."""

import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.datasets import load_breast_cancer

from benchmarks import race

WHYFIT = Path(sys.executable).with_name("whyfit")


def run(*arguments: object, **variables: str) -> tuple[float, str]:
    """The seconds that a command takes, and what it prints."""
    command, start = [WHYFIT, *map(str, arguments)], time.perf_counter()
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


def deadline(pattern: str) -> None:
    """`whyfit train --budget 10` as a whole process on each real table: seconds, peak megabytes, and the model file."""
    race.header("table", "seconds", "peak MB", "file MB")
    for entry in race.table_index():
        if re.search(pattern, entry["name"]):
            with TemporaryDirectory() as folder:
                out, drop = (
                    Path(folder, "model.whyfit"),
                    [f"--drop={name}" for name in entry["drop"].split(";") if name],
                )
                command = [
                    WHYFIT,
                    "train",
                    entry["path"],
                    "--target",
                    entry["target"],
                    "--out",
                    out,
                    "--budget",
                    "10",
                    *drop,
                ]
                start, quiet = time.perf_counter(), subprocess.DEVNULL
                usage = os.wait4(subprocess.Popen(command, stdout=quiet, stderr=quiet).pid, 0)[2]
                seconds = time.perf_counter() - start
                race.row(entry["name"], f"{seconds:.1f}", usage.ru_maxrss // 1024, f"{out.stat().st_size / 1e6:.1f}")
