"""Masking names, e-mail addresses and phone numbers."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

from whyfit.core import modelfile
from whyfit.core.errors import InputError, listing, unknown
from whyfit.core.files import PathLike
from whyfit.core.intervals import wilson
from whyfit.core.notes import Notes
from whyfit.data.cells import as_list
from whyfit.report.text import percent
from whyfit.text.tagging.contacts import contacts
from whyfit.text.tagging.rules import Found, Patterns, Rule, as_rules, matches

if TYPE_CHECKING:
    from whyfit.text.tagging.model import Tagger

_NAME_LABELS = re.compile(r"(?i)per|pers|person|people|name|(first|last|given|sur)[-_]?name|propn|nnps?")
_LIMITS = (
    "E-mail addresses and phone numbers are found by their usual forms; spelt-out or unusual ones are missed. "
    "Postal addresses, account numbers and the like need rules of your own. Read the result before you share it."
)


@dataclass(frozen=True)
class Redactor:
    tagger: "Tagger | None"
    labels: tuple[str, ...]  # the tagger's that are masked
    rules: tuple[Rule, ...]

    @staticmethod
    def of(tagger: "Tagger | PathLike | None", labels: Sequence[str] | str | None, rules: Patterns) -> "Redactor":
        own_rules = as_rules(rules)
        if tagger is None:
            if labels:
                raise InputError("Labels are a tagger's. Give a tagger too.")
            return Redactor(None, (), own_rules)
        tagger = _opened(tagger)
        known = tagger.scheme.labels
        for label in set(as_list(labels)).difference(known):
            raise unknown("label", label, known)
        if not (chosen := as_list(labels) or [*filter(_NAME_LABELS.fullmatch, known)]):
            raise InputError(f"None of the tagger's labels, {listing(known)}, plainly means a name. Give --label.")
        return Redactor(tagger, tuple(chosen), own_rules + tagger.rules)

    def mask(self, texts: Sequence[str]) -> tuple[list[str], Counter[str]]:
        """The texts with a mask for each find, and how many there are of each. Finds that overlap get one."""
        found, masked, counts = matches(self.rules, texts), [], Counter[str]()
        for text, *finds in zip(texts, contacts(texts), found, self._names(texts), strict=True):
            parts, done = [], 0
            for start, end, label in sorted(chain(*finds), key=lambda each: (each.start, -each.end)):
                if start >= done:
                    parts += [text[done:start], f"[{label}]"]
                    counts[label] += 1
                done = max(done, end)
            masked.append("".join([*parts, text[done:]]))
        return masked, counts

    def caveats(self) -> list[str]:
        """What it can miss."""
        if self.tagger is None:
            return ["Names were not masked: that needs a tagger, from `whyfit text tagger`.", _LIMITS]
        has_names = any(map(_NAME_LABELS.fullmatch, self.labels))
        said = [] if has_names else [f"Only {listing(self.labels)} was masked: names stay unless that label is theirs."]
        for label in self.labels:
            if own := self.tagger.diagnosis.details.get("labels", {}).get(label):
                recall = percent(wilson(own["recall"], own["count"]), 0)
                said.append(
                    f"Some can be missed: in its test, the tagger's recall of {label!r} was {recall} of "
                    f"{own['count']:,}. On text of another kind it is likely to be lower."
                )
            else:
                said.append(f"Some can be missed, and the tagger's test had no {label!r} to measure its recall on.")
        return [*said, _LIMITS]

    def _names(self, texts: Sequence[str]) -> list[list[Found]]:
        if self.tagger is None:
            return [[] for _ in texts]
        from whyfit.text.tagging.finding import by_model

        masks = {label: "NAME" if _NAME_LABELS.fullmatch(label) else label.upper() for label in self.labels}
        return [
            [each._replace(label=masks[each.label]) for each in own if each.label in masks]
            for own in by_model(self.tagger, texts)
        ]


def redact(
    text: str | Iterable[str],
    tagger: "Tagger | PathLike | None" = None,
    *,
    labels: Sequence[str] | str | None = None,
    rules: Patterns = None,
) -> Any:
    """A string, or a list of them, with [NAME], [EMAIL] and [PHONE] in place of what was found.

    Names need a `tagger`, or its file; `labels` are those of its labels to mask, by default the ones for people.
    `rules` maps further masks to regular expressions. What can be missed goes to the `whyfit` logger, once.

    >>> redact("Write to ada@example.org, or call (415) 555-0132.")
    'Write to [EMAIL], or call [PHONE].'
    """
    texts = [*text] if isinstance(text, Iterable) and not isinstance(text, str) else [text]
    if not all(isinstance(each, str) for each in texts):
        raise InputError("`redact` takes a string or a list of strings. For a file, use `whyfit text redact`.")
    redactor = Redactor.of(tagger, labels, rules)
    masked, _ = redactor.mask(texts)
    _say_once(" ".join(redactor.caveats()))
    return masked[0] if isinstance(text, str) else masked


@cache
def _say_once(caveats: str) -> None:
    Notes().add(caveats)


def _opened(tagger: "Tagger | PathLike") -> "Tagger":
    from whyfit.text.tagging.model import Tagger

    if isinstance(tagger, str | os.PathLike):
        tagger = modelfile.load(tagger, {Tagger.job: f"{Tagger.__module__}:Tagger"})
    if not isinstance(tagger, Tagger):
        raise InputError("That model is not a tagger. Make one with `whyfit text tagger`.")
    return tagger
