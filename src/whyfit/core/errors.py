"""The error that a user can mend, and help in wording it."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """Bad input. The message names the cause and the mend; the command line prints it and exits with 2."""


def listing(names: Sequence[object], most: int = 8) -> str:
    """Quote the first few names.

    >>> listing(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one if any is near.

    >>> print(unknown("column", "chrun", ["tenure", "Churn"]))
    There is no column 'chrun'. Did you mean 'Churn'?
    """
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return InputError(f"There is no {what} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?")
    return InputError(f"There is no {what} {name!r}. Choose from {listing([*by_lower_case.values()], 20)}.")


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise unknown(what, value, choices)


def check_whole(what: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{what} must be a whole number from {least} up, not {value!r}.")
