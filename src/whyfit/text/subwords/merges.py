"""Byte-pair encoding on characters (Sennrich et al. 2016): join the commonest pair of neighbours, again and again."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

Pair = tuple[str, str]


def merges(words: list[list[str]], counts: list[int], prefix: str = "") -> Iterator[tuple[Pair, str]]:
    """Each pair and the piece that it makes, until none occurs twice. `prefix` marks a piece that continues a word.

    >>> list(merges([["l", "o", "w"], ["l", "o", "t"]], [2, 1]))
    [(('l', 'o'), 'lo'), (('lo', 'w'), 'low')]
    """
    words, totals, holders = list(words), Counter[Pair](), defaultdict[Pair, set[int]](set)
    for n, word in enumerate(words):
        for pair in pairwise(word):
            totals[pair] += counts[n]
            holders[pair].add(n)
    queue = sorted((-total, pair) for pair, total in totals.items())
    while queue and queue[0][0] < -1:
        queued, pair = heapq.heappop(queue)
        if totals[pair] != -queued:  # it has become rarer since
            heapq.heappush(queue, (-totals[pair], pair))
            continue
        piece, new = pair[0] + pair[1].removeprefix(prefix), set()
        for n in holders.pop(pair):
            for old in pairwise(words[n]):
                totals[old] -= counts[n]
            words[n] = _joined(words[n], pair, piece)
            for fresh in pairwise(words[n]):
                totals[fresh] += counts[n]
                if piece in fresh:
                    holders[fresh].add(n)
                    new.add(fresh)
        for fresh in new:
            heapq.heappush(queue, (-totals[fresh], fresh))
        yield pair, piece


def _joined(word: list[str], pair: Pair, piece: str) -> list[str]:
    joined = word[:1]
    for part in word[1:]:
        if part == pair[1] and joined[-1] == pair[0]:
            joined[-1] = piece
        else:
            joined.append(part)
    return joined
