"""scikit-learn's vectorisers with their counting done by kernels. Parameters and checks are its own."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, count, islice, repeat
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.feature_extraction import text as theirs
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l1, inplace_csr_row_normalize_l2

from whyfit.core.ahead import map_ahead
from whyfit.core.arrays import Array, Matrix
from whyfit.features import analysis
from whyfit.features.bags import count_bags
from whyfit.features.spans import starts_of

_BATCH = 2**20  # about this many terms
_FEW = 4_000  # characters, whose words Python counts sooner than the kernels can be called
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_STEPS = {"build_analyzer", "build_preprocessor", "build_tokenizer", "_word_ngrams", "_char_ngrams", "_char_wb_ngrams"}


class CountVectorizer(theirs.CountVectorizer):  # type: ignore[misc]
    """How often each term occurs in each document: scikit-learn's class of this name, and its matrices.

    >>> CountVectorizer().fit_transform(["to be or not to be", "be quick"]).toarray()
    array([[2, 1, 1, 0, 2],
           [1, 0, 0, 1, 0]])
    """

    def _count_vocab(self, raw_documents: Iterable[Any], fixed_vocab: bool) -> tuple[dict[Any, int], Matrix]:
        """Unless they are fixed, terms are numbered as they are met."""
        if (are_few := self._are_few(raw_documents)) and not fixed_vocab:
            return super()._count_vocab(raw_documents, fixed_vocab)  # type: ignore[no-any-return]
        analyse = self.build_analyzer()
        if are_few:
            return self.vocabulary_, self._counted_plainly(map(analyse, raw_documents))
        if not self._is_standard():
            listed = map(analyse, raw_documents)
            return self._counted(map(analysis.of_lists, iter(lambda: [*islice(listed, 1000)], [])), fixed_vocab)
        batches = map(self._prepared, self._batches(map(self.decode, raw_documents)))
        return self._counted(map_ahead(self._analyser(), batches), fixed_vocab)

    def _are_few(self, documents: Any) -> bool:
        few = _FEW if self.analyzer == "word" else _FEW // 8
        if self.input != "content" or not hasattr(documents, "__len__") or len(documents) > few // 32:
            return False
        return sum(map(length_hint, documents)) < few

    def _is_standard(self) -> bool:
        """Whether the terms are found by no function of the user's, given or inherited."""
        if any(map(callable, (self.analyzer, self.tokenizer, self.preprocessor, self.strip_accents))):
            return False
        is_inherited = all(getattr(type(self), step, 0) is getattr(CountVectorizer, step, 0) for step in _STEPS)
        return is_inherited and _STEPS.isdisjoint(vars(self)) and self.ngram_range[0] >= 1

    def _batches(self, texts: Iterable[str]) -> Iterator[list[str]]:
        n_sizes = self.ngram_range[1] - self.ngram_range[0] + 1
        room = _BATCH * (4 if self.analyzer == "word" else 1) // n_sizes
        batch, size = [], 0
        for text in texts:
            batch.append(text)
            size += len(text) + 1
            if size >= room:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _prepared(self, texts: list[str]) -> list[str]:
        if self.strip_accents not in (None, "unicode"):
            return list(map(self.build_preprocessor(), texts))
        texts = [text.lower() for text in texts] if self.lowercase else texts
        if self.strip_accents is None:
            return texts
        stripped = functools.cache(theirs.strip_accents_unicode)
        return [text if text.isascii() else _NOT_ASCII.sub(lambda run: stripped(run[0]), text) for text in texts]

    def _analyser(self) -> Callable[[list[str]], analysis.Numbered]:
        sizes = (int(self.ngram_range[0]), int(self.ngram_range[1]))
        if self.analyzer == "word":
            stop_words = self.get_stop_words() or ()
            return functools.partial(analysis.words, pattern=self.token_pattern, stop_words=stop_words, sizes=sizes)
        runs = analysis.characters if self.analyzer == "char" else analysis.characters_within_words
        return functools.partial(runs, sizes=sizes)

    def _counted(self, batches: Iterable[analysis.Numbered], fixed_vocab: bool) -> tuple[dict[Any, int], Matrix]:
        vocabulary = self.vocabulary_ if fixed_vocab else defaultdict(count().__next__)
        none = np.zeros(0, np.int32)
        parts = [(none, none, none)]
        for terms, block in batches:
            columns = map(vocabulary.get, terms, repeat(-1)) if fixed_vocab else map(vocabulary.__getitem__, terms)
            bags, counts = count_bags(block, np.fromiter(columns, np.int32, len(terms)))
            parts.append((counts, bags.ids, np.diff(bags.starts)))
        if not vocabulary:
            raise ValueError("empty vocabulary; perhaps the documents only contain stop words")
        counts, ids, lengths = map(np.concatenate, zip(*parts, strict=True))
        X = self._matrix(counts, ids, starts_of(lengths), len(vocabulary))
        return vocabulary if fixed_vocab else dict(vocabulary), X

    def _counted_plainly(self, lists: Iterable[Iterable[Any]]) -> Matrix:
        counts, ids, starts = list[int](), list[int](), [0]
        for terms in lists:
            bag = Counter(map(self.vocabulary_.get, terms))
            del bag[None]
            ids += sorted(bag)
            counts += map(bag.__getitem__, ids[starts[-1] :])
            starts.append(len(ids))
        return self._matrix(np.array(counts, np.int32), np.array(ids, np.int32), starts, len(self.vocabulary_))

    def _matrix(self, counts: Array, ids: Array, starts: ArrayLike, width: int) -> Matrix:
        kind = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        starts = np.array(starts, np.int32 if len(ids) < 2**31 else np.int64)
        return kind((counts, ids, starts), shape=(len(starts) - 1, width), dtype=self.dtype)

    def _sort_features(self, X: Matrix, vocabulary: dict[Any, int]) -> Matrix:
        """`vocabulary` is in the order of its numbers."""
        terms, columns = list(vocabulary), np.empty(len(vocabulary), X.indices.dtype)
        columns[sorted(range(len(terms)), key=terms.__getitem__)] = np.arange(len(terms))
        vocabulary.update(zip(terms, columns.tolist(), strict=True))
        X.indices, X.has_sorted_indices = columns.take(X.indices), False
        return X

    def _limit_features(self, X: Matrix, vocabulary: dict[Any, int], high: float, low: float, limit: int | None) -> Any:
        n_documents_with = np.bincount(X.indices, minlength=X.shape[1])
        kept = np.flatnonzero((n_documents_with >= low) & (n_documents_with <= high))
        if limit is not None and len(kept) > limit:
            kept = np.sort(kept[(-np.asarray(X.sum(axis=0)).ravel()[kept]).argsort()[:limit]])
        if not len(kept):
            raise ValueError("After pruning, no terms remain. Try a lower min_df or a higher max_df.")
        if len(kept) == X.shape[1]:
            return X
        columns = np.full(X.shape[1], -1)
        columns[kept] = np.arange(len(kept))
        columns = columns[np.fromiter(vocabulary.values(), np.int64, len(vocabulary))]
        terms = list(compress(vocabulary, (columns >= 0).tolist()))
        vocabulary.clear()
        vocabulary.update(zip(terms, columns[columns >= 0].tolist(), strict=True))
        return X[:, kept]


class TfidfVectorizer(theirs.TfidfVectorizer, CountVectorizer):  # type: ignore[misc]
    """Counts weighted by how rare each term is: scikit-learn's class of this name, and its matrices.

    >>> TfidfVectorizer(use_idf=False, norm="l1").fit_transform(["to be or to"]).toarray()
    array([[0.25, 0.25, 0.5 ]])
    """

    def transform(self, raw_documents: Iterable[Any]) -> Matrix:
        """Without a second check of the counts, which is most of the time that one document takes."""
        weighing = getattr(self, "_tfidf", None)
        if weighing is None or self.dtype not in (np.float32, np.float64):
            return super().transform(raw_documents)
        X = CountVectorizer.transform(self, raw_documents)
        if not X.shape[0]:
            raise ValueError("There are no documents to transform.")
        if weighing.sublinear_tf:
            X.data = np.log(X.data) + 1
        if hasattr(weighing, "idf_"):
            X.data *= weighing.idf_[X.indices]
        if weighing.norm is not None:
            (inplace_csr_row_normalize_l1 if weighing.norm == "l1" else inplace_csr_row_normalize_l2)(X)
        return X
