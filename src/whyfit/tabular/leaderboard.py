"""How each candidate did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Standing:
    candidate: str
    loss: float | None  # on the validation rows; None if it was skipped
    weight: float  # in the model
    seconds: float | None  # only under a budget, since a model without one is the same in every run
    remark: str = ""
