import json
from contextlib import chdir

import polars as pl
import pytest

import whyfit
from tests.recommend.shops import films, shop
from tests.servers import serving
from whyfit.cli.app import main


def run(command, status=0):
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    assert stop.value.code == status


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("shop")):
        shop().write_csv("ratings.csv")
        films().write_csv("films.csv")
        run("recommend train ratings.csv --user who --item film --rating stars --time when --items films.csv")
        yield whyfit.load("ratings.whyfit")


def items(hits):
    return [hit["item"] if isinstance(hit, dict) else hit.item for hit in hits]


def test_the_commands_give_what_python_gives(model, capsys):
    for command, hits in [
        ("for ratings.whyfit u1 -k 4", model.recommend("u1", 4)),
        ("for ratings.whyfit --seen 2=5 --seen 6", model.recommend(history={2: 5, 6: None})),
        ("similar ratings.whyfit 3", model.similar(3)),
    ]:
        capsys.readouterr()
        run(f"recommend {command} --json")
        assert items(json.loads(capsys.readouterr().out)) == items(hits)
    run("recommend for ratings.whyfit nobody")
    assert "popular" in capsys.readouterr().out
    run("recommend for ratings.whyfit u1 --out list.csv")
    assert pl.read_csv("list.csv")["title"][0].startswith("'=F")
    run("predict ratings.whyfit ratings.csv --out p.csv")
    assert pl.read_csv("p.csv")["prediction"].to_list() == model.predict("ratings.csv").tolist()
    run("evaluate ratings.whyfit ratings.csv", status=2)
    assert "had not seen in training" in capsys.readouterr().err


def test_the_server_lists_and_predicts_and_its_log_is_monitored(model, capsys):
    with serving("ratings.whyfit", "--log", "log.db") as server:
        rows = [{"who": "u1"}, {"user": "u2"}, {"who": "nobody"}, {"history": {"2": 5}}]
        lists = server.post("/recommend", rows, k=3)["recommendations"]
        expected = [
            *(model.recommend(user, 3) for user in ("u1", "u2", "nobody")),
            model.recommend(k=3, history={2: 5}),
        ]
        assert [*map(items, lists)] == [*map(items, expected)]
        answer = server.post("/similar", [{"film": 3}, {"item": "x"}, {"columns": {"genre": "crime"}}])
        assert [*map(items, answer["similar"])] == [
            items(model.similar(3)),
            [],
            items(model.similar({"genre": "crime"})),
        ]
        assert (
            server.post("/predict", pair := [{"who": "u1", "film": 3}])["predictions"] == model.predict(pair).tolist()
        )
        for route, row in [
            ("/recommend", {"usr": "u1"}),
            ("/recommend", {"who": ["u1"]}),
            ("/recommend", {"history": 3}),
            ("/recommend", {"history": {"2": "good"}}),
            ("/similar", {"columns": 3}),
            ("/similar", {}),
            ("/predict", {"who": "u1"}),
        ]:
            server.post(route, [row], status=422)
        server.post("/recommend", [{}] * 1_000, k=1_000, status=422)
    capsys.readouterr()
    run("monitor ratings.whyfit log.db --json")
    assert json.loads(capsys.readouterr().out)["score"]["value"] == pytest.approx(1 / 3)
