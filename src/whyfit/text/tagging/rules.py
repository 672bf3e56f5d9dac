"""Spans that regular expressions find. Polars' engine never backtracks, so no pattern can hang."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from whyfit.core.errors import InputError
from whyfit.report.text import short

Patterns: TypeAlias = Mapping[str, str | Sequence[str]] | Iterable[tuple[str, str]] | None

_LONGEST_PATTERN, _MOST_RULES = 10_000, 1_000
_WINDOW, _MARGIN = 4_000, 1_000  # characters. Finding all matches can take the square of a text's length


class Found(NamedTuple):
    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Rule:
    label: str
    pattern: str

    def __post_init__(self) -> None:
        if not (isinstance(self.label, str) and isinstance(self.pattern, str) and self.label.strip()):
            raise InputError("A rule is a label and a regular expression, both strings.")
        about = f"The pattern for {short(self.label)!r}"
        if len(self.pattern) > _LONGEST_PATTERN:
            raise InputError(f"{about} has over {_LONGEST_PATTERN:,} characters. Make several rules of it.")
        try:
            is_always = pl.Series([""]).str.contains(self.pattern)[0]
        except (pl.exceptions.ComputeError, UnicodeError) as error:
            cause = next((line[7:] for line in str(error).splitlines() if line.startswith("error: ")), "too large")
            raise InputError(f"{about}, {short(self.pattern)!r}, cannot be used: {cause}.") from None
        if is_always:
            raise InputError(f"{about}, {short(self.pattern)!r}, matches an empty text. Make it need a character.")


def as_rules(patterns: Patterns) -> tuple[Rule, ...]:
    """From labels with a pattern or several each."""
    given = [*(patterns.items() if isinstance(patterns, Mapping) else patterns or ())]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in given):
        raise InputError("Rules map labels to regular expressions, such as {'ticket': r'T-\\d+'}.")
    pairs = [(label, each) for label, own in given for each in (own if isinstance(own, list | tuple) else [own])]
    if len(pairs) > _MOST_RULES:
        raise InputError(f"There are over {_MOST_RULES:,} rules. Join a label's patterns with |.")
    return tuple(Rule(*pair) for pair in pairs)


def matches(rules: Sequence[Rule], texts: Sequence[str]) -> list[list[Found]]:
    """Each text's matches, leftmost and then longest first. Those of different rules may overlap."""
    found: list[list[Found]] = [[] for _ in texts]
    if not rules:
        return found
    owners = [(number, at) for number, text in enumerate(texts) for at in range(0, len(text), _WINDOW)]
    windows = pl.Series(
        [_plain(texts[number][max(at - _MARGIN, 0) : at + _WINDOW + _MARGIN]) for number, at in owners], dtype=pl.String
    )
    for rule in rules:
        marked = windows.str.replace_all(f"(?:){rule.pattern}", "\0${0}\0")  # a bare word would be taken literally
        with_matches = np.flatnonzero(marked.str.contains("\0", literal=True).to_numpy())
        lengths = marked.gather(with_matches).str.split("\0").list.eval(pl.element().str.len_chars())
        for window, own in zip(with_matches.tolist(), lengths.to_list(), strict=True):
            number, at = owners[window]
            end = max(at - _MARGIN, 0)
            for gap, length in zip(own[::2], own[1::2], strict=False):
                start, end = end + gap, end + gap + length
                if length and at <= start < at + _WINDOW:
                    found[number].append(Found(start, end, rule.label))
                elif (
                    start < at < end - _MARGIN and found[number] and found[number][-1][1:] == (at + _MARGIN, rule.label)
                ):
                    found[number][-1] = found[number][-1]._replace(end=end)  # the last window had cut it short
    return [sorted(own, key=lambda each: (each.start, -each.end)) for own in found]


def apart(found: Iterable[Found]) -> list[Found]:
    """Without those that overlap an earlier one."""
    kept: list[Found] = []
    for each in found:
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return kept


def _plain(text: str) -> str:
    """As long as `text`, without lone surrogates or the mark that is put around matches."""
    return text.encode(errors="replace").decode().replace("\0", "\1")
