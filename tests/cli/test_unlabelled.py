"""The models without labels go through the commands that all models share."""

import json
import re
from contextlib import chdir

import numpy as np
import polars as pl
import pytest

from tests.servers import serving
from whyfit.cli.app import main

COMMANDS = ["cluster", "anomalies", "map", "states"]


def readings(n_rows, seed):
    random = np.random.default_rng(seed)
    is_on = np.cumsum(random.random(n_rows) < 0.1) % 2
    heat, load = random.normal(size=(2, n_rows)) + 7 * is_on
    return pl.DataFrame({"heat": 40 + heat, "load": 900 + 30 * load, "<b>site": random.choice(["n", "<i>s"], n_rows)})


def run(*arguments, status=0):
    with pytest.raises(SystemExit) as stop:
        main([*arguments])
    assert stop.value.code == status


@pytest.fixture(scope="module", params=COMMANDS)
def folder(request, tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp(request.param)):
        readings(1_000, 0).write_csv("old.csv")
        readings(400, 1).write_csv("new.csv")
        readings(400, 1).with_columns(heat=None).write_csv("broken.csv")
        run(request.param, "old.csv", "--out", "m.whyfit")
        yield folder


def test_the_report_has_pictures_and_keeps_text_as_text(folder):
    page = (folder / "m.html").read_text(encoding="utf-8")
    assert page.count("<svg") >= 2
    assert "&lt;b&gt;site" in page
    assert "<b>" not in page
    assert "<i>" not in page


def test_predict_evaluate_and_monitor(folder, capsys):
    run("predict", "m.whyfit", "new.csv", "--keep", "heat", "--out", "p.csv")
    assert pl.read_csv("p.csv")["heat"].equals(pl.read_csv("new.csv")["heat"])
    capsys.readouterr()
    run("evaluate", "m.whyfit", "new.csv", "--json")
    score = json.loads(capsys.readouterr().out)["score"]
    assert score["low"] <= score["value"] <= score["high"]
    run("monitor", "m.whyfit", "new.csv", "--report", "r.html", "--json")
    assert json.loads(capsys.readouterr().out)["verdict"] == "good"
    run("monitor", "m.whyfit", "broken.csv", status=3)
    assert "heat is blank" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command", ["explain m.whyfit new.csv", "export m.whyfit --onnx", "compare m.whyfit m.whyfit new.csv"]
)
def test_commands_that_need_a_target_refuse_by_name(folder, command, capsys):
    run(*command.split(), status=2)
    assert re.search("not (for a model|one) of [a-z]+", capsys.readouterr().err)


def test_the_server_answers_as_predict_does_and_its_log_is_monitored(folder, capsys):
    run("predict", "m.whyfit", "new.csv", "--out", "p.csv")
    with serving("m.whyfit", "--log", "log.db") as server:
        answer = server.post("/predict", pl.read_csv("new.csv").to_dicts())
        server.post("/predict", [{"heat": "warm"}], status=422)
    written = pl.read_csv("p.csv").select("^prediction|component_.*$").to_numpy()
    np.testing.assert_allclose(np.reshape(answer["predictions"], written.shape), written, atol=1e-9)
    capsys.readouterr()
    run("monitor", "m.whyfit", "log.db", "--json")
    assert json.loads(capsys.readouterr().out)["rows"]["new"] == 400
