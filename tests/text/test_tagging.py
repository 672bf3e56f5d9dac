import gzip
import json
import subprocess
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import whyfit
from tests.servers import WHYFIT, serving
from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.text import redact, train_tagger
from whyfit.text.tagging import raw, redacting, scoring
from whyfit.text.tagging.conll import by_sentence, read_tagged
from whyfit.text.tagging.finding import Span
from whyfit.text.tagging.rules import as_rules, matches
from whyfit.text.tagging.scheme import Scheme

FORMS = ["we met PER in LOC .", "PER did n't like LOC .", "they flew to LOC with PER today", "it 's # 1 for PER !"]
TEXT = "we met Zoë Quill in Oslo.  they flew to Lima with Bo Ek today"


def write_corpus(path, n_sentences=400, seed=0):
    random, lines = np.random.default_rng(seed), []
    for form in random.choice(FORMS, n_sentences):
        for word in form.split():
            size = {"PER": 2, "LOC": 1}.get(word, 0)
            names = ["".join(random.choice([*"abdeiklmnorstuz"], random.integers(2, 7))).title() for _ in range(size)]
            lines += [f"{name}\t{place}-{word}" for name, place in zip(names, "BI", strict=False)] or [f"{word}\tO"]
        lines.append("")
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("tagging") / "names.conll")


@pytest.fixture(scope="module")
def tagger(corpus):
    return train_tagger(corpus)


@pytest.fixture
def parse(tmp_path):
    def parse(content):
        (path := tmp_path / "tagged").write_bytes(content if isinstance(content, bytes) else content.encode())
        tagged = read_tagged(path, None, Notes())
        scheme = tagged.scheme()
        pairs = [f"{token}/{scheme.tags[tag]}" for token, tag in zip(tagged.tokens, tagged.tags(scheme), strict=True)]
        return [*map(" ".join, by_sentence(pairs, tagged.bounds))]

    return parse


def conllu(*rows):
    return "".join(f"{number}\t{word}\t_\t{tag}\tXX\t_\t_\t_\t_\t_\n" for number, word, tag in map(str.split, rows))


def run(*arguments, **options):
    return subprocess.run([*WHYFIT, *map(str, arguments)], capture_output=True, check=False, **options)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("-DOCSTART- -X- O\n\nA NN I-X\nb  NN I-X\nc NN B-X\n\n\nd NN I-X", ["A/B-X b/I-X c/B-X", "d/B-X"]),
        ("a\tS-X\nb\tB-X\nc\tE-X\nd\tI-X\ne\tU-Y-Z\n", ["a/B-X b/B-X c/I-X d/B-X e/B-Y-Z"]),
        ("#\tO\n#go\tB-X\nNew York\tI-X\n\t\n#\tO\n", ["#/O #go/B-X New York/I-X", "#/O"]),
        ("# sent_id = 1\n# two words\n# O\na B\n\n# text = b\nb I\n", ["#/O a/B", "b/B"]),
        (gzip.compress("\ufeffé N \r\nb V\r\n\r\n".encode()), ["é/N b/V"]),
        ("# text = x\n" + conllu("1-2 du _", "1 de ADP", "2 le DET", "2.1 x _", "3 # SYM"), ["de/ADP le/DET #/SYM"]),
    ],
)
def test_formats(parse, content, expected):
    assert parse(content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no tagged sentences"),
        ("a\tO\n\nb\nc\tB-X\n", "line 3: 'b' has 1 column where 2"),
        ("a N O\nb O\nc N O\n", "line 2"),
        ("a O\n#\nc O\n", "line 2"),
        ("just\nwords\n", "line 1"),
        (conllu("1 a X", "2 b X") + "3\tc\n", "line 3"),
        (conllu("1 a X", "2 b _"), "line 2: the fourth column"),
        ("a B-X\nb O\n" * 50 + "c 0\n", "line 101: '0' is not an entity's tag"),
        ("".join(f"a t{n}\n" for n in range(600)), "limit is 500"),
    ],
)
def test_bad_files(parse, content, message):
    with pytest.raises(InputError, match=message):
        parse(content)


def test_scores_agree_with_sets_of_spans():
    random, scheme, bounds = np.random.default_rng(0), Scheme(("X", "Y"), True), np.arange(0, 601, 6)
    truth, tags = (scheme.encode(scheme.tags, random.integers(5, size=600), bounds) for _ in range(2))

    def spans(numbers):
        found = []
        for at, tag in enumerate(scheme.tags[number] for number in numbers):
            if tag != "O":
                found.append((*found.pop(), at) if tag[0] == "I" else (tag, at))
        return {*found}

    true, given = spans(truth), spans(tags)
    assert scoring.tally(scheme, truth, tags, bounds).f1() == 2 * len(true & given) / (len(true) + len(given)) > 0


