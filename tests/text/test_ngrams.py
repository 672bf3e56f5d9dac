import json
import math
import subprocess

import numpy as np
import polars as pl
import pytest

import whyfit
from tests.servers import WHYFIT, serving
from whyfit.core import modelfile
from whyfit.core.errors import InputError
from whyfit.text import train_ngrams

SMOOTHINGS = ["kneser-ney", "good-turing", "laplace"]


def phrases(n_sentences, seed=0):
    """Sentences of set phrases, some far commoner than others."""
    stock = [" ".join(f"w{n % 900}" for n in row) for row in np.random.default_rng(0).zipf(1.2, (3000, 3))]
    return [" ".join(stock[n % 3000] for n in row) for row in np.random.default_rng(seed).zipf(1.2, (n_sentences, 4))]


@pytest.fixture(scope="module")
def model():
    return train_ngrams(pl.DataFrame({"body": phrases(3000)}))


def run(*arguments, status=0):
    done = subprocess.run([*WHYFIT, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def test_the_diagnosis_ranks_the_smoothings_and_foretells_new_text(model):
    diagnosis = model.diagnosis
    assert diagnosis.score.value < diagnosis.baselines["good-turing"].value < diagnosis.baselines["laplace"].value
    assert diagnosis.score.low < model.evaluate(phrases(2000, 1)).score.value * 1.03 < diagnosis.score.high
    curve = diagnosis.learning_curves["model"]
    assert list(curve.validation) == sorted(curve.validation, reverse=True)
    assert curve.validation[-1] == diagnosis.score.value > curve.training[-1]
    assert sum(diagnosis.rows.values()) == 3000
    assert any("holds phrases" in note for note in diagnosis.notes)
    assert "Learning curve" in diagnosis.to_html()


def test_the_model_has_all_of_the_text_whatever_the_seed(model):
    other = train_ngrams(phrases(3000), seed=5)
    assert other.diagnosis.score != model.diagnosis.score
    assert np.array_equal(other.ngrams.probabilities, model.ngrams.probabilities)


def test_advice_names_a_better_setting():
    assert train_ngrams(phrases(2000), order=1).diagnosis.advice[0].how.startswith("--order 2")
    assert "--smoothing kneser-ney" in train_ngrams(phrases(2000), smoothing="laplace").diagnosis.advice[0].how


def test_shuffled_words_have_no_signal_even_if_each_sentence_is_repeated():
    rows = np.random.default_rng(0).integers(50, size=(2000, 30))
    assert train_ngrams([" ".join(f"w{n}" for n in row) for row in rows] * 2).diagnosis.verdict == "no_signal"


def test_a_document_scores_the_product_of_its_words(model):
    words = ["<s>", "w1", "w2", "never", ".", "</s>"]
    one = sum(math.log(model.probability(words[i], words[:i])) for i in range(1, len(words)))
    rows = [{"id": n, "body": text} for n, text in enumerate(["W1 w2 never.", None, "W1 w2 never. W1 w2 never."])]
    table = model.predict_table(rows, keep="id")
    assert table["prediction"].to_list() == pytest.approx([one, 0, 2 * one])
    assert table.select("id", "words", "unknown_words").rows() == [(0, 4, 2), (1, 0, 0), (2, 8, 4)]
    assert table["perplexity"][1] is None
    assert model.evaluate(rows).score.value == pytest.approx(table["perplexity"][0]) == math.exp(-one / 5)
    assert len(model.predict([])) == 0


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@pytest.mark.parametrize(
    "texts",
    [
        ["a"],
        ["a b c"] * 500,
        ["a b", "b a", "a", "b b"],
        ["<s> a </s> <unk>", "<s> <s>"],
        ["a b c d " * 2000],
        ["a", ""],
    ],
    ids=["a word", "copies", "four", "marks", "one line", "blank"],
)
def test_degenerate_corpora(texts, smoothing, tmp_path):
    model = train_ngrams(texts, 4, smoothing)
    assert model.diagnosis.verdict == "cannot_tell"
    assert json.dumps(model.diagnosis.to_dict(), allow_nan=False)
    for context in ["", "a", "a b c", "never seen", "<s> <unk>", ["<s>", "a"], ["</s>", "<unk>", "<s>"]]:
        found = model.distribution(context)
        assert sum(found.values()) == pytest.approx(1, abs=1e-12)
        assert min(found.values()) > 0
        assert model.probability("never", context) == found["<unk>"]
    assert np.isfinite(model.predict(["<s> </s> <unk> a", "\ud800"])).all()
    assert model.sample(temperature=0)
    model.save_arpa(tmp_path / "model.arpa")
    assert (tmp_path / "model.arpa").read_text().count("\t<s>\t") == 1


def test_one_long_line_is_cut_so_that_some_can_be_held_out():
    model = train_ngrams([line := " ".join(phrases(3000))])
    diagnosis = model.diagnosis
    assert diagnosis.rows["test"] > 20
    assert "into pieces" in diagnosis.notes[0]
    assert model.predict_table(["", line, "w1"])["words"].to_list() == [0, 36_000, 1]
    assert (score := model.evaluate([line]).score).low < score.value < score.high


def test_rare_words_become_the_unknown_word_and_are_never_drawn():
    model = train_ngrams([f"the Thing{n} fell" for n in range(50)], min_count=2, lower=False)
    assert next(iter(model.distribution("the"))) == "<unk>"
    assert {*" ".join(model.samples(30, "the")).split()} == {"the", "fell"}


def test_samples_are_seeded_and_bounded(model):
    assert model.sample(seed=1) == model.sample(seed=1) != model.sample(seed=2)
    assert model.sample("W1", 0, seed=1) == model.sample("W1", 0, seed=2)
    assert model.sample("W1", 1e-320, max_words=1) == f"W1 {next(iter(model.distribution(['<s>', 'w1'])))}"
    assert len(model.sample("Never seen", 1e9, max_words=7).split()) == 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: train_ngrams([" "]), "no words"),
        (lambda _: train_ngrams(["a"], order=0), "from 1 up"),
        (lambda _: train_ngrams(["a"], order=99), "at most 10"),
        (lambda _: train_ngrams(["a"], smoothing="kneser_ney"), "Did you mean 'kneser-ney'"),
        (lambda model: model.sample(temperature=math.nan), "temperature"),
        (lambda model: model.sample(max_words=10**9), "at most"),
        (lambda model: model.evaluate([""]), "no words"),
        (lambda model: model.predict_table(["a"], keep="id"), "not a table"),
    ],
)
def test_bad_input(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)


