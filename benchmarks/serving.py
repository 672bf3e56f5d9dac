"""`whyfit serve` on loopback with the telco_churn model, one row to a request."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import whyfit
from benchmarks import commands, load, race
from whyfit.serving.log import read_log
from whyfit.serving.versions import Folder


class Bench:
    def __init__(self, entry: dict[str, str], scratch: Path) -> None:
        frame, self.scratch, self.folder = race.cleaned(entry), scratch, Folder(scratch / "models")
        X, y = frame.drop(columns=[entry["target"], "customerID"]), frame[entry["target"]]
        for model in (None, "boosting"):
            whyfit.train(frame, entry["target"], model=model).save(scratch / "model")
            self.folder.add(scratch / "model")
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        prepare = make_column_transformer((encoder, [*X.select_dtypes(exclude="number")]), remainder="passthrough")
        joblib.dump(make_pipeline(prepare, LGBMClassifier(n_jobs=1, verbose=-1)).fit(X, y), scratch / "peer")
        self.rows = X.dropna().to_dict("records")
        self.requests = [load.message("/predict", [row]) for row in self.rows]
        commands.run("warm", self.folder.path)

    def serve(self, *options: object):
        return load.started([commands.WHYFIT, "serve", self.folder.path, *map(str, options)], self.requests[0])

    def speed(self) -> None:
        race.header("server", "ready s", "requests/s", "times the peer's", "at a rate of", "p50 ms", "p99 ms")
        peer = [sys.executable, Path(__file__).with_name("serving_peer.py"), self.scratch / "peer"]
        servers = {
            "FastAPI, scikit-learn, LightGBM": load.started(peer, self.requests[0]),
            "whyfit": self.serve(),
            "whyfit --log": self.serve("--log", self.scratch / "speed"),
            "whyfit --workers 2": self.serve("--workers=2"),
        }
        rates = []
        for name, starting in servers.items():
            with starting as server:
                n_requests = round(2 * load.throughput(server, self.requests, 300))
                rates.append(max(load.throughput(server, self.requests, n_requests // 2) for _ in range(3)))
                rate = 500 if rates[-1] > 750 else round(rates[-1] / 2)
                p50, p99 = np.percentile(load.latencies(server, self.requests, rate, 6), [50, 99])
            figures = f"{server.ready_seconds:.2f}", f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.1f}", rate
            race.row(name, *figures, f"{p50:.2f}", f"{p99:.2f}")

    def neighbours(self) -> None:
        race.header("with --log, beside another client's", "request, 100 a second", "p50 ms", "p99 ms")
        with self.serve("--log", self.scratch / "neighbours") as server:
            for path in ("/predict", "/explain"):
                big = load.message(path, self.rows[:5000])
                with load.meanwhile(server, lambda client, big=big: client.ask(big)):
                    for name, small in {"/health": [load.message("/health")], "/predict": self.requests}.items():
                        found = np.percentile(load.latencies(server, small, 100, 2), [50, 99])
                        race.row(f"{path} of 5,000 rows, without pause", name, *(f"{ms:.1f}" for ms in found))

    def memory(self) -> None:
        race.header("requests, with --log", "resident MB")
        with self.serve("--log", self.scratch / "memory") as server:
            for done, more in [(0, 1_000), (1_000, 19_000), (20_000, 40_000), (60_000, 40_000)]:
                load.throughput(server, self.requests, more)
                race.row(f"{done + more:,}", f"{server.megabytes():.1f}")

    def switching(self) -> None:
        race.header("promotions and rollbacks", "requests", "lost", "switches seen", "slowest ms", "MB before, after")

        def ask(client: load.Client) -> tuple[str, float]:
            time.sleep(0.002)
            start = time.perf_counter()
            return json.loads(client.ask(self.requests[0]))["version"], time.perf_counter() - start

        with self.serve() as server, server.client() as watcher, load.meanwhile(server, ask, ask, ask) as clients:
            before = server.megabytes()
            for step in [self.folder.promote, self.folder.rollback] * 20:
                step()
                while ask(watcher)[0] != str(self.folder.index().live):
                    time.sleep(0.02)
            time.sleep(0.1)
            after = server.megabytes()
        versions, seconds = zip(*(answer for client in clients for answer in client.result()), strict=True)
        own = versions[: len(clients[0].result())]
        n_switches, slowest = sum(map(str.__ne__, own, own[1:])), f"{1000 * max(seconds):.0f}"
        race.row("20 of each", f"{len(versions):,}", 0, n_switches, slowest, f"{before:.0f}, {after:.0f}")  # or raised

    def kills(self) -> None:
        race.header("kill -9 at a random moment", "times", "unreadable afterwards", "feedback acknowledged", "lost")
        random, command = np.random.default_rng(0), [commands.WHYFIT, "models", "promote", self.folder.path]
        whole = commands.run(*command[1:], 1)[0]
        for share in random.uniform(0.6, 1.1, 15):
            with subprocess.Popen([*command, str(3 - self.folder.index().live)], stdout=subprocess.DEVNULL) as process:
                time.sleep(share * whole)
                process.kill()
            self.folder.load(self.folder.index().live)  # or it raises
        self.folder.promote(1)
        race.row("`models promote`", 15, 0, "", "")
        log, acknowledged, marks = self.scratch / "kills", set(), iter(range(10**9))

        def label(client: load.Client) -> None:
            row = self.rows[0] | {"customerID": (mark := next(marks))}
            (own,) = json.loads(client.ask(load.message("/predict", [row])))["ids"]
            client.ask(load.message("/feedback", [{"id": own, "label": "Yes"}]))
            acknowledged.add(mark)

        for seconds in random.uniform(0.1, 0.6, 6):
            with self.serve("--log", log) as server, suppress(ConnectionError), load.meanwhile(server, *[label] * 4):
                time.sleep(seconds)
                server.process.kill()
            logged = read_log(log)
        found = {row.get("customerID") for row, own in zip(logged.rows, logged.labels, strict=True) if own}
        race.row("`serve --log`", 6, 0, f"{len(acknowledged):,}", len(acknowledged - found))

    def schemathesis(self) -> None:
        race.header("Schemathesis, all phases", "test cases", "answers of 500")
        with self.serve("--log", self.scratch / "fuzz") as server:
            schema, options = f"http://127.0.0.1:{server.port}/openapi.json", ["-c", "not_a_server_error", "--seed=0"]
            command = [sys.executable, "-m", "schemathesis.cli", "run", schema, *options]
            printed = subprocess.run(command, cwd=self.scratch, capture_output=True, text=True).stdout
            with server.client() as client:
                counts = re.findall(rb'status="5\d\d"} (\S+)', client.ask(load.message("/metrics")))
        race.row("telco_churn", re.findall(r"(\d+) generated", printed)[-1], round(sum(map(float, counts))))


def run(pattern: str) -> None:
    """`pattern` picks among the tables by their methods' names."""
    for entry in (entry for entry in race.table_index() if entry["name"] == "telco_churn"):
        with TemporaryDirectory() as scratch:
            bench = Bench(entry, Path(scratch))
            for case in (bench.speed, bench.neighbours, bench.memory, bench.switching, bench.kills, bench.schemathesis):
                if re.search(pattern, case.__name__):
                    case()
                    print()
