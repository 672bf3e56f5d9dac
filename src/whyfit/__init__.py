"""whyfit takes a data file to a strong model, and says why that model is not better."""

from typing import TYPE_CHECKING

from whyfit.core.errors import InputError
from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit import recommend, text
    from whyfit.api import load, read_table
    from whyfit.explore.anomalies.detecting import anomalies
    from whyfit.explore.baskets.mining import baskets
    from whyfit.explore.clusters.clustering import cluster
    from whyfit.explore.maps.drawing import map
    from whyfit.explore.states.finding import states
    from whyfit.tabular.comparing import compare
    from whyfit.tabular.export.exporting import export_onnx
    from whyfit.tabular.foreign.diagnosing import diagnose
    from whyfit.tabular.labelling import worth_labelling
    from whyfit.tabular.mistakes import mistakes, tags
    from whyfit.tabular.training import train

__version__ = "0.1.0.dev0"
__all__ = [
    "InputError",
    "anomalies",
    "baskets",
    "cluster",
    "compare",
    "diagnose",
    "export_onnx",
    "load",
    "map",
    "mistakes",
    "read_table",
    "recommend",
    "states",
    "tags",
    "text",
    "train",
    "worth_labelling",
]
__getattr__ = exports(
    __name__,
    {
        "anomalies": "whyfit.explore.anomalies.detecting",
        "baskets": "whyfit.explore.baskets.mining",
        "cluster": "whyfit.explore.clusters.clustering",
        "compare": "whyfit.tabular.comparing",
        "diagnose": "whyfit.tabular.foreign.diagnosing",
        "export_onnx": "whyfit.tabular.export.exporting",
        "load": "whyfit.api",
        "map": "whyfit.explore.maps.drawing",
        "mistakes": "whyfit.tabular.mistakes",
        "read_table": "whyfit.api",
        "recommend": "whyfit.recommend",
        "states": "whyfit.explore.states.finding",
        "tags": "whyfit.tabular.mistakes",
        "text": "whyfit.text",
        "train": "whyfit.tabular.training",
        "worth_labelling": "whyfit.tabular.labelling",
    },
)
