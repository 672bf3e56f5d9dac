"""whyfit takes a data file to a strong model, and says why that model is not better."""

from typing import TYPE_CHECKING

from whyfit.core.errors import InputError
from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.api import load, read_table
    from whyfit.tabular.training import train

__version__ = "0.1.0.dev0"
__all__ = ["InputError", "load", "read_table", "train"]
__getattr__ = exports(__name__, {"load": "whyfit.api", "read_table": "whyfit.api", "train": "whyfit.tabular.training"})
