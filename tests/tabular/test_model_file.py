import io
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from polars.testing import assert_frame_equal

import whyfit
from tests.fixtures.make import ANSWERS, MODELS, UNLABELLED
from tests.tables import customers
from whyfit import InputError
from whyfit.core import modelfile

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAVED = (FIXTURES / "table_classes.whyfit").read_bytes()
ROWS = customers(100, seed=1)


def rewritten(change_manifest=lambda manifest: None, change_arrays=lambda arrays: None, name="table_classes"):
    with zipfile.ZipFile(FIXTURES / f"{name}.whyfit") as archive:
        manifest = json.loads(archive.read("manifest.json"))
        arrays = safetensors.numpy.load(archive.read("arrays.safetensors"))
    change_manifest(manifest)
    change_arrays(arrays)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr("arrays.safetensors", safetensors.numpy.save(arrays))
    return file.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "model").write_bytes(content)
        return whyfit.load(tmp_path / "model")

    return load


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_of_text_from_an_earlier_version_answers_as_it_did(name):
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    assert ANSWERS[name](whyfit.load(FIXTURES / f"{name}.whyfit")) == (
        expected if name == "tags" else pytest.approx(expected, rel=1e-4)
    )


@pytest.mark.parametrize("name", [*MODELS, *UNLABELLED])
def test_a_model_from_an_earlier_version_predicts_as_it_did(name):
    model = whyfit.load(FIXTURES / f"{name}.whyfit")
    expected = pl.read_csv(FIXTURES / f"{name}.csv")
    assert_frame_equal(
        model.predict_table(FIXTURES / "table_rows.csv"),
        expected,
        rel_tol=1e-5 if name.endswith(("svm", "portfolio")) or name in UNLABELLED else 1e-11,
        abs_tol=0,
    )
    assert "Verdict" in model.diagnosis.to_html()


def test_a_new_process_predicts_the_same_without_scikit_learn(classifier, tmp_path):
    classifier.save(tmp_path / "model")
    ROWS.write_csv(tmp_path / "rows.csv")
    script = (
        "import sys, whyfit; print(whyfit.load('model').predict_proba('rows.csv').tolist());"
        "assert not {'sklearn', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert json.loads(printed) == classifier.predict_proba(ROWS).tolist()
    assert whyfit.load(tmp_path / "model").diagnosis == classifier.diagnosis


def test_the_file_holds_no_identifying_cell(tmp_path):
    table = customers().with_columns(
        pl.col("price").cast(pl.String).replace({str(customers()["price"][0]): "secret one"}),
        pl.col("comment") + " " + pl.col("id"),
        owner=pl.Series([f"secret {row // 2}" for row in range(400)]),
    )
    whyfit.train(table, "churn").save(tmp_path / "model")
    manifest = zipfile.ZipFile(tmp_path / "model").read("manifest.json").decode().lower()
    assert "secret" not in manifest
    assert "c1007" not in manifest


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged or is not a whyfit model"),
        (b"a,b\n1,2\n", "damaged or is not a whyfit model"),
        (SAVED[: len(SAVED) // 2], "damaged"),
        (SAVED[:900] + bytes([SAVED[900] ^ 1]) + SAVED[901:], "damaged"),
        (rewritten(lambda manifest: manifest.update(version=99)), "newer whyfit"),
        (rewritten(lambda manifest: manifest.update(job="os.system")), "newer whyfit"),
        (
            rewritten(
                change_arrays=lambda arrays: arrays["predictor.voters.0.fits.0.learner.trees.splits.column"].fill(999)
            ),
            "not well formed",
        ),
    ],
    ids=["empty", "foreign", "cut", "one bit", "version", "job", "column"],
)
def test_a_bad_file_is_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_an_oversized_file_is_refused_unread(load, monkeypatch):
    monkeypatch.setitem(modelfile._LIMITS, "arrays.safetensors", 1000)
    with pytest.raises(InputError, match="too large"):
        load(SAVED)


@pytest.mark.parametrize("seed", range(900))
def test_a_mutated_file_is_refused_or_predicts_and_explains(load, seed):
    draw = random.Random(seed)

    def change_manifest(manifest):
        node = manifest["model"]["predictor"] if seed % 4 == 1 else manifest["model"]
        while True:
            key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and draw.random() < 0.85):
                break
            node = node[key]
        node[key] = draw.choice([None, -1, 2**70, 1e300, "x", "text", "date", "city", [], {}, [1], True])

    def change_arrays(arrays):
        name = draw.choice([name for name in sorted(arrays) if arrays[name].size])
        array = arrays[name].copy()
        cells = array.reshape(-1)
        cells[draw.randrange(len(cells))] = np.array(draw.choice([-1, 0, 1, 3, 255, 257, 2**31 - 1])).astype(
            array.dtype
        )
        arrays[name] = draw.choice([array, array, array, array[:-1], array[:0], array[None], array.view(np.int8)])

    change = {"change_manifest": change_manifest} if seed % 2 else {"change_arrays": change_arrays}
    content = rewritten(**change, name=draw.choice(list(MODELS)))
    try:
        model = load(content)
        n_rows = [len(model.predict_table(rows)) for rows in (ROWS, ROWS.head(3))] + [len(model.explain(ROWS.head(2)))]
    except InputError as error:
        assert str(error)
    else:
        assert n_rows == [100, 3, 2]
