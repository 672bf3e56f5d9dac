import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

import whyfit
from tests.servers import serving, until
from tests.tables import customers
from whyfit.cli.app import main
from whyfit.serving.live import Source
from whyfit.serving.versions import Folder


@pytest.fixture
def folder(tmp_path, saved):
    folder = Folder(tmp_path / "models")
    for kind in ("classes", "linear"):
        folder.add(saved(kind))
    return folder


@pytest.fixture
def run(folder, capsys):
    def run(command, *arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["models", command, str(folder.path), *map(str, arguments)])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_rollbacks_undo_promotions_in_reverse(run, saved):
    assert json.loads(run("add", saved("knn"), "--json")) == {"added": 3, "live": 1}
    steps = [("promote",), ("promote", 2), ("promote", 2), ("rollback",), ("rollback",)]
    assert [json.loads(run(*step, "--json"))["live"] for step in steps] == [3, 2, 2, 3, 1]
    assert "nothing to roll back" in run("rollback", status=2)
    assert "no version 9" in run("promote", 9, status=2)
    assert "not a whyfit model" in run("add", __file__, status=2)
    assert ("1 (live)" in run("list"), len(json.loads(run("list", "--json"))["versions"])) == (True, 3)


def test_data_keeps_out_a_model_that_is_worse_or_predicts_something_else(run, folder, saved, tmp_path):
    blind = whyfit.train(customers(120), "churn", drop=["spend", "price", "plan"], model="boosting")
    blind.save(tmp_path / "blind")
    customers(500, seed=5).write_csv(data := tmp_path / "new.csv")
    for model, why in [(tmp_path / "blind", "measurably worse"), (saved("numbers"), "does not predict 'churn'")]:
        assert why in run("promote", folder.add(model), "--data", data, status=2)
    assert folder.index().live == 1
    assert "5 is live" in run("promote", folder.add(saved("classes")), "--data", data)


def test_commands_side_by_side_lose_no_version(folder, saved):
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(folder.add, [saved("classes")] * 4)) == [3, 4, 5, 6]
    assert len(folder.index().versions) == 6


def test_at_every_step_of_a_command_the_folder_is_as_before_or_after(folder, saved):
    """What is on disk between two calls is what a kill at that moment would leave."""
    index, seen = folder.path / "versions.json", set()

    def look(frame, event, _):
        if Path(frame.f_code.co_filename).name in ("versions.py", "files.py"):
            seen.add((index.read_bytes(), folder.file(3).exists() and folder.file(3).read_bytes()))

    sys.setprofile(look)
    try:
        folder.promote(folder.add(saved("knn")))
        folder.rollback()
    finally:
        sys.setprofile(None)
    states = {(len((own := json.loads(text))["versions"]), own["promoted"][-1], file) for text, file in seen}
    whole = saved("knn").read_bytes()
    assert states == {(2, 1, False), (2, 1, whole), (3, 1, whole), (3, 3, whole)}


def test_a_first_format_index_opens_and_a_newer_or_damaged_one_is_refused(tmp_path):
    version = {"number": 1, "added": "", "source": "a", "sha256": "", "metric": "rmse", "score": 1.5}
    stored = {"version": 1, "versions": [version], "promoted": [1]}
    (tmp_path / "versions.json").write_text(json.dumps(stored))
    assert Folder(tmp_path).index().live == 1
    for change, why in [({"version": 2}, "newer"), ({"promoted": [7]}, "damaged")]:
        (tmp_path / "versions.json").write_text(json.dumps(stored | change))
        with pytest.raises(whyfit.InputError, match=why):
            Folder(tmp_path).index()


def test_a_server_switches_under_load_and_keeps_its_model_when_the_next_is_damaged(folder, rows):
    expected = {str(number): folder.load(number).predict_proba(rows[:2]).tolist() for number in (1, 2)}
    with serving(folder.path) as server, ThreadPoolExecutor(2) as pool:
        stop = Event()

        def load():
            while not stop.wait(0.01):
                answer = server.post("/predict", rows[:2])
                assert answer["probabilities"] == expected[answer["version"]]

        clients = [pool.submit(load) for _ in range(2)]
        try:
            for step in [folder.promote, folder.rollback] * 2:
                step()
                server.wait_for(str(folder.index().live))
            whole = folder.file(2).read_bytes()
            folder.file(2).write_bytes(whole[:100])
            with pytest.raises(whyfit.InputError, match="has changed"):
                folder.promote()
            index = folder.path / "versions.json"
            index.write_text(json.dumps(json.loads(index.read_text()) | {"promoted": [1, 2]}))
            until(lambda: "has changed" in server.console())
            assert server.post("/predict", rows)["version"] == Source(folder.path).first().version == "1"
            folder.file(2).write_bytes(whole)
            server.wait_for("2")
        finally:
            stop.set()
        for client in clients:
            client.result()
