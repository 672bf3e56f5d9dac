"""The topics job, on corpora with planted topics and with none."""

import json
import subprocess
import zipfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import whyfit
from tests.servers import WHYFIT, serving
from tests.topics import planted, spelled
from whyfit.core.errors import InputError
from whyfit.text import train_topics
from whyfit.text.topics import sample

DOCUMENTS = spelled(planted()[0])
ODD = ["t1w0 t1w1 t1w2", "", None, "unheard of", "t2w0 unheard", "t3w1 " * 2000]


@pytest.fixture(scope="module", params=["lda", "lsa"])
def model(request):
    return train_topics(pl.DataFrame({"id": range(600), "body": DOCUMENTS}), method=request.param, k=5)


@pytest.mark.parametrize("method", ["lda", "lsa"])
@pytest.mark.parametrize("k", [3, 7])
def test_the_number_of_topics_is_found(method, k):
    found = train_topics(spelled(planted(k)[0]), method=method)
    assert (found.k, found.diagnosis.verdict) == (k, "good")
    assert "Coherence against the number of topics" in found.diagnosis.to_html()


@pytest.mark.parametrize("options", [{}, {"k": 5}, {"method": "lsa"}])
def test_shuffled_words_have_no_topics_even_with_copies_and_uneven_lengths(options):
    texts = planted(n_documents=1000)[0].shuffled(0)
    documents = [own[: 20 + 170 * (row % 2)].rpartition(" ")[0] for row, own in enumerate(spelled(texts))]
    diagnosis = train_topics(documents + documents[:300], **options).diagnosis
    assert diagnosis.verdict == "no_signal"
    assert diagnosis.findings[0].kind == "no_topics"


def test_a_few_documents_cannot_tell():
    assert train_topics(DOCUMENTS[:12], k=2).diagnosis.verdict == "cannot_tell"


def test_typical_documents_are_mostly_of_their_topic(model):
    topics = model.diagnosis.details["topics"]
    assert [topic["words"] for topic in topics] == model.top_words()
    for topic in topics:
        for typical in topic["typical"]:
            words = DOCUMENTS[typical["document"]].split()
            assert np.mean([word[:2] == topic["words"][0][:2] for word in words]) > 0.8
            assert typical["place"] == f"row {typical['document'] + 1}"


def test_the_report_quotes_documents_and_the_model_file_does_not(model, tmp_path):
    model.save(path := tmp_path / "topics.whyfit")
    loaded, typical = whyfit.load(path), model.diagnosis.details["topics"][0]["typical"][0]
    quoted = DOCUMENTS[typical["document"]][:80]
    assert quoted in model.diagnosis.to_html()
    assert quoted not in zipfile.ZipFile(path).read("manifest.json").decode()
    assert typical["place"] in loaded.diagnosis.to_html()
    assert_array_equal(loaded.predict(ODD), model.predict(ODD))


def test_odd_documents_get_the_same_shares_alone_and_in_a_batch(model):
    shares = model.predict(ODD)
    assert_array_equal(shares, [model.predict([each])[0] for each in ODD])
    assert_allclose(shares.sum(axis=1), 1)
    assert model.predict([]).shape == (0, 5)
    main = model.predict_table(ODD)["prediction"]
    assert [own if own is None else model.top_words()[own][0][:2] for own in main] == ["t1", *[None] * 3, "t2", "t3"]


def test_the_training_column_is_found_among_others(model):
    table = pl.DataFrame({"reply": DOCUMENTS[5:10], "body": DOCUMENTS[:5]})
    predicted = model.predict_table(table, keep="reply")
    assert predicted.columns[:3] == ["reply", "prediction", "topic_0"]
    assert_array_equal(predicted[:, 2:].to_numpy(), model.predict(DOCUMENTS[:5]))


def test_evaluate_tells_like_text_from_shuffled(model):
    texts = planted(seed=1)[0]
    like, shuffled = (model.evaluate(spelled(each)).metrics for each in (texts, texts.shuffled(0)))
    assert like["coherence"].low > 0.2 > 0.02 > shuffled["coherence"].high
    if model.diagnosis.details["method"] == "lda":
        assert like["perplexity"].high < like["perplexity_without_topics"].low / 2
    with pytest.raises(InputError, match="too few of the words"):
        model.evaluate(["unheard of"])


def test_a_large_corpus_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(sample, "MOST_TOKENS", 5000)
    diagnosis = train_topics(DOCUMENTS, k=5).diagnosis
    assert 120 < sum(diagnosis.rows.values()) < 210
    assert "random sample" in diagnosis.notes[0]


def test_one_long_document_is_taken_in_passages():
    book = " ".join(spelled(planted(n_documents=150, length=1500)[0]))
    assert train_topics([book], k=5, sweeps=60).diagnosis.verdict == "good"


@pytest.mark.parametrize(
    ("documents", "options", "cause"),
    [
        (["", " "], {}, "no words"),
        (["cats purr"] * 50, {}, "5 different documents"),
        (DOCUMENTS[:9], {"k": 20}, "too few for 20 topics"),
        (DOCUMENTS, {"k": 1}, "from 2 up"),
        (DOCUMENTS, {"k": 10**6}, "at most 500"),
        (DOCUMENTS, {"method": "nmf"}, "no method 'nmf'"),
    ],
)
def test_bad_input_names_its_cause(documents, options, cause):
    with pytest.raises(InputError, match=cause):
        train_topics(documents, **options)


def test_the_commands_train_predict_and_serve(tmp_path):
    def run(*arguments):
        return json.loads(subprocess.check_output([*WHYFIT, *arguments, "--json"], cwd=tmp_path))

    (tmp_path / "notes.txt").write_text("\n".join(DOCUMENTS))
    assert run("text", "topics", "notes.txt", "--k=5")["verdict"] == "good"
    first = run("predict", "notes.whyfit", "notes.txt")[0]
    with serving(tmp_path / "notes.whyfit") as server:
        answer = server.post("/predict", [{"text": DOCUMENTS[0]}, {"text": ""}])
        assert "needs a text" in str(server.post("/predict", [{"txt": "a"}], status=422))
    assert answer["predictions"] == [first["prediction"], None]
    assert_allclose(answer["shares"][0], [first[f"topic_{topic}"] for topic in range(5)])
