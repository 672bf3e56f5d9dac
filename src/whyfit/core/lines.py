"""Texts as a model file holds them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyfit.core.arrays import Bytes, require


@dataclass(frozen=True)
class Lines:
    """Many short texts in one array, which opens far sooner than as many strings. None may have a line feed."""

    utf8: Bytes

    def __post_init__(self) -> None:
        require(self.utf8, np.uint8, None)

    @staticmethod
    def of(texts: Iterable[str]) -> "Lines":
        return Lines(np.frombuffer("".join(f"{text}\n" for text in texts).encode(), np.uint8))

    @cached_property
    def texts(self) -> list[str]:
        return self.utf8.tobytes().decode().split("\n")[:-1]