@pytest.mark.parametrize("method", ["crf", "hmm"])
def test_it_learns_and_survives_its_file(corpus, method, tmp_path):
    with threads.limit(1):
        train_tagger(corpus, method).save(tmp_path / "one")
    train_tagger(corpus, method).save(tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()
    loaded = whyfit.load(tmp_path / "two")
    assert loaded.tag([[], ["we", "met", "Xi", "Qy", "in", "Ürümqi", "."], []]) == [
        [],
        ["O", "O", "B-PER", "I-PER", "O", "B-LOC", "O"],
        [],
    ]
    assert loaded.tag([]) == []
    assert loaded.diagnosis.score.low > 0.9 > 0.5 > loaded.diagnosis.baselines["most_frequent_tag"].high
    assert {"confusions", "unknown", "learning_curve"} <= loaded.diagnosis.details.keys()
    words = ["Ab", "Xo", "in", "", "\ud800", "东京", "T-1", "x" * 5000]
    soup = [[words[at] for at in row] for row in np.random.default_rng(0).integers(len(words), size=(200, 7))]
    for model in (loaded, loaded.with_rules({"PER": r"\d \w", "id": "Xo"})):
        for tags in model.tag(soup):
            assert len(tags) == 7
            assert all(tag[0] != "I" or before[1:] == tag[1:] for before, tag in pairwise(["O", *tags]))


def test_a_test_file_is_scored_by_the_model_that_is_returned(corpus, tmp_path):
    test = write_corpus(tmp_path / "test", 60, seed=1)
    test.write_text(test.read_text().replace("today\tO", "today\tB-DAY"))
    model = train_tagger(corpus, test=test)
    assert model.evaluate(test).metrics == model.diagnosis.metrics
    assert model.diagnosis.details["labels"]["DAY"]["recall"] == 0
    assert train_tagger(corpus, "hmm", test=corpus).diagnosis.verdict == "suspect"


@pytest.mark.parametrize("content", ["a X\nb Y\n", "a B-X\nb O\n\n" * 40, "a B-X\n\nb O\n\nc O\n"])
def test_tiny_files_train_and_admit_it(content, tmp_path):
    (tmp_path / "tiny").write_text(content)
    diagnosis = train_tagger(tmp_path / "tiny").diagnosis
    assert (diagnosis.verdict, diagnosis.score.low, diagnosis.score.high) == ("cannot_tell", 0, 1)
    assert "Cannot tell" in diagnosis.to_html()


def test_random_tags_score_as_chance(tmp_path):
    pairs = np.random.default_rng(0).integers([5000, 2], size=(300, 8, 2))
    (tmp_path / "noise").write_text(
        "".join("".join(f"w{word} t{tag}\n" for word, tag in own) + "\n" for own in pairs) * 2
    )
    assert train_tagger(tmp_path / "noise").diagnosis.score.value < 0.58


def test_raw_text_gives_offsets(tagger, tmp_path, monkeypatch):
    expected = [("Zoë Quill", "PER"), ("Oslo", "LOC"), ("Lima", "LOC"), ("Bo Ek", "PER")]
    spans = tagger.predict(TEXT)
    assert [(TEXT[span.start : span.end], span.label) for span in spans] == expected
    assert tagger.predict(["", TEXT, None, " \n"]) == [[], spans, [], []]
    table = tagger.predict_table([{"id": 7, "note": ""}, {"id": 8, "note": TEXT}], "id")
    assert table.row(1) == (8, 2, 20, 24, "LOC", "Oslo")
    (tmp_path / "a.txt").write_text(f"\n\n{TEXT}\n")
    assert tagger.predict_table(tmp_path / "a.txt").row(1) == (3, 22, 26, "LOC", "Oslo")
    monkeypatch.setattr(raw, "_PIECE", 100)
    assert [span.text for span in tagger.predict(f"{TEXT}\n" * 5)] == [span.text for span in spans] * 5


def test_raw_text_is_cut_as_the_training_file_was(tagger):
    (tokens,) = raw.tokens_in("Dr. Bo didn’t go. It's x\nend", tagger.are_known)
    expected = [["Dr", ".", "Bo", "did", "n’t", "go", "."], ["It", "'s", "x"], ["end"]]
    assert by_sentence(tokens.words, tokens.bounds) == expected


def test_rules_are_stored_and_overrule(tagger, tmp_path):
    tagger.with_rules({"capital": ["Oslo", "L[a-z]+"]}).save(tmp_path / "model")
    loaded = whyfit.load(tmp_path / "model")
    assert loaded.predict(TEXT)[1] == Span(20, 24, "capital", "Oslo")
    assert loaded.tag([["we", "met", "Lu", "Qy"]]) == [["O", "O", "B-capital", "B-PER"]]


def test_patterns_cannot_hang_and_long_texts_lose_no_match():
    assert matches(as_rules({"x": "(a+)+b"}), ["a" * 100_000]) == [[]]
    assert matches(as_rules({"x": "a+"}), ["\0é" + "a" * 20_000]) == [[(2, 20_002, "x")]]
    assert [each.start for each in matches(as_rules({"x": r"\b\d{6}\b"}), ["123456 " * 3000])[0]] == [
        *range(0, 21_000, 7)
    ]


@pytest.mark.parametrize(
    "rules", [{"x": "("}, {"x": "a*"}, {"x": "(?<=a)b"}, {"x": "(a{999}){9999}"}, {"": "a"}, ["ab"]]
)
def test_bad_rules(rules):
    with pytest.raises(InputError):
        as_rules(rules)


def test_bad_calls(tagger, corpus):
    for sentences in ["a text", ["a", "b"], [[1]], None]:
        with pytest.raises(InputError, match="list of sentences"):
            tagger.tag(sentences)
    with pytest.raises(InputError, match="Did you mean 'crf'"):
        train_tagger(corpus, "crff")
    with pytest.raises(ValueError, match="do not fit"):
        replace(tagger, scheme=Scheme(("PER",), True))


@pytest.mark.parametrize(
    "number",
    [
        *("(415) 555-0132", "415.555.0132", "1-800-555-0199", "555-0132", "4155550132", "+1 415 555 0132"),
        *("+44 (0)20 7946 0958", "020 7946 0958", "07700 900123", "+33 1 23 45 67 89", "01 23 45 67 89", "+4930901820"),
        *("(+44) 20 7946 0958", "+49 (0) 30 / 123456", "0044 (0)20 7946 0958", "+33\u202f6\u202f12\u202f34\u202f5678"),
        *("14155550132", "415 - 555 - 0132", "415/555-0132", "06-12345678", "0470 12 34 56", "0171 123 45 67"),
        *("020.7946.0958", "+" + "\u0669\u0667\u0661" * 4, "+14155550132 020 7946 0958", "415\u2011555\u20110132"),
    ],
)
def test_phone_numbers(number):
    assert redact(f"Call {number}, or {number}.") == "Call [PHONE], or [PHONE]."


def test_contacts_that_touch_letters_or_have_odd_ones():
    assert redact("call09050000327 or 415-555-0132x12") == "call[PHONE] or [PHONE]x12"
    assert set(redact(["john.o’neil@x.com", "ada&bob@x.com", "山田@example.jp", "ada@例え.jp", "ada\uff20x.org"])) == {
        "[EMAIL]"
    }


def test_amounts_and_dates_are_no_phone_numbers():
    assert redact(text := "$250-1050, 500-1000 people, +1 234 567 €, +37.774929, 01.02.24 10.30") == text


def test_json_is_not_masked_as_plain_text(tmp_path):
    (path := tmp_path / "notes.jsonl").write_text('{"t": "hi\\n4155550132"}\n')
    assert b"--column" in subprocess.run([*WHYFIT, "text", "redact", path], capture_output=True).stderr


def test_redaction_changes_nothing_else_and_says_what_it_misses(tagger, caplog):
    redacting._say_once.cache_clear()
    plain = " On 2024-01-15 10:30, 01.02.2024,\r\n\t1999-2004: $1,234,567.89, 3.2415926535 at 10.0.0.1 @bo \0\ud800"
    assert redact([plain, "<o'neil+x@mail.exämple.org>.", "请写信给a@b.cn谢谢"]) == [
        plain,
        "<[EMAIL]>.",
        "请写信给[EMAIL]谢谢",
    ]
    assert "Names were not masked" in caplog.text
    assert redact(TEXT, tagger) == "we met [NAME] in Oslo.  they flew to Lima with [NAME] today"
    assert "recall of 'PER' was 100%" in caplog.text
    assert redact(TEXT, tagger, labels="LOC", rules={"X": "ma with"}).endswith("to [LOC] Bo Ek today")


def test_the_commands(corpus, tmp_path):
    model, source, out = tmp_path / "model.whyfit", tmp_path / "in.txt", tmp_path / "out.txt"
    trained = run("text", "tagger", corpus, "--out", model, "--rule", r"id=T=\d+", "--json")
    assert json.loads(trained.stdout)["metric"] == "f1"
    source.write_bytes(before := "\ufeffwe met Zoë Quill in Oslo.\r\nT=12 a@b.org".encode("utf-16-be"))
    assert b"1 [NAME]" in run("text", "redact", source, "--tagger", model, "--out", out).stdout
    assert out.read_bytes() == "\ufeffwe met [NAME] in Oslo.\r\n[id] [EMAIL]".encode("utf-16-be")
    assert (run("text", "redact", source, "--out", source).returncode, source.read_bytes()) == (2, before)
    table = run("text", "redact", "-", "--column", "b", input=b"a,b\nx@y.org,to x@y.org\n007,\n")
    assert table.stdout == b"a,b\nx@y.org,to [EMAIL]\n007,\n"
    with serving(model) as server:
        answer = server.post("/predict", [{"text": TEXT}, {"text": ""}])["predictions"]
        assert (answer[0][1], answer[1]) == ({"start": 20, "end": 24, "label": "LOC", "text": "Oslo"}, [])
        assert "needs a string" in str(server.post("/predict", [{"text": 1}], status=422))
