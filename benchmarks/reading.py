"""`read_table`, which also types the columns, against `pandas.read_csv`."""

import gzip
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl

import whyfit
from benchmarks import race


def mixed(n_rows: int) -> pl.DataFrame:
    """An id, a date, two categories, three whole numbers and five decimals, one with blanks."""
    random = np.random.default_rng(0)
    columns = {
        "id": "C" + pl.int_range(n_rows, eager=True).cast(pl.String),
        "day": pl.Series(random.integers(18_000, 20_000, n_rows)).cast(pl.Date),
        "plan": pl.Series(["basic", "pro", "team plus"]).gather(random.integers(3, size=n_rows)),
        "city": "city " + pl.Series(random.integers(900, size=n_rows)).cast(pl.String),
    }
    columns |= {f"n{i}": random.integers(10 ** (i + 1), size=n_rows) for i in range(3)}
    columns |= {f"x{i}": random.normal(0, 100, n_rows).round(i + 1) for i in range(5)}
    return pl.DataFrame(columns).with_columns(pl.when(pl.col("n0") > 0).then("x0"))


def numeric(n_rows: int) -> pl.DataFrame:
    return pl.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 12)).round(5))


def real(name: str, times: int) -> bytes | None:
    """A real table with its rows repeated."""
    for entry in race.table_index():
        if entry["name"] == name:
            header, rows = gzip.decompress(Path(entry["path"]).read_bytes()).split(b"\n", 1)
            return header + b"\n" + rows * times
    return None


FILES = {
    "mixed, 1M x 12": lambda: mixed(1_000_000).write_csv().encode(),
    "mixed, 10M x 12": lambda: mixed(10_000_000).write_csv().encode(),
    "numbers, 1M x 12": lambda: numeric(1_000_000).write_csv().encode(),
    "flights three times, 1M x 19": partial(real, "flights", 3),
    "adult 21 times, 1M x 15": partial(real, "adult", 21),
    "telco_churn, 7k x 21": partial(real, "telco_churn", 1),
}


def reading(pattern: str) -> None:
    """Seconds to read a clean CSV file, and the megabytes that whyfit adds to the process at its peak."""
    race.header("file", "MB", "whyfit", "pandas", "ratio", "whyfit's peak")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, make in FILES.items():
            if re.search(pattern, name) and (size := path.write_bytes(make() or b"")):
                peak = subprocess.check_output([sys.executable, "-m", "benchmarks.reading", path], text=True)
                ours, theirs = race.best_times(
                    {"whyfit": partial(whyfit.read_table, path), "pandas": partial(pd.read_csv, path)}
                ).values()
                race.row(name, size // 10**6, f"{ours:.2f}", f"{theirs:.2f}", f"**{theirs / ours:.1f}**", peak.strip())


if __name__ == "__main__":
    read_table, before = whyfit.read_table, race.forget_peak()
    read_table(sys.argv[1])
    print(f"{race.peak() - before:.0f}")
