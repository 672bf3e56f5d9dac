"""The ARPA text format, which speech recognisers and other n-gram toolkits read."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import polars as pl

from whyfit.learners.ngrams.backoff import BackOff
from whyfit.learners.ngrams.sentences import START

_LINES_AT_ONCE = 200_000
_NEVER = -99.0  # the format's stand-in for the logarithm of 0


def write_arpa(model: BackOff, names: Sequence[str], file: BinaryIO) -> None:
    """`names` has one for each symbol."""
    firsts, orders, spellings = model.firsts, range(1, model.order + 1), pl.Series(names)
    sizes = "".join(f"ngram {order}={firsts[order + 1] - firsts[order]}\n" for order in orders)
    file.write(f"\\data\\\n{sizes}".encode())
    for order in orders:
        file.write(f"\n\\{order}-grams:\n".encode())
        for first in range(firsts[order], firsts[order + 1], _LINES_AT_ONCE):
            nodes = np.arange(first, min(first + _LINES_AT_ONCE, firsts[order + 1]), dtype=np.int32)
            ngrams, prefixes = spellings.gather(model.symbols[nodes]), nodes
            for _ in range(order - 1):
                prefixes = (np.searchsorted(model.starts, prefixes, "right") - 1).astype(np.int32)
                ngrams = spellings.gather(model.symbols[prefixes]) + " " + ngrams
            lines = {"log": np.where(nodes == START, _NEVER, np.log10(model.probabilities[nodes])), "ngram": ngrams}
            if order < model.order:
                lines["weight"] = np.log10(model.weights[nodes])
            text = pl.DataFrame(lines).write_csv(
                include_header=False, separator="\t", quote_style="never", float_precision=7
            )
            file.write(text.encode())
    file.write(b"\n\\end\\\n")
