"""Tokens as stretches of one array of UTF-8, and their numbering. Only a distinct token ever becomes a string."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Bytes, Ints, Words
from whyfit.core.errors import InputError
from whyfit.core.kernel import inlined, kernel

GAP, RUN, ALONE = 0, 1, 2  # a character parts tokens, joins its like in one, or is a token by itself

_PADDING = 8  # bytes, so that a word can be read at any offset
_MOST_BYTES = 2**30
_PRIME = np.uint64(0x9E3779B97F4A7C15)
_SLOT = np.dtype([("head", np.uint64), ("length", np.uint32), ("number", np.int32)])


class Block(NamedTuple):
    """Documents one after another: document `i` is `ids[starts[i] : starts[i + 1]]`."""

    ids: Array  # int32; -1 for a word that is not in the vocabulary
    starts: Ints

    def known(self) -> "Block":
        """Without the words that are not in the vocabulary."""
        kept = Block(np.empty_like(self.ids), np.zeros_like(self.starts))
        _close_up(self, kept)
        return Block(kept.ids[: kept.starts[-1]], kept.starts)


class Packed(NamedTuple):
    """Text `i` is `utf8[bounds[i] : bounds[i + 1] - 1]`: one byte follows each."""

    utf8: Bytes
    bounds: Ints

    @staticmethod
    def of(texts: Sequence[str]) -> "Packed":
        joined = "\0".join(texts)
        if joined.isascii():
            return Packed.of_joined(joined.encode(), np.fromiter(map(len, texts), np.int64, len(texts)))
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        return Packed.of_joined(b"\0".join(encoded), np.fromiter(map(len, encoded), np.int64, len(texts)))

    @staticmethod
    def of_joined(joined: bytes, lengths: Array) -> "Packed":
        utf8 = padded(len(joined) + 1)
        utf8[: len(joined)] = np.frombuffer(joined, np.uint8)
        return Packed(utf8, starts_of(lengths + 1))

    def n_code_points(self) -> int:
        """How long a table must be to have a place for each of these characters."""
        highest = self.utf8.max()
        return 0x80 if highest < 0x80 else 0x10000 if highest < 0xF0 else 0x110000


class Spans(NamedTuple):
    """Token `i` is `utf8[edges[i, 0] : edges[i, 1]]`, and `starts` parts the tokens into documents."""

    utf8: Bytes
    edges: Array  # uint32 (n_tokens, 2)
    starts: Ints


def padded(n_bytes: int) -> Bytes:
    if n_bytes > _MOST_BYTES:
        raise InputError(f"A document has more than the limit of {_MOST_BYTES >> 30} GB of terms. Split it.")
    return np.zeros(n_bytes + _PADDING, np.uint8)


def starts_of(lengths: Array) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def code_points(start: int, stop: int) -> str:
    return np.arange(start, stop, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def scan(texts: Packed, kinds: Bytes) -> Spans:
    """The tokens, given the kind of each of `texts.n_code_points()` characters."""
    spans = Spans(texts.utf8, np.empty((len(texts.utf8), 2), np.uint32), np.zeros(len(texts.bounds), np.int64))
    _scan(texts, kinds, spans.edges.reshape(-1), spans.starts)
    return spans._replace(edges=spans.edges[: spans.starts[-1]])


def number(spans: Spans) -> tuple[list[str], Block]:
    """The distinct tokens in the order in which they first occur, and the documents as positions among them."""
    ids, firsts = np.empty(len(spans.edges), np.int32), np.empty_like(spans.edges)
    eights = np.ndarray(len(spans.utf8) - 7, "<u8", spans.utf8, strides=(1,))  # the word at each byte
    n_bits, n_done, n_distinct = min(len(ids).bit_length() + 2, 16), 0, 0
    while n_done < len(ids):
        slots = np.zeros(2**n_bits, _SLOT)
        _number(eights, firsts[:n_distinct], slots, n_bits, firsts, 0, np.empty(n_distinct, np.int32))
        n_more, n_distinct = _number(eights, spans.edges[n_done:], slots, n_bits, firsts, n_distinct, ids[n_done:])
        n_done, n_bits = n_done + n_more, n_bits + 2
    return _strings(spans.utf8, firsts[:n_distinct]), Block(ids, spans.starts)


def joined(utf8: Bytes, edges: Array, before: int, after: int) -> tuple[Bytes, Ints]:
    """The tokens one after another, and where each begins. Each gets the byte `after`, and `before` unless it is 0."""
    bounds = starts_of(edges[:, 1] - edges[:, 0] + np.uint32(1 + bool(before)))
    out = padded(int(bounds[-1]))
    _join(utf8, edges, before, after, out)
    return out, bounds


def _strings(utf8: Bytes, edges: Array) -> list[str]:
    out, bounds = joined(utf8, edges, 0, 0)
    strings = str(out[: bounds[-1]].data, "utf-8", "surrogatepass").split("\0")[:-1]
    if len(strings) == len(edges):  # or a token holds a zero
        return strings
    return [str(utf8[start:stop].data, "utf-8", "surrogatepass") for start, stop in edges.tolist()]


@kernel
def _scan(texts: Packed, kinds: Bytes, edges: Array, starts: Ints) -> None:
    """`edges` gets each token's start and then its end, so a token is open while their count is odd."""
    utf8, n, one = texts.utf8, np.uint64(0), np.uint64(1)
    for text in range(len(starts) - 1):
        at, stop, last = np.uint64(texts.bounds[text]), np.uint64(texts.bounds[text + 1] - 1), np.uint64(GAP)
        while at < stop:
            code, size = np.uint64(utf8[at]), one
            if code >= 0xC0:
                size = np.uint64(2 + (code >= 0xE0) + (code >= 0xF0))
                code &= np.uint64(0x7F) >> size
                for i in range(one, size):
                    code = (code << np.uint64(6)) | np.uint64(utf8[at + i] & 0x3F)
            kind = np.uint64(kinds[code])
            edges[n] = edges[n + one] = at  # written always and kept sometimes, which needs no branch
            n += ((kind ^ last) & one) + (kind >> one) + (last >> one)
            at, last = at + size, kind
        edges[n] = stop
        n += n & one
        starts[text + 1] = n >> one


