import json
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import whyfit
from tests.servers import serving, until
from whyfit.cli.app import main
from whyfit.serving.log import read_log


@pytest.fixture(scope="module")
def server(saved, tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with serving(saved("portfolio"), "--max-rows=100", "--max-bytes=50000", "--log", log) as server:
        yield server
    assert (server.process.returncode, [*log.parent.iterdir()]) == (0, [log])


def counted(server, name, **labels):
    samples = (
        s for family in text_string_to_metric_families(server.client.get("/metrics").text) for s in family.samples
    )
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def test_clients_side_by_side_each_get_the_models_answer(server, saved, rows):
    model = whyfit.load(saved("portfolio"))
    expected = {"probabilities": model.predict_proba(rows).tolist(), "explanations": model.explain(rows).to_dicts()}

    def ask(size):
        for route, key in [("/predict", "probabilities"), ("/explain", "explanations")]:
            answer = server.post(route, rows[:size])
            assert answer[key] == [pytest.approx(own, abs=1e-12) for own in expected[key][:size]]
        return answer["version"]

    with ThreadPoolExecutor(4) as pool:
        assert {*pool.map(ask, [1, 80, 2, 70] * 3)} == {server.client.get("/health").json()["version"]}


def test_a_bad_cell_is_named_to_the_client_and_to_nobody_else(server, rows):
    (fault,) = server.post("/predict", [rows[0], rows[1] | {"price": "private"}], 422)["detail"]
    assert (fault["row"], fault["column"], "private" in fault["message"]) == (1, "price", True)
    assert server.post("/predict", [rows[0] | {"plan": "private", "private": 1}])["warnings"]
    assert server.client.get("/private").status_code == 404
    assert "private" not in server.client.get("/metrics").text + server.console()


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"{", b"[]", b"\xff\xfe", b'{"rows": []}', b'{"rows": {}}', b'{"rows": [1]}', b'{"rows": [{}]}'),
        pytest.param(b"[" * 40_000, id="deep"),
        pytest.param(b'{"rows": [{"x": ' + b'{"a":' * 900 + b"1" + b"}" * 902 + b"]}", id="less deep"),
        pytest.param(b'{"rows": [{"price": ' + b"9" * 5000 + b"}]}", id="long"),
        rb'{"rows": [{"price": 1e999}]}',
        rb'{"rows": [{"plan": "\ud800"}]}',
        rb'{"rows": [{"price": 1}], "\ud800": 1}',
        rb'{"rows": [{"price": 1}], "label": "\ud800"}',
        rb'{"rows": [{"\ud800": [[[[[[[[[[1]]]]]]]]]]}]}',
        rb'{"rows": [{"id": "\ud800", "label": "yes"}]}',
        rb'{"rows": [{"PRICE": 1, "Price": 2}]}',
    ],
)
def test_a_bad_body_is_a_422(server, body):
    for route in ("/predict", "/explain", "/feedback"):
        response = server.client.post(route, content=body)
        assert (response.status_code, [*response.json()["detail"][0]]) == (422, ["message", "row", "column"])


def test_bytes_and_rows_are_limited(server):
    assert "limit is 100" in server.post("/predict", [{"price": 1}] * 101, 413)["detail"][0]["message"]
    for content in (b" " * 50_001, iter([b" " * 1000] * 200)):  # the second goes in chunks, of no declared length
        assert server.client.post("/predict", content=content).status_code == 413


@pytest.mark.parametrize(
    ("header", "status"),
    [({"origin": "null"}, 403), ({"host": "shop.example:80"}, 403), ({"content-type": "text/plain"}, 415)],
)
def test_what_a_web_page_could_send_is_refused(server, rows, header, status):
    assert server.client.post("/predict", json={"rows": rows[:1]}, headers=header).status_code == status


def test_the_schema_has_the_columns_and_an_example_that_works(server, saved):
    body = server.client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    row = body["content"]["application/json"]["schema"]["properties"]["rows"]["items"]
    assert [*row["properties"]] == [column.name for column in whyfit.load(saved("portfolio")).encoder.columns]
    assert server.post("/predict", row["examples"])["warnings"] == []
    assert server.client.get("/docs").status_code == 404


def test_schemathesis_finds_no_fault(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--max-examples=25", "--seed=0", "--phases=examples,fuzzing"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(server.client.base_url.join("openapi.json"))]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, bool(re.search(r"\d+ passed", done.stdout))) == (0, True), done.stdout + done.stderr
    assert counted(server, "whyfit_requests_total", status="500") == 0


def test_a_key_guards_all_but_health_and_is_never_shown(saved, rows):
    with serving(saved("numbers"), WHYFIT_API_KEY="open-sesame") as server:
        for wrong in ({}, {"authorization": "Bearer open"}, {"x-api-key": b"\xff"}):
            assert server.client.post("/predict", json={"rows": rows}, headers=wrong).status_code == 401
        statuses = [server.client.get(path).status_code for path in ("/health", "/metrics", "/openapi.json")]
        assert statuses == [200, 401, 401]
        server.client.headers.update({"authorization": "Bearer open-sesame", "host": "models.example"})
        assert server.post("/predict", rows[:1]).keys() >= {"low", "high"}
        assert "--log" in server.post("/feedback", [], 404)["detail"][0]["message"]
        shown = server.client.get("/metrics").text + server.client.get("/openapi.json").text + server.console()
        assert "sesame" not in shown


def test_workers_share_their_counts_and_log_and_end_with_a_killed_parent(saved, rows, tmp_path):
    with serving(saved("classes"), "--workers=2", "--log", tmp_path / "log") as server:
        server.client.headers["connection"] = "close"  # so that any worker may get the next request

        def ask(row):
            (own,) = server.post("/predict", [row])["ids"]
            server.post("/feedback", [{"id": own, "label": "yes"}])

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(ask, rows))
        until(lambda: counted(server, "whyfit_requests_total", route="/feedback", status="200") == len(rows))
        assert counted(server, "whyfit_rows_total") == len(rows)
        server.process.kill()

        def is_gone():
            try:
                return not server.client.get("/health")
            except httpx.TransportError as error:
                return isinstance(error, httpx.ConnectError)

        until(is_gone)
    logged = read_log(tmp_path / "log")
    assert (sorted(map(json.dumps, logged.rows)), {*logged.labels}) == (sorted(map(json.dumps, rows)), {"yes"})


def test_what_keeps_a_server_from_starting_is_one_line(saved, tmp_path, capsys, monkeypatch):
    def refusal(*arguments):
        with pytest.raises(SystemExit, match="2"):
            main(["serve", *map(str, arguments)])
        (line,) = capsys.readouterr().err.splitlines()
        return line

    monkeypatch.delenv("WHYFIT_API_KEY", raising=False)
    assert "WHYFIT_API_KEY" in refusal(saved("classes"), "--host=127.0.0.2")
    assert "not a folder of models" in refusal(tmp_path, "--port=0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in refusal(saved("classes"), "--port", taken.getsockname()[1])
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert "pip install 'whyfit[serve]'" in refusal(saved("classes"))
