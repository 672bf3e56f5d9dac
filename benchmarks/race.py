"""What every race shares: timing, the real tables, and the printed table."""

import csv
import ctypes
import math
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

THREADS = 2
DATA = Path(os.environ.get("WHYFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def best_times(runners: dict[str, Callable[[], Any]], repeats: int = 3) -> dict[str, float]:
    """Each runner's best time after a warm-up. They take turns, so a slow spell hits all of them.

    A very quick runner is repeated within its turn; a peer that is over four times as slow as two others runs once.
    """
    best = dict.fromkeys(runners, math.inf)
    for repeat in range(repeats + 1):
        for name, run in runners.items():
            if (
                repeat
                and name != next(iter(best))
                and len(best) > 2
                and best[name] > max(4 * sorted(best.values())[1], 1.0)
            ):
                continue
            time.sleep(0.05)  # OpenMP threads spin for a while after their work
            turn = start = time.perf_counter()
            while start < turn + 0.02:
                run()
                best[name] = min(best[name], time.perf_counter() - start)
                start = time.perf_counter()
    return best


def peak() -> float:
    """This process's peak resident megabytes (Linux)."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def forget_peak() -> float:
    """Start measuring the peak from here, and return the megabytes now in use."""
    ctypes.CDLL(None).malloc_trim(0)  # or new arrays would hide in memory that has been freed
    Path("/proc/self/clear_refs").write_text("5")
    return peak()


def table_index() -> Iterator[dict[str, str]]:
    """The rows of `tables/index.csv`, or none where the data is absent."""
    index = DATA / "tables" / "index.csv"
    if index.exists():
        for entry in csv.DictReader(index.read_text().splitlines()):
            yield {**entry, "path": str(index.with_name(entry["file"]))}


def cleaned(entry: dict[str, str]) -> pd.DataFrame:
    """A real table without its leaking columns, unlabelled rows and repeated rows."""
    frame = pd.read_csv(entry["path"], na_values=["?", " "]).drop(columns=[*filter(None, entry["drop"].split(";"))])
    return frame.dropna(subset=entry["target"]).drop_duplicates().reset_index(drop=True)


def training_and_test(n_rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The test rows are the first quarter of a permutation."""
    order = np.random.RandomState(seed).permutation(n_rows)
    return order[n_rows // 4 :], order[: n_rows // 4]


def held_out_loss(y: Any, predicted: np.ndarray, classes: Any = None) -> float:
    """RMSE, or log loss with probabilities floored at 1e-6."""
    if classes is None:
        return float(np.sqrt(np.mean((np.asarray(y) - predicted) ** 2)))
    of_truth = (predicted * (np.asarray(y)[:, None] == np.asarray(classes))).sum(axis=1)
    return float(-np.log(np.maximum(of_truth, 1e-6)).mean())


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
