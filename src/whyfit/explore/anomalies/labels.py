"""A column that says which rows are known to be anomalies."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.core.errors import InputError, listing
from whyfit.core.intervals import Estimate, Statistic, share_of
from whyfit.core.metrics import METRICS
from whyfit.data import categories, numbers
from whyfit.data.cells import Cells
from whyfit.data.splits import at_most

UNLABELLED, NORMAL, ANOMALY = -1, 0, 1

_SYNONYMS = dict.fromkeys(["true", "t", "yes", "y"], "1") | dict.fromkeys(["false", "f", "no", "n"], "0")
_NORMAL_WORD = re.compile(r"0$|(no[nt]?|ok|okay|good|pass|passed)\b|normal|nominal|benign|inlier|legit|genuine|healthy")
_LABEL_NAME = re.compile(r"(?i)anomal|outlier|fraud|attack|^(is[\W_]?)?(label|class|target|y|fault|failure|defect)s?$")
_MOST_SCORED = 20_000  # of each class


@dataclass(frozen=True)
class Labels:
    column: str
    normal: str
    anomaly: str

    @staticmethod
    def find(cells: Cells, name: str) -> "Labels":
        """The normal rows are those marked 0, false, no or with a word such as "normal"; or else the commoner ones."""
        column = cells.find(name)
        counts = _words(cells.frame[column]).drop_nulls().alias("word").value_counts()
        words: list[str] = counts.sort("count", "word", descending=True)["word"].to_list()
        if len(words) != 2:
            raise InputError(
                f"--labels needs a column with two values, such as 0 and 1, but {column!r} has {len(words):,}"
                + f": {listing(words, 4)}" * bool(words)
                + "."
                + " A blank means unlabelled, so mark the normal rows as well as the anomalies." * (len(words) < 2)
            )
        return Labels(column, *sorted(words, key=lambda word: not _NORMAL_WORD.match(_SYNONYMS.get(word) or word)))

    def of(self, cells: Cells) -> Ints:
        """`NORMAL`, `ANOMALY` or `UNLABELLED` for each row."""
        words = _words(cells.frame[cells.find(self.column)])
        same, codes = words.replace(_SYNONYMS), np.full(len(words), UNLABELLED)
        for code, word in [(NORMAL, self.normal), (ANOMALY, self.anomaly)]:
            codes[same.eq_missing(_SYNONYMS.get(word, word)).to_numpy()] = code
        if len(others := np.flatnonzero((codes == UNLABELLED) & words.is_not_null().to_numpy())):
            raise InputError(
                f"{self.column!r} should hold {self.normal!r} or {self.anomaly!r}, but "
                f"{cells.place(int(others[0]))} has {words[int(others[0])][:60]!r}."
            )
        return codes


def likely_labels(cells: Cells, names: list[str]) -> list[str]:
    """The columns with two values and a name such as "anomaly" or "label"."""
    return [n for n in names if _LABEL_NAME.search(n) and _words(cells.frame[n]).drop_nulls().n_unique() == 2]


def thinned(y: Ints, rows: Ints, seed: int) -> tuple[Ints, Floats]:
    """A bounded number of the rows of each class, with weights that restore the classes' shares."""
    classes = [rows[y[rows] == code] for code in (NORMAL, ANOMALY)]
    kept = [at_most(own, _MOST_SCORED, seed) for own in classes]
    weights = [np.full(len(some), len(own) / max(len(some), 1)) for some, own in zip(kept, classes, strict=True)]
    return np.concatenate(kept), np.concatenate(weights)


def of_flags(is_anomaly: Mask, is_flagged: Mask, weight: Floats, units: Ints) -> dict[str, Estimate]:
    """F1, precision and recall. Each comes from a share, whose interval is honest even with a few anomalies."""

    def found_among(rows: Mask) -> Estimate:
        is_hit = (is_anomaly & is_flagged)[rows]
        return share_of(is_hit, weight[rows], units[rows]) if rows.any() else Estimate(0.0, 0.0, 1.0)

    overlap = found_among(is_anomaly | is_flagged)
    f1 = Estimate(*(2 * share / (1 + share) for share in (overlap.value, overlap.low, overlap.high)))
    return {"f1": f1, "precision": found_among(is_flagged), "recall": found_among(is_anomaly)}


def of_ranks(y: Ints, scores: Floats) -> dict[str, Statistic]:
    """The measures that need no threshold, ready for a bootstrap."""
    both = np.column_stack([-scores, scores])
    return {name: METRICS[name].prepare(y, both, ANOMALY) for name in ("average_precision", "roc_auc")}


def _words(values: pl.Series) -> pl.Series:
    words = categories.as_text(values).str.strip_chars(" '\"").str.to_lowercase()
    words = words.str.replace(r"^\+?(-?\d+)([.,]0*)?$", "$1")
    return words.set(words.is_in([*{"", *numbers.MISSING_WORDS} - {"none"}]).fill_null(False), None)
