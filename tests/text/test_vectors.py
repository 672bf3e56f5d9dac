import gzip
import json
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr

import whyfit
from tests.servers import serving
from whyfit.cli.app import main
from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.data.documents import Documents
from whyfit.features.pipeline import Pipeline
from whyfit.text import load_vectors, train_vectors
from whyfit.text.corpus import Corpus
from whyfit.text.vectors.heldout import HeldOut

STEMS, ENDINGS = ["walk", "jump", "cook", "sing", "read", "paint"], ["ing", "ers", "able"]
QUESTIONS = [[a + x, a + y, b + x, b + y] for a, b in permutations(STEMS, 2) for x, y in permutations(ENDINGS, 2)]


@cache
def texts():
    """A word stands between two that go with its stem and two that go with its ending."""
    rng = np.random.default_rng(0)
    return [
        f"s{s}x{a} e{e}x{b} {STEMS[s]}{ENDINGS[e]} s{s}x{c} e{e}x{d}"
        for s, e, a, b, c, d in rng.integers([6, 3, 8, 8, 8, 8], size=(6000, 6))
    ]


@cache
def trained(**options):
    with threads.limit(1):
        return train_vectors(texts(), size=24, sample=0, **options)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(arguments.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize("options", [{}, {"negatives": 0}, {"method": "cbow"}, {"method": "glove"}, {"subwords": True}])
def test_planted_analogies_are_solved_and_held_out_text_beats_frequency(options):
    model = trained(**options)
    scores = model.evaluate([*QUESTIONS, ["no", "such", "words", "here"]])
    assert scores.score.value > 0.6  # of chance, 0.01
    assert scores.metrics["coverage"].value == len(QUESTIONS) / (len(QUESTIONS) + 1)
    assert scores.score.value == np.mean(
        [model.analogy(*question[:3])[0].word == question[3] for question in QUESTIONS]
    )
    assert model.diagnosis.verdict == "good"
    assert model.diagnosis.score.low > 0.1 == pytest.approx(model.diagnosis.baselines["frequency"].value, abs=0.04)


def test_words_in_no_order_give_no_signal():
    words = np.random.default_rng(0).zipf(1.3, 60_000) % 500
    with threads.limit(1):
        diagnosis = train_vectors([" ".join(f"w{word}" for word in words)], size=16, epochs=3).diagnosis
    assert diagnosis.verdict == "no_signal"
    assert diagnosis.score.low < 0.1 < diagnosis.score.high


def test_held_out_words_are_missing_from_training():
    corpus = Corpus.read(Documents.open(texts()), Pipeline())
    held_out = HeldOut(corpus, 0)
    whole, rest = (np.concatenate([b.ids for b in own]) for own in (corpus.blocks(), held_out.training_blocks()))
    assert_array_equal(whole[rest != whole], held_out.words)
    assert len(held_out.words) == 0.02 * corpus.n_tokens


def test_neighbors_are_the_greatest_cosines():
    model = trained()
    cosines = sorted(((model.similarity("walking", word), word) for word in model.words), reverse=True)[1:]
    found = model.neighbors("Walking", 1000)
    assert [word for word, _ in found[:5]] == [word for _, word in cosines[:5]]
    assert_allclose([cosine for _, cosine in found], [cosine for cosine, _ in cosines], atol=1e-5)


def test_an_unknown_word_has_its_subwords_or_an_error(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'painters'"):
        trained().neighbors("painterz")
    trained(subwords=True).save(tmp_path / "model")
    model = whyfit.load(tmp_path / "model")
    assert "painted" not in model
    assert model.neighbors("painted")[0].word.startswith("paint")
    for word in ["", "ζζζ", "\ud800", "two words"]:
        with pytest.raises(InputError, match="no vector"):
            model.vector(word)


def test_similarity_is_spearmans_correlation_on_the_covered_pairs(tmp_path):
    model, path = trained(), tmp_path / "pairs.tsv"
    pairs = [(a, b, place % 7 + 0.5) for place, (a, b, *_) in enumerate(QUESTIONS[:60])]
    lines = [
        "# a comment",
        "one\tother\tscore",
        *(f"{a.upper()}\t{b}\t{score}" for a, b, score in pairs),
        "no\tword\t1",
    ]
    path.write_text("\n".join(lines))
    scores = model.evaluate(path)
    expected = spearmanr([model.similarity(a, b) for a, b, _ in pairs], [score for *_, score in pairs])[0]
    assert scores.score.low < scores.score.value == pytest.approx(expected, abs=0.02)
    assert scores.metrics["coverage"].value == 60 / 61
    path.write_text("\n".join([*lines, "walking\tjumping"]))
    with pytest.raises(InputError, match="Line 64"):
        model.evaluate(path)
    with pytest.raises(InputError, match="cover 0 of"):
        model.evaluate([["a", "b", 1]] * 5)


def test_the_text_format_keeps_every_bit_with_or_without_its_header(tmp_path):
    model = trained()
    model.save_text(tmp_path / "v.vec.gz")
    header, rest = gzip.decompress((tmp_path / "v.vec.gz").read_bytes()).decode().split("\n", 1)
    assert header == f"{len(model)} 24"
    (tmp_path / "glove.txt").write_bytes(rest.replace("\n", " \r\n").encode())
    for name in ("v.vec.gz", "glove.txt"):
        loaded = load_vectors(tmp_path / name)
        assert loaded.words == model.words
        assert_array_equal(loaded.vectors, model.vectors)


def test_odd_words_are_read_and_the_first_of_two_is_kept(tmp_path):
    (tmp_path / "v").write_text('# 1 0\n" 0 1\n1\xa02 0 0\nParis 1 1\n# 5 5\n', encoding="utf-8")
    model = load_vectors(tmp_path / "v")
    assert model.words == ["#", '"', "1\xa02", "Paris"]
    assert model.similarity("paris", "#") == pytest.approx(0.5**0.5)
    assert model.similarity("1\xa02", "#") == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2 2\na 1 2\n\nb 1\n", "Line 4 .* 1 number where 2"),
        (b"a 1 2\nb 1 2 3\n", "Line 2 .* 3 numbers"),
        (b"a 1 2\nb nan 2\n", "Line 2 .* 'nan'"),
        (b"a\nb\n", "Line 1 .* no numbers"),
        (b"3 2\na 1 2\n", "promises 3"),
        (b"", "no vectors"),
        (b"1 2\na " + np.ones(2, np.float32).tobytes(), "binary"),
    ],
)
def test_a_bad_file_is_refused_by_its_line(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_vectors(tmp_path / "v")


@pytest.mark.parametrize("options", [{}, {"negatives": 0}, {"method": "glove"}, {"subwords": True}])
def test_a_tiny_corpus_is_not_scored(options):
    model = train_vectors(["a b"], min_count=1, **options)
    assert model.diagnosis.verdict == "cannot_tell"
    assert model.neighbors("a")[0].word == "b"
    assert "<svg" in model.diagnosis.to_html()


@pytest.mark.parametrize(
    ("source", "message"),
    [([], "no words"), (["a b"], "min-count"), (["a a a a a"], "two different"), (["a", "b"] * 5, "longer documents")],
)
def test_a_corpus_without_pairs_is_refused(source, message):
    for method in ("skipgram", "glove"):
        with pytest.raises(InputError, match=message):
            train_vectors(source, method=method)


def test_the_commands_take_a_model_or_a_text_file(run):
    Path("verbs.txt").write_text("\n".join(texts()))
    Path("questions.txt").write_text("\n".join([": verbs", *map(" ".join, QUESTIONS)]))
    assert "Verdict" in run("text vectors verbs.txt --size 24 --sample 0")
    assert "walking" in Path("verbs.html").read_text(encoding="utf-8")
    run("text convert-vectors verbs.whyfit verbs.vec")
    run("text convert-vectors verbs.vec again.whyfit")
    for command in ("neighbors {} walking", "analogy {} walking walkers cooking -k 2", "similarity {} walking reading"):
        names = "verbs.whyfit", "verbs.vec", "again.whyfit"
        assert len({run(f"text {command.format(name)} --json") for name in names}) == 1
    assert json.loads(run("evaluate again.whyfit questions.txt --json"))["metrics"]["accuracy in verbs"]["value"] > 0.8
    assert "no vector" in run("text neighbors verbs.vec zzz", 2)
    assert "Line 1" in run("text neighbors verbs.txt walking", 2)


def test_a_server_answers_null_for_an_unknown_word(tmp_path):
    (model := trained()).save(tmp_path / "model")
    with serving(tmp_path / "model") as server:
        answer = server.post("/neighbors", [{"word": "walking"}, {"word": "zzz"}], k=2)
        assert answer["neighbors"] == [[near._asdict() for near in model.neighbors("walking", 2)], None]
        assert "zzz" in answer["warnings"][0]
        assert server.post("/vector", [{"word": "walking"}])["vectors"] == [model.vector("walking").tolist()]
        server.post("/analogy", [{"a": "walking", "b": 3}], 422)
