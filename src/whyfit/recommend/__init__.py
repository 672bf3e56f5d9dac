"""Recommenders: from ratings or clicks to lists of items."""

from typing import TYPE_CHECKING

from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.recommend.model import Hit, Recommender
    from whyfit.recommend.training import train

__all__ = ["Hit", "Recommender", "train"]
__getattr__ = exports(
    __name__, {"Hit": f"{__name__}.model", "Recommender": f"{__name__}.model", "train": f"{__name__}.training"}
)
