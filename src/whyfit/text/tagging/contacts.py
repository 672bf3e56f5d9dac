"""E-mail addresses and phone numbers, by their usual forms."""

import re
import unicodedata
from collections.abc import Sequence

from whyfit.text.tagging.rules import Found, Rule, matches

_SPACELESS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # these scripts leave no space around an address
_LETTER = rf"[\w--{_SPACELESS}]"
_LOCAL = rf"(?:{_LETTER}(?:[{_LETTER}.%+&=-]|['’]{_LETTER})*|{_SPACELESS}{{1,20}})"
_LABEL = rf"(?:[{_LETTER}-]+|{_SPACELESS}+)"
_EMAIL = Rule("EMAIL", rf"{_LOCAL}[@\uff20]{_LABEL}(?:\.{_LABEL})*\.[{_LETTER}&&\p{{L}}]{{2,}}")

_FORMS = (  # ~ is a mark between digits
    r"(?:\+\d{1,3}|\(\+\d{1,3}\)|\b00\d{2,3})~?(?:\(\d{1,4}\)~?)?\d(?:~?\d){5,11}",  # +44 (0)20 7946 0958
    r"(?:\b1~?)?\(\d{2,5}\)~?\d{3,5}~?\d{3,4}",  # (415) 555-0132
    r"\b(?:1~)?\d{3}~\d{3}~\d{4}",
    r"\b0\d(?:~\d\d){4}",  # 01 23 45 67 89
    r"\b0\d~\d{3,4}~?\d{4}",
    r"\b0\d{2,4}~?\d{3,4}~?\d{3,4}",  # 020 7946 0958
    r"\b(?:0\d{1,3}~\d{3}|0\d{3}~\d\d)~\d\d~\d\d",
    r"\b[2-9]\d\d-\d\d(?:[1-9]\d|0[1-9])",  # with two zeros it is more likely a range
    r"\b1?[2-9]\d{9}",
)
_PHONES = [Rule("PHONE", form.replace("~", "(?: ?[/-] ?|[ .])") + r"\b") for form in _FORMS]
_AMOUNT = re.compile(r"\+\d+\.\d+|0\d[./]\d\d[./]\d\d(?:\d\d)? \d\d\.\d\d")  # a coordinate; a date and a time


class _Shadow(dict[int, str]):
    """For `str.translate`: plain digits, spaces and dashes, and no letters for a number to be joined to."""

    def __missing__(self, code: int) -> str:
        letter = unicodedata.normalize("NFKC", chr(code))[:1]
        own = {"Zs": " ", "Pd": "-", "Sc": "$"}.get(unicodedata.category(letter), letter if letter in "+()./%" else "!")
        self[code] = str(unicodedata.decimal(chr(code), own))
        return self[code]


def contacts(texts: Sequence[str]) -> list[list[Found]]:
    """Finds may overlap, as where two numbers follow each other."""
    table = _Shadow()
    shadows = [text.translate(table) for text in texts]
    phones = (
        [each for each in own if not _is_amount(shadow, each)]
        for shadow, own in zip(shadows, matches(_PHONES, shadows), strict=True)
    )
    return [[*emails, *own] for emails, own in zip(matches([_EMAIL], texts), phones, strict=True)]


def _is_amount(shadow: str, found: Found) -> bool:
    before, own = shadow[max(found.start - 2, 0) : found.start], shadow[found.start : found.end]
    is_fraction = own.isdigit() and re.fullmatch(r"\d\.", before)
    has_unit = before.endswith("$") or re.match(r" ?[$%](?! ?\d)", shadow[found.end : found.end + 4])
    return bool(is_fraction or has_unit or _AMOUNT.fullmatch(own))
