"""What tags mean: entities in BIO, or else one label for each token."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Ints, Mask

ENTITY_TAG = re.compile(r"O|([BIESLUM])(?:[-_](.+))?")


class Stretches(NamedTuple):
    """Runs of tokens, each with a label."""

    firsts: Ints
    stops: Ints
    labels: Ints


@dataclass(frozen=True)
class Scheme:
    """For entities, tag 0 is O, and then each label has its B and its I. Otherwise the tags are the labels."""

    labels: tuple[str, ...]
    has_entities: bool

    @cached_property
    def tags(self) -> tuple[str, ...]:
        if not self.has_entities:
            return self.labels
        return ("O", *(f"{place}-{label}" if label else place for label in self.labels for place in "BI"))

    def allowed_moves(self) -> Mask:
        """From each tag, and then from the start. An I may only follow its own B or itself."""
        is_allowed = np.ones((len(self.tags) + 1, len(self.tags)), bool)
        for inside in range(2, len(self.tags) * self.has_entities, 2):
            is_allowed[:, inside] = False
            is_allowed[inside - 1 : inside + 1, inside] = True
        return is_allowed

    def labels_of(self, tags: Ints) -> Ints:
        """-1 for O."""
        return (tags - 1) // 2 if self.has_entities else tags

    def stretches(self, tags: Ints) -> Stretches:
        """The entities, or else every token.

        >>> Scheme(("city",), True).stretches(np.array([1, 2, 0, 1]))
        Stretches(firsts=array([0, 3]), stops=array([2, 4]), labels=array([0, 0]))
        """
        is_inside = (tags > 0) & (tags % 2 == 0) & self.has_entities
        edges = np.append(np.flatnonzero(~is_inside), len(tags))
        labels = self.labels_of(tags[edges[:-1]])
        return Stretches(edges[:-1][labels >= 0], edges[1:][labels >= 0], labels[labels >= 0])

    def extended(self, written: Sequence[str]) -> "Scheme":
        """With the labels of these tags after its own."""
        found = {tag[2:] for tag in written if tag != "O"} if self.has_entities else {*written}
        return Scheme((*self.labels, *sorted(found.difference(self.labels))), self.has_entities)

    def encode(self, written: Sequence[str], codes: Ints, bounds: Ints) -> Ints:
        """The numbers of the tags `written[codes]`. IOB1, BIOES and BILOU become BIO, and a stray I becomes a B."""
        numbers = {label: number for number, label in enumerate(self.labels)}
        if not self.has_entities:
            return np.array([numbers[tag] for tag in written], np.int64)[codes]
        labels = np.array([-1 if tag == "O" else numbers[tag[2:]] for tag in written], np.int64)[codes]
        goes_on, ends = (np.array([tag[0] in places for tag in written], bool)[codes] for places in ("IMEL", "ELSU"))
        goes_on[1:] &= (labels[1:] == labels[:-1]) & ~ends[:-1]
        goes_on[bounds[bounds < len(codes)]] = False
        return np.where(labels < 0, 0, 1 + 2 * labels + goes_on)
