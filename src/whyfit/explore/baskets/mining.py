"""From baskets to rules and their diagnosis."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Unpack

import polars as pl

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data.cells import Reading
from whyfit.explore.baskets import choosing
from whyfit.explore.baskets.frames import as_frames
from whyfit.explore.baskets.halves import try_on_halves
from whyfit.explore.baskets.loading import load
from whyfit.explore.baskets.sections import Mined
from whyfit.explore.baskets.verdict import diagnose
from whyfit.report.diagnosis import Diagnosis


@dataclass(frozen=True, repr=False, eq=False)
class BasketRules:
    """It prints as a summary and shows as a report in a notebook."""

    itemsets: pl.DataFrame  # items, size, count, support
    rules: pl.DataFrame  # antecedent, consequent, count, support, confidence, lift and its interval, p_value, status
    diagnosis: Diagnosis

    def __repr__(self) -> str:
        return repr(self.diagnosis)

    def _repr_html_(self) -> str:
        return self.diagnosis._repr_html_()


def baskets(
    data: Any,
    *,
    order: str | None = None,
    item: str | None = None,
    support: float | None = None,
    confidence: float = 0.25,
    max_size: int | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> BasketRules:
    """Find the items that go together, and say which of those rules are real.

    `data` is a list of lists, a file with one basket a line, a table of flags, or a table whose columns `order` and
    `item` name. `support` is the share of baskets that must hold an item set; by default it is chosen from the data.

    >>> found = baskets([["tea", "milk"], ["tea", "milk"], ["tea"], ["jam"]], support=0.5, confidence=0.9)
    >>> found.rules.select("antecedent", "consequent", "count", "confidence").rows()
    [(['milk'], ['tea'], 2, 1.0)]
    """
    _check(support, confidence, max_size)
    notes = Notes()
    own, names = load(data, order, item, reading, notes)
    if len(own) < 2:
        raise InputError("There is only one basket. Give a line or an order to each.")
    if own.sizes.max() < 2:
        raise InputError(
            "No basket has two items, so none can go together. Separate a line's items by commas, or check that "
            "--order names the column that the items of one order share."
        )
    if support is None:
        settings, rules, reason = choosing.choose(own, confidence, max_size)
    else:
        settings, reason = choosing.Settings(support, confidence, max_size), ""
        rules = choosing.mine_or_refuse(own, settings)
    itemsets, table = as_frames(rules, names)
    mined = Mined(own, names, settings, reason, itemsets, table, try_on_halves(own, settings, seed))
    return BasketRules(itemsets, table, diagnose(mined, notes))


def _check(support: object, confidence: object, max_size: object) -> None:
    if support is not None and not (isinstance(support, Real) and 0 < float(support) <= 1):
        raise InputError(f"--support is a share of the baskets, above 0 and up to 1, such as 0.01; not {support!r}.")
    if not (isinstance(confidence, Real) and 0 <= float(confidence) <= 1):
        raise InputError(f"--confidence is a share from 0 to 1, such as 0.25; not {confidence!r}.")
    if max_size is not None and not (isinstance(max_size, Integral) and int(max_size) >= 1):
        raise InputError(f"--max-size is the most items in a set, 1 or more; not {max_size!r}.")
