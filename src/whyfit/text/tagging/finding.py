"""Spans in raw text, by a tagger and by rules."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data.cells import Reading, with_kept
from whyfit.data.documents import Documents
from whyfit.data.sources import as_utf8, read_bytes
from whyfit.data.streams import Stream
from whyfit.text.tagging.raw import tokens_in
from whyfit.text.tagging.rules import Found, Rule, apart, matches

if TYPE_CHECKING:
    from whyfit.text.tagging.model import Tagger


@dataclass(frozen=True, slots=True)
class Span:
    """`text` is what lies from `start` up to `end`, counted in characters."""

    start: int
    end: int
    label: str
    text: str


class Source(NamedTuple):
    texts: list[str]
    is_one: bool  # a text file, which is one text
    documents: Documents


def read(source: Any, column: str | None, reading: Reading) -> Source:
    stream = Stream("-", "standard input") if isinstance(source, str) and source == "-" else None  # to read it twice
    source = stream.path if stream else source
    documents = Documents.open(source, column, reading=reading, notes=Notes())
    if documents.kind not in ("line", "paragraph"):
        return Source([text for batch in documents.batches() for text in batch.to_list()], False, documents)
    data = read_bytes(os.fspath(source), documents.name)
    text = as_utf8(data, documents.name, reading.get("encoding"), Notes(is_silent=True)).decode()
    return Source([text], True, documents)


def by_model(tagger: "Tagger", texts: Sequence[str]) -> list[list[Found]]:
    """The texts are tagged as the lines of one, so that many short ones cost no more than a long one."""
    found: list[list[Found]] = [[] for _ in texts]
    origins, labels = np.cumsum([0, *(len(text) + 1 for text in texts)]), tagger.scheme.labels
    for tokens in tokens_in("\n".join(texts), tagger.are_known):
        firsts, stops, numbers = tagger.scheme.stretches(tagger.numbers(tokens.words, tokens.bounds))
        owners = np.searchsorted(origins, tokens.starts[firsts], side="right") - 1
        parts = owners, tokens.starts[firsts] - origins[owners], tokens.ends[stops - 1] - origins[owners], numbers
        for owner, start, end, number in np.transpose(parts).tolist():
            found[owner].append(Found(start, end, labels[number]))
    return found


def spans_in(tagger: "Tagger", texts: Sequence[str], rules: Sequence[Rule]) -> list[list[Span]]:
    """In order and apart. A rule's match takes the place of any of the model's spans that it touches."""
    spans = []
    for text, own, matched in zip(texts, by_model(tagger, texts), map(apart, matches(rules, texts)), strict=True):
        if matched:
            starts, ends = [each.start for each in matched], [each.end for each in matched]
            own = sorted(
                matched + [each for each in own if bisect_right(ends, each.start) == bisect_left(starts, each.end)]
            )
        spans.append([Span(start, end, label, text[start:end]) for start, end, label in own])
    return spans


def overrule(tags: list[list[str]], sentences: list[list[str]], rules: Sequence[Rule], has_entities: bool) -> None:
    """Give each token that a match touches its label, with a sentence's tokens joined by spaces."""
    for own, tokens, found in zip(tags, sentences, matches(rules, [*map(" ".join, sentences)]), strict=True):
        starts, free = [0, *accumulate(len(token) + 1 for token in tokens)] if found else [], 0
        for start, end, label in apart(found):
            first, stop = max(bisect_right(starts, start + 1) - 1, free), bisect_left(starts, end)
            if first < stop:
                free = stop
                own[first:stop] = [f"I-{label}" if has_entities else label] * (stop - first)
                for at in (first, stop):
                    if has_entities and at < len(own) and own[at].startswith("I"):
                        own[at] = f"B{own[at][1:]}"


def as_table(source: Source, spans: list[list[Span]], keep: Sequence[str] | str) -> pl.DataFrame:
    """A span's place is its `line` in a text file, its `file` in a folder, and else its `row`, from 1."""
    flat, documents = [span for own in spans for span in own], source.documents
    owners = np.repeat(np.arange(len(spans)), [len(own) for own in spans]).astype(np.int64)
    kinds = {"start": pl.Int64, "end": pl.Int64, "label": pl.String, "text": pl.String}
    columns = {name: pl.Series([getattr(span, name) for span in flat], dtype=kind) for name, kind in kinds.items()}
    if source.is_one:
        ends = np.cumsum([len(line) + 1 for line in source.texts[0].split("\n")])
        place = {"line": pl.Series(1 + np.searchsorted(ends, columns["start"].to_numpy(), side="right"))}
    elif documents.kind == "file":
        place = {"file": pl.Series([*map(documents.place, range(len(spans)))], dtype=pl.String).gather(owners)}
    else:
        place = {"row": pl.Series(owners + 1)}
    if documents.cells is None and keep:
        raise InputError(f"{documents.name} is not a table, so it has no column to keep.")
    if documents.cells is None:
        return pl.DataFrame(place | columns)
    return with_kept(replace(documents.cells, frame=documents.cells.frame[owners]), keep, place | columns)
