import asyncio
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime

import httpx
import pytest

from tests.servers import serving, until
from whyfit import InputError
from whyfit.serving.log import is_log, open_log, read_log
from whyfit.serving.recorder import Recorder


def test_feedback_joins_its_rows_and_what_was_acknowledged_survives_a_kill(saved, rows, tmp_path):
    log, acknowledged = tmp_path / "log", []
    with serving(saved("numbers"), "--log", log) as server:
        answer = server.post("/predict", rows)
        feedback = [{"id": own, "label": position} for position, own in enumerate(answer["ids"])]
        for bad in ({"id": "unknown", "label": 1}, feedback[1] | {"label": "much"}, {"label": 1}):
            assert server.post("/feedback", [feedback[0], bad], 422)["detail"][0]["row"] == 1
        logged = read_log(log)
        assert (logged.rows, logged.labels, {*logged.versions}) == (rows, [None] * len(rows), {answer["version"]})
        modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
        assert modes == {"log": 0o600, "log-wal": 0o600, "log-shm": 0o600}

        with closing(sqlite3.connect(log)) as other:  # while it cannot be written, only feedback fails
            other.execute("BEGIN IMMEDIATE")
            unlogged = server.post("/predict", rows[:1])
            assert (unlogged["ids"], len(unlogged["predictions"]), len(unlogged["warnings"])) == (None, 1, 1)
            server.post("/feedback", feedback[:1], 503)

        def send(row):
            with suppress(httpx.TransportError):
                server.post("/feedback", [row])
                acknowledged.append(row["label"])

        with ThreadPoolExecutor(4) as pool:
            sent = pool.map(send, feedback)
            until(lambda: len(acknowledged) > 20)
            server.process.kill()
            list(sent)
    labels = read_log(log).labels
    assert [labels[position] for position in acknowledged] == acknowledged


def test_the_latest_rows_come_oldest_first_and_labels_merge_by_target(tmp_path):
    async def write(recorder, version):
        ids = await recorder.add_rows([{"x": 1}, {"x": "\ud800"}], [0, 0], version)
        for label in ({"a": "no", "b": 0.1 + 0.2}, {"a": True}):
            await recorder.add_labels(ids[1:], [label])

    for version in "12":
        with closing(Recorder(tmp_path / "a log?#")) as recorder:
            asyncio.run(write(recorder, version))
    logged, label = read_log(tmp_path / "a log?#", 3), {"a": True, "b": 0.1 + 0.2}
    assert (logged.versions, logged.labels, logged.rows[0]) == (["1", "2", "2"], [label, None, label], {"x": "\ud800"})
    assert logged.times == sorted(logged.times)


def test_a_log_of_the_first_format_opens_without_the_server_extra(saved, tmp_path):
    log = shutil.copy(saved("classes").with_name("requests_1.sqlite"), tmp_path)
    logged = read_log(log)
    assert (logged.rows, logged.labels) == ([{"price": 12.5, "plan": "pro"}, {"price": "$3"}], [None, "yes"])
    assert (logged.versions, logged.times[0]) == (["1", "1"], datetime(2024, 1, 1, tzinfo=UTC))
    code = "import sys, whyfit.serving.log; assert not {'fastapi', 'starlette', 'prometheus_client'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_other_files_are_neither_read_nor_overwritten(tmp_path):
    (tmp_path / "table").write_text("a,b\n1,2\n" * 50)
    with closing(sqlite3.connect(tmp_path / "database")) as other:
        other.execute("CREATE TABLE rows (x)")
    with closing(open_log(tmp_path / "newer")) as newer:
        newer.execute("PRAGMA user_version = 2")
    assert [is_log(tmp_path / name) for name in ("table", "database", "absent", ".", "newer")] == [0, 0, 0, 0, 1]
    for name, why in {"table": "cannot be opened", "database": "not a whyfit log", "newer": "newer whyfit"}.items():
        before = (tmp_path / name).read_bytes()
        for opener in (read_log, open_log):
            with pytest.raises(InputError, match=why):
                opener(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
