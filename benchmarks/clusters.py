"""Whether `cluster` finds planted clusters and no others, and how long it takes on real tables."""

import logging
import re
import time

import whyfit
from benchmarks import planted, race

_SEEDS = range(1_000, 1_020)


def run(pattern: str) -> None:
    logging.getLogger("whyfit").setLevel(logging.ERROR)
    race.header("planted mixtures", "right k, 6 deviations apart", "4.5 apart")
    for kind in (kind for kind in planted.KINDS if re.search(pattern, f"planted {kind}")):
        race.row(kind, *(f"{sum(_is_right(kind, seed, gap) for seed in _SEEDS)} of {len(_SEEDS)}" for gap in (6, 4.5)))
    print()
    race.header("one cloud", "reported as having no clusters")
    for kind in (kind for kind in planted.CLOUDS if re.search(pattern, f"cloud {kind}")):
        verdicts = [whyfit.cluster(planted.cloud(kind, seed)).diagnosis.verdict for seed in _SEEDS]
        race.row(kind, f"{verdicts.count('no_signal')} of {len(_SEEDS)}")
    print()
    race.header("table", "clusters", "verdict", "seconds")
    for entry in (entry for entry in race.table_index() if re.search(pattern, f"real {entry['name']}")):
        started = time.perf_counter()
        model = whyfit.cluster(entry["path"])
        race.row(entry["name"], model.k, model.diagnosis.verdict, f"{time.perf_counter() - started:.1f}")


def _is_right(kind: str, seed: int, gap: float) -> bool:
    table, labels = planted.mixture(kind, seed, gap)
    return whyfit.cluster(table).k == labels.max() + 1
