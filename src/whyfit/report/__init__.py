"""What a diagnosis is, and how it looks as terminal text, HTML and plots."""

from typing import TYPE_CHECKING

from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.report.trees import plot_tree

__all__ = ["plot_tree"]
__getattr__ = exports(__name__, {"plot_tree": "whyfit.report.trees"})
