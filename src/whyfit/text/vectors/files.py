"""The word2vec text format: the number of words and their size, and then a word and its numbers on each line.

GloVe's files are the same without the first line.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from whyfit.core.arrays import Singles
from whyfit.core.errors import InputError, counted
from whyfit.core.files import PathLike
from whyfit.core.lines import Lines
from whyfit.core.notes import Notes
from whyfit.data.streams import Stream
from whyfit.data.writing import packing
from whyfit.text.vectors.model import WordVectors
from whyfit.text.vectors.reporting import unscored

_HEADER = re.compile(r"([0-9]{1,12})[ \t]+([0-9]{1,12})")
_BINARY = re.compile(rb"\d+ \d+\n[^\0\n]+ (?s:.{0,400})[\0-\x08]")
_GAP = re.compile(r"[ \t]+")  # a word may hold any other space
_ROWS_AT_ONCE = 10_000
_FORM = "A file of vectors has a word and its numbers on each line, with spaces between."


def load_vectors(path: PathLike, *, encoding: str | None = None) -> WordVectors:
    """Read vectors in the word2vec text format or in GloVe's, gzipped or not."""
    name, notes = "standard input" if path == "-" else repr(Path(path).name), Notes()
    stream = Stream(os.fspath(path), name if path == "-" else repr(os.fspath(path)))
    if is_model_file(stream.path):
        raise InputError(f"{name} is a model file. Open it with whyfit.load.")
    if _BINARY.match(stream.first_bytes()):
        raise InputError(f"{name} is in word2vec's binary format. Save it as text: in gensim, with binary=False.")
    stream.settle_encoding(encoding, notes)
    stream.head()
    words, vectors = _read(stream, name)
    firsts = {word: row for row, word in reversed([*enumerate(words)])}
    if len(firsts) < len(words):
        notes.add(f"Passed over {counted(len(words) - len(firsts), 'line')} of {name} whose word came before.")
        rows = sorted(firsts.values())
        words, vectors = [words[row] for row in rows], vectors[rows]
    subject = f"Vectors of size {vectors.shape[1]} for {counted(len(words), 'word')}, read from {name}."
    return WordVectors(Lines.of(words), vectors, None, None, unscored(subject, "their text is not known", notes))


def write_text(model: WordVectors, path: PathLike) -> None:
    with packing(path) as file:
        file.write(f"{len(model)} {model.size}\n".encode())
        for first in range(0, len(model), _ROWS_AT_ONCE):
            own = slice(first, first + _ROWS_AT_ONCE)
            words = pl.Series("word", model.words[own]).str.replace_all(" ", "_")
            table = pl.DataFrame(model.vectors[own], orient="row").insert_column(0, words)
            file.write(table.write_csv(include_header=False, separator=" ", quote_style="never").encode())


def is_model_file(path: Path) -> bool:
    with suppress(OSError), path.expanduser().open("rb") as file:
        return file.read(2) == b"PK" and b"manifest.json" in file.read(64)
    return False


def _numbered(stream: Stream) -> Iterator[list[tuple[int, str]]]:
    """The lines that are not blank, a chunk at a time."""
    first = 1
    for chunk in stream.chunks():
        lines = [line.strip(" \t") for line in chunk.split("\n")]
        yield [(number, line) for number, line in enumerate(lines, first) if line]
        first += len(lines) - 1


def _read(stream: Stream, name: str) -> tuple[list[str], Singles]:
    words, parts, n_promised, size = list[str](), list[Singles](), None, None
    for lines in _numbered(stream):
        if lines and size is None:
            if header := _HEADER.fullmatch(lines[0][1]):
                n_promised, size, lines = int(header[1]), int(header[2]), lines[1:]
            else:
                size = len(_GAP.split(lines[0][1])) - 1
        if lines:
            cut = [[*_GAP.split(line, 1), ""] for _, line in lines]
            words += [pieces[0] for pieces in cut]
            if (part := _as_numbers([pieces[1] for pieces in cut], size)) is None:
                number, line = next(
                    line for line, pieces in zip(lines, cut, strict=True) if _as_numbers(pieces[1:2], size) is None
                )
                raise InputError(f"Line {number:,} of {name} {_fault(line, size)}. {_FORM}")
            parts.append(part)
    if not words:
        raise InputError(f"{name} has no vectors. {_FORM}")
    if n_promised not in (None, len(words)):
        raise InputError(
            f"The first line of {name} promises {n_promised:,} words, but it has {len(words):,}. "
            "If it is meant to be cut short, mend or remove that line."
        )
    return words, np.concatenate(parts)


def _as_numbers(texts: list[str], size: int | None) -> Singles | None:
    if not all(map(str.strip, texts)):
        return None
    try:
        numbers = np.loadtxt(texts, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return numbers if numbers.shape == (len(texts), size) and np.isfinite(numbers).all() else None


def _fault(line: str, size: int | None) -> str:
    cells = _GAP.split(line)[1:]
    if wrong := next((cell for cell in cells[:2000] if _as_numbers([cell], 1) is None), None):
        return f"has {wrong[:30]!r} where a finite number belongs"
    return f"has {counted(len(cells), 'number')} where {size:,} belong" if size else "has no numbers"
