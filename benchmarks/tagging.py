"""The CRF against python-crfsuite: on the same features, and from a file to tags with each side's own."""

import gzip
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pycrfsuite

from benchmarks.race import DATA, best_times, header, row
from whyfit.core.notes import Notes
from whyfit.text import train_tagger
from whyfit.text.tagging import scoring
from whyfit.text.tagging.conll import Tagged, by_sentence, read_tagged
from whyfit.text.tagging.features import Index
from whyfit.text.tagging.model import best_tags
from whyfit.text.tagging.sample import Sample
from whyfit.text.tagging.scheme import Scheme

ALGORITHMS = {
    "lbfgs": {"c1": 0.1, "c2": 0.1, "max_iterations": 100},
    "l2sgd": {"c2": 0.1, "max_iterations": 10},
    "ap": {"max_iterations": 10},
    "pa": {"max_iterations": 10},
}


def corpora(folder: Path) -> Iterator[tuple[str, Path, Path]]:
    """The last has the treebank's own 49 tags, and its files swap roles."""
    wnut, ewt = DATA / "tagging" / "wnut17", DATA / "tagging" / "ud_english_ewt"
    if not (wnut.exists() and ewt.exists()):
        return
    yield "wnut17", wnut / "train.conll.gz", wnut / "test.conll.gz"
    yield "ewt", ewt / "dev.conllu.gz", ewt / "test.conllu.gz"
    for part in ("test", "dev"):
        lines = (
            line.split("\t") for line in gzip.decompress((ewt / f"{part}.conllu.gz").read_bytes()).decode().split("\n")
        )
        rows = (f"{cells[1]}\t{cells[4]}" if cells[0] else "" for cells in lines if cells[0].isdigit() or not cells[0])
        (folder / part).write_text("\n".join(rows))
    yield "xpos", folder / "test", folder / "dev"


def usual_features(words: list[str]) -> list[list[str]]:
    """Those of crfsuite's tutorials: the word, its affixes and case, and its neighbours."""
    lower = ["<s>", *map(str.lower, words), "</s>"]
    case = ["", *(f"{word.istitle():d}{word.isupper():d}{word.isdigit():d}" for word in words), ""]
    return [
        [
            *("bias", f"w={lower[at]}", f"p={lower[at][:3]}", f"s2={lower[at][-2:]}", f"s3={lower[at][-3:]}"),
            *(
                f"c={case[at]}",
                f"-w={lower[at - 1]}",
                f"-c={case[at - 1]}",
                f"+w={lower[at + 1]}",
                f"+c={case[at + 1]}",
            ),
        ]
        for at in range(1, len(words) + 1)
    ]


def trainer_of(features: list[list[list[str]]], tagged: Tagged) -> pycrfsuite.Trainer:
    trainer = pycrfsuite.Trainer(verbose=False)
    for items, tags in zip(
        features, by_sentence([tagged.written[code] for code in tagged.codes], tagged.bounds), strict=True
    ):
        trainer.append(items, tags)
    return trainer


def train(trainer: pycrfsuite.Trainer, algorithm: str, path: Path) -> None:
    trainer.select(algorithm)
    trainer.set_params(ALGORITHMS[algorithm])
    trainer.train(str(path))


def opened(path: Path) -> pycrfsuite.Tagger:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return tagger


def score(scheme: Scheme, test: Tagged, tags: list[list[str]]) -> str:
    written, codes = np.unique([tag for own in tags for tag in own], return_inverse=True)
    return (
        f"{scoring.by_label(scheme, test.tags(scheme), scheme.encode(written.tolist(), codes, test.bounds)).f1():.4f}"
    )


def same_features(name: str, training: Tagged, test: Tagged, folder: Path) -> None:
    """Only the fit is timed, and no bias against O is chosen."""
    scheme, index = test.scheme(training.scheme()), Index()
    seen, unseen = (Sample.of(own, scheme, "crf", index, may_add=own is training) for own in (training, test))
    trainer = trainer_of(by_sentence(seen.features.astype(str).tolist(), seen.bounds), training)
    fit = partial(seen.fit, scheme, "crf", len(index.keys), 0)
    times = best_times({"ours": fit} | {own: partial(train, trainer, own, folder / own) for own in ALGORITHMS})
    crf, items = fit(), by_sentence(unseen.features.astype(str).tolist(), unseen.bounds)
    ours = score(
        scheme, test, [[scheme.tags[tag] for tag in best_tags(crf, crf.scores(unseen.features), test.bounds, 0)]]
    )
    for own in ALGORITHMS:
        theirs = score(scheme, test, [*map(opened(folder / own).tag, items)])
        show(name, "fit, same features", own, times["ours"], times[own], ours, theirs)


def whole_job(name: str, path: Path, test: Tagged, folder: Path) -> None:
    """`train_tagger` includes its diagnosis, for which it fits four more models."""

    def from_file(algorithm: str) -> None:
        tagged = read_tagged(path, None, Notes())
        features = [*map(usual_features, by_sentence(tagged.tokens, tagged.bounds))]
        train(trainer_of(features, tagged), algorithm, folder / algorithm)

    algorithms, tagger, sentences = ("lbfgs", "ap"), train_tagger(path), by_sentence(test.tokens, test.bounds)
    times = best_times({"ours": lambda: train_tagger(path)} | {own: partial(from_file, own) for own in algorithms})
    scheme, peers = test.scheme(tagger.scheme), {own: opened(folder / own) for own in algorithms}
    ours = score(scheme, test, tagger.tag(sentences))

    def tag(algorithm: str) -> list[list[str]]:
        return [peers[algorithm].tag(usual_features(words)) for words in sentences]

    for own in algorithms:
        show(name, "file to model, own features", own, times["ours"], times[own], ours, score(scheme, test, tag(own)))
    times = best_times({"ours": lambda: tagger.tag(sentences), "lbfgs": lambda: tag("lbfgs")})
    show(name, "tagging, own features", "lbfgs", times["ours"], times["lbfgs"], ours, score(scheme, test, tag("lbfgs")))


def show(name: str, work: str, algorithm: str, ours: float, theirs: float, *scores: str) -> None:
    row(name, work, algorithm, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}x", *scores)


def run(pattern: str) -> None:
    header("corpus", "work", "crfsuite's algorithm", "whyfit, s", "crfsuite, s", "speed", "our score", "its score")
    with tempfile.TemporaryDirectory() as temporary:
        for name, path, test_path in corpora(folder := Path(temporary)):
            test = read_tagged(test_path, None, Notes())
            if re.search(pattern, f"{name} same features"):
                same_features(name, read_tagged(path, None, Notes()), test, folder)
            if re.search(pattern, f"{name} own features"):
                whole_job(name, path, test, folder)
