"""Text as counts of hashed terms, and their TF-IDF weights.

The terms are words and pairs of words, and runs of two to five characters within a word. Counting needs no fitting, so
it is done once for all folds. A model keeps only the terms' hashes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyfit.core.arrays import Array, Floats, Ints, Matrix, Singles, require
from whyfit.core.kernel import inlined, kernel
from whyfit.core.products import Rows
from whyfit.data import categories
from whyfit.features.pipeline import Pipeline

N_TERMS = 2**21  # words have the lower half, and runs of characters the upper

_LONGEST = 20_000  # characters of a cell
_SPELLED = 1_000  # characters at the start of a cell, from which runs are taken
_SPACE = 32
_MOST_COEFFICIENTS = 3_000_000
_PRIME = np.uint64(0x9E3779B97F4A7C15)


def tokens(values: pl.Series) -> pl.Series:
    """Each cell as a list of lower-case words and punctuation marks. In Chinese and Japanese, a character is a word."""
    return Pipeline(punctuation=True).tokens(categories.as_text(values).str.slice(0, _LONGEST))


def count_terms(columns: Sequence[pl.Series], takes_runs: bool) -> Matrix:
    """A CSR matrix with a row of `N_TERMS` counts for each row of the columns, whose terms are kept apart."""
    from scipy import sparse

    cells = pl.DataFrame([tokens(column).list.join(" ").fill_null("").str.pad_end(1) + " " for column in columns])
    lengths = cells.select(pl.all().str.len_chars()).to_numpy().astype(np.int64, order="C")
    text = " " + cells.select(pl.concat_str(pl.all()).str.join("")).item()
    room = int(lengths.sum() + 4 * takes_runs * np.minimum(lengths, _SPELLED).sum())
    out = Rows(np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(len(lengths) + 1, np.int64))
    letters, places = np.frombuffer(text.encode("utf-32-le"), np.uint32), np.zeros(N_TERMS, np.uint32)
    _count(letters, lengths, _SPELLED * takes_runs, places, out)
    n_entries = out.starts[-1]
    return sparse.csr_array((out.values[:n_entries], out.columns[:n_entries], out.starts), (len(lengths), N_TERMS))


def no_counts(n_rows: int) -> Matrix:
    """Those of empty texts."""
    from scipy import sparse

    return sparse.csr_array((n_rows, N_TERMS), dtype=np.float32)


@kernel
def _count(letters: Array, lengths: Ints, n_spelled: int, places: Array, out: Rows) -> None:
    """`letters` is a space, and then each cell's tokens with a space after each."""
    start, end = 1, 0
    for row in range(len(lengths)):
        first = end
        for column in range(lengths.shape[1]):
            salt = np.uint64(column + 1) * _PRIME
            word, last_word = salt, np.uint64(0)
            for i in range(start, start + lengths[row, column]):
                if letters[i] != _SPACE:
                    word = _mixed(word, letters[i])
                elif word != salt:
                    end = _add(word, 0, first, end, places, out)
                    if last_word:
                        end = _add(_mixed(last_word * _PRIME, word), 0, first, end, places, out)
                    word, last_word = salt, word
                run = _mixed(salt, letters[i])
                for back in range(1, 5 if i - start < n_spelled else 0):
                    run = _mixed(run, letters[i - back])
                    end = _add(run, N_TERMS // 2, first, end, places, out)
                    if letters[i - back] == _SPACE:
                        break
            start += lengths[row, column]
        out.starts[row + 1] = end


@inlined
def _mixed(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ np.uint64(value)) * _PRIME
    return state ^ (state >> np.uint64(29))


@inlined
def _add(state: np.uint64, offset: int, first: int, end: int, places: Array, out: Rows) -> int:
    """Count a term in the row whose entries lie from `first` to `end`; `places` is one past each term's last entry."""
    term = offset + np.int64((state * _PRIME) >> np.uint64(44))
    if places[term] > first:
        out.values[places[term] - 1] += 1
        return end
    out.values[end], out.columns[end], places[term] = 1, term, end + 1
    return end + 1


@dataclass(frozen=True)
class Tfidf:
    """`(1 + log(count)) * weight` for each term that is kept. A row's words have a length of 1, and so do its runs."""

    terms: Array  # int32, ascending
    weights: Singles

    def __post_init__(self) -> None:
        require(self.terms, np.int32, None)
        require(self.weights, np.float32, len(self.terms))
        if np.any((self.terms < 0) | (self.terms >= N_TERMS)) or not np.isfinite(self.weights).all():
            raise ValueError("the terms are not well formed")

    @staticmethod
    def fit(counts: Matrix, n_outputs: int, takes_runs: bool, is_second: Array | None = None) -> "Tfidf":
        """Terms in two rows or more. Given two classes, a term weighs its log ratio (Wang and Manning 2012)."""
        n_rows_with = np.bincount(counts.indices, minlength=N_TERMS)
        terms = np.flatnonzero(n_rows_with[: N_TERMS if takes_runs else N_TERMS // 2] > 1)
        terms = np.sort(terms[np.argsort(-n_rows_with[terms], kind="stable")[: _MOST_COEFFICIENTS // n_outputs]])
        weights = 1 + np.log((1 + counts.shape[0]) / (1 + n_rows_with[terms]))
        if is_second is not None:
            second = np.bincount(counts[np.flatnonzero(is_second)].indices, minlength=N_TERMS)[terms] + 1.0
            first = n_rows_with[terms] + 2 - second
            weights = np.abs(np.log(second / second.sum() / (first / first.sum()))) + 0.1
        return Tfidf(terms.astype(np.int32), weights.astype(np.float32))

    def apply(self, counts: Matrix, dense: Floats) -> Matrix:
        """CSR rows: the terms, and then the columns of `dense`."""
        from scipy import sparse

        rows, singles = Rows.of(counts, np.float32), np.require(dense, np.float32, ["C", "W"])
        if counts.shape != (len(dense), N_TERMS):
            raise ValueError("These are not the counts of these rows.")
        room = len(rows.values) + np.count_nonzero(dense) + 1
        out = Rows(np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(len(dense) + 1, np.int64))
        _weigh(rows, self._places, np.append(self.weights, np.float32(0)), singles, out)
        n_entries, shape = out.starts[-1], (len(dense), len(self.terms) + dense.shape[1])
        return sparse.csr_array((out.values[:n_entries], out.columns[:n_entries], out.starts), shape)

    @property
    def _places(self) -> Array:
        """Of each term among those kept; or just past them."""
        places = np.full(N_TERMS, len(self.terms), np.uint32)
        places[self.terms] = np.arange(len(self.terms))
        return places


@kernel
def _weigh(counts: Rows, places: Array, weights: Singles, dense: Singles, out: Rows) -> None:
    end, n_terms = 0, len(weights) - 1
    for row in range(len(dense)):
        for half in range(2):
            first, square = end, 1e-30
            for entry in range(np.uint64(counts.starts[row]), np.uint64(counts.starts[row + 1])):
                term, count = np.uint32(counts.columns[entry]), counts.values[entry]
                place = places[term] if term // (N_TERMS // 2) == half else np.uint32(n_terms)
                value = weights[place] * (np.float32(1) + np.log(count) if count > 1 else np.float32(1))
                out.values[end], out.columns[end] = value, place
                square, end = square + value * value, end + int(place < n_terms)
            for i in range(first, end):
                out.values[i] /= np.sqrt(square)
        for column in range(dense.shape[1]):
            out.values[end], out.columns[end] = dense[row, column], n_terms + column
            end += dense[row, column] != 0
        out.starts[row + 1] = end