def test_too_many_ngrams_are_refused_while_counting(monkeypatch):
    monkeypatch.setattr(modelfile, "MAX_ARRAY_BYTES", 50_000)
    with pytest.raises(InputError, match="Lower --order"):
        train_ngrams(phrases(3000))


def test_commands(tmp_path):
    text, out, arpa = tmp_path / "text.txt", tmp_path / "model.whyfit", tmp_path / "model.arpa"
    text.write_text("\n".join(phrases(300)))
    found = json.loads(run("text", "ngrams", text, "--order=2", "--out", out, "--arpa", arpa, "--json"))
    assert f"ngram 2={found['details']['ngrams'][1]}\n" in arpa.read_text()
    assert run("text", "sample", out, "--prompt=w1", "--seed=3") == whyfit.load(out).sample("w1", seed=3) + "\n"
    assert json.loads(run("evaluate", out, text, "--json"))["score"]["value"] < found["score"]["value"]
    assert "another file" in run("text", "ngrams", text, "--out", out, "--arpa", out, status=2)


def test_serving(model, tmp_path):
    model.save(tmp_path / "model.whyfit")
    with serving(tmp_path / "model.whyfit") as server:
        answer = server.post("/predict", [{"body": "w1 w2"}, {"text": ""}])
        assert answer["predictions"] == model.predict(["w1 w2", ""]).tolist()
        assert server.post("/sample", [{"prompt": "w1"}], temperature=0)["samples"] == [model.sample("w1", 0)]
        assert "needs a string" in str(server.post("/predict", [{"body": 3}], 422))
        assert "fewer rows" in str(server.post("/sample", [{}] * 200, 422))


@pytest.mark.parametrize("seed", range(8))
def test_three_sentences_make_a_model(seed):
    model = train_ngrams(["The cat sat on the mat.", "The dog sat on the log.", "I like green eggs."], seed=seed)
    assert model.probability("sat", "the cat") > model.probability("eggs", "the cat") > 0
