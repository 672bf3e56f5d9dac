"""`train` under a budget against AutoGluon's stored losses, and on text against TF-IDF with a tuned LinearSVC."""

import logging
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import whyfit
from benchmarks import race

TEXTS = ("sms_spam", "sentence_polarity", "banking77")


def split(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    training, test = race.training_and_test(len(frame))
    return frame.take(training), frame.take(test)


def against_autogluon(budget: float | None, pattern: str) -> None:
    """Seconds, this whole process's peak megabytes, and the test loss over that of the better AutoGluon run."""
    logging.getLogger("whyfit").setLevel(logging.ERROR)
    race.header("table", "seconds", "peak MB", "candidates", "test loss", "over AutoGluon")
    peers, ratios = pd.read_csv(race.DATA / "tables" / "peers.csv").set_index(["table", "peer"])["loss"], []
    for entry in race.table_index():
        if re.search(pattern, entry["name"]):
            (training, test), target = split(race.cleaned(entry)), entry["target"]
            race.forget_peak()
            started = time.perf_counter()
            model = whyfit.train(training, target, budget=budget)
            seconds, peak = time.perf_counter() - started, race.peak()
            if entry["task"] == "regression":
                loss = race.held_out_loss(test[target], model.predict(test))
            else:
                loss = race.held_out_loss(test[target], model.predict_proba(test), model.classes_)
            ratios.append(loss / peers[entry["name"]].filter(like="autogluon").min())
            race.row(
                entry["name"],
                f"{seconds:.1f}",
                f"{peak:.0f}",
                len(model.leaderboard),
                f"{loss:.5g}",
                f"{ratios[-1]:.3f}",
            )
    race.row("geometric mean", "", "", "", "", f"**{race.geometric_mean(ratios):.3f}**")


def text(pattern: str) -> None:
    """Test accuracy. The peer's n-grams and C are chosen by cross-validation."""
    race.header("table", "seconds", "whyfit", "LinearSVC", "its seconds")
    grid = {"tfidfvectorizer__ngram_range": [(1, 1), (1, 2)], "linearsvc__C": [0.1, 0.3, 1, 3, 10]}
    for name in TEXTS:
        if re.search(pattern, name) and (path := race.DATA / "text" / f"{name}.csv.gz").exists():
            training, test = split(pd.read_csv(path).drop_duplicates())
            times = [time.perf_counter()]
            ours = np.mean(whyfit.train(training, "label").predict(test) == test["label"])
            times.append(time.perf_counter())
            peer = GridSearchCV(make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC()), grid, cv=3)
            theirs = peer.fit(training["text"], training["label"]).score(test["text"], test["label"])
            race.row(
                name,
                f"{times[1] - times[0]:.1f}",
                f"{ours:.4f}",
                f"{theirs:.4f}",
                f"{time.perf_counter() - times[1]:.1f}",
            )


def one_row(pattern: str) -> None:
    """Milliseconds for `model.predict([{...}])`, in the median over 300 rows, and the model file's megabytes."""
    race.header("table", "budget", "models", "ms", "file MB")
    for entry in race.table_index():
        for budget in (None, 10) if re.search(pattern or "telco_churn", entry["name"]) else ():
            frame, times = pd.read_csv(entry["path"]), []
            model = whyfit.train(frame, entry["target"], budget=budget)
            for row in frame.head(300).to_dict("records"):
                started = time.perf_counter()
                model.predict([row])
                times.append(time.perf_counter() - started)
            with TemporaryDirectory() as folder:
                model.save(path := Path(folder, "model"))
                size = path.stat().st_size / 1e6
            race.row(
                entry["name"], budget, len(model.predictor.voters), f"{1000 * np.median(times):.2f}", f"{size:.1f}"
            )


def honesty(pattern: str) -> None:
    """Train on 1,000 rows, four times for each table of 2,500 or more, and check the claims on 10,000 others."""
    logging.getLogger("whyfit").setLevel(logging.ERROR)
    holds, covers = [], []
    for entry in race.table_index():
        frame, target = race.cleaned(entry), entry["target"]
        for seed in range(4 * bool(len(frame) >= 2_500 and re.search(pattern, entry["name"]))):
            rows = frame.sample(min(len(frame), 11_000), random_state=seed)
            model, fresh = whyfit.train(rows[:1000], target, seed=seed), rows[1000:]
            if entry["task"] == "regression":
                bands = model.predict_table(fresh).to_pandas()
                loss = race.held_out_loss(fresh[target], bands["prediction"].to_numpy())
                covers.append(fresh[target].between(bands["low"].to_numpy(), bands["high"].to_numpy()).mean())
            else:
                loss = race.held_out_loss(fresh[target], model.predict_proba(fresh), model.classes_)
            holds.append(model.diagnosis.score.low <= loss <= model.diagnosis.score.high)
    race.header("claim", "measured")
    race.row("the score's interval holds the loss on fresh rows", f"{sum(holds)} of {len(holds)} runs")
    race.row("`low` to `high` holds 90% of fresh targets", f"{np.mean(covers):.1%} over {len(covers)} runs")
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(10_000, 10))).add_prefix("x").assign(y=random.random(10_000) < 0.5)
    codes = [f"k{code}" for code in random.integers(5_000, size=10_000)]
    tables = {
        "noise": noise,
        "noise, tripled": pd.concat([noise] * 3),
        "noise with 5,000 levels": noise.assign(code=codes),
    }
    for name, table in tables.items():
        diagnosis = whyfit.train(table, "y").diagnosis
        race.row(f"{name} has a log loss of 0.693", f"{diagnosis.score.value:.4f}, `{diagnosis.verdict}`")