@kernel
def _number(
    eights: Words, edges: Array, slots: Array, n_bits: int, firsts: Array, n_distinct: int, ids: Array
) -> tuple[int, int]:
    """Number tokens until the hash table is half full. Returns how many are done, and how many are distinct."""
    eight, last_slot = np.uint64(8), np.uint64(len(slots) - 1)
    for token in range(len(edges)):
        start, length = np.uint64(edges[token, 0]), np.uint64(edges[token, 1] - edges[token, 0])
        head = _word(eights, start, length)
        state = (head + length) * _PRIME
        for i in range(eight, length, eight):
            state = (state ^ (state >> np.uint64(32)) ^ _word(eights, start + i, length - i)) * _PRIME
        place = state >> np.uint64(64 - n_bits)
        while slots[place].length:
            slot = slots[place]
            if slot.head == head and slot.length == length and _same_tail(eights, start, firsts, slot.number, length):
                break
            place = (place + np.uint64(1)) & last_slot
        slot = slots[place]
        if not slot.length:
            if 2 * n_distinct >= len(slots):
                return token, n_distinct
            slot.head, slot.length, slot.number = head, length, n_distinct
            firsts[n_distinct, 0], firsts[n_distinct, 1] = start, start + length
            n_distinct += 1
        ids[token] = slot.number
    return len(edges), n_distinct


@inlined
def _word(eights: Words, start: np.uint64, length: np.uint64) -> np.uint64:
    """Up to eight bytes of a token that is not empty."""
    return np.uint64(eights[start] & (~np.uint64(0) >> np.uint64(64 - 8 * min(int(np.int64(length)), 8))))


@inlined
def _same_tail(eights: Words, start: np.uint64, firsts: Array, other: int, length: np.uint64) -> bool:
    for i in range(np.uint64(8), length, np.uint64(8)):
        if _word(eights, start + i, length - i) != _word(eights, np.uint64(firsts[other, 0]) + i, length - i):
            return False
    return True


@kernel
def _join(utf8: Bytes, edges: Array, before: int, after: int, out: Bytes) -> None:
    end, one = np.uint64(0), np.uint64(1)
    for token in range(len(edges)):
        out[end] = before
        end += np.uint64(before != 0)
        for i in range(np.uint64(edges[token, 0]), np.uint64(edges[token, 1])):
            out[end] = utf8[i]
            end += one
        out[end] = after
        end += one


@kernel
def _close_up(block: Block, kept: Block) -> None:
    end = np.uint64(0)
    for document in range(len(block.starts) - 1):
        for word in block.ids[block.starts[document] : block.starts[document + 1]]:
            kept.ids[end] = word
            end += np.uint64(word >= 0)
        kept.starts[document + 1] = end
