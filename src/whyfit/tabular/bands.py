"""`low` and `high` around a predicted number, by conformal prediction."""

from dataclasses import dataclass

import numpy as np

from whyfit.core.arrays import Floats, require

_ROWS_IN_SLICE = 80
_MOST_SLICES = 10


@dataclass(frozen=True)
class Bands:
    """Errors often grow with the prediction, so each slice of the predictions has margins of its own."""

    edges: Floats
    margins: Floats  # (len(edges) + 1, 2): to add for `low` and `high`

    def __post_init__(self) -> None:
        require(self.edges, np.float64, None)
        require(self.margins, np.float64, len(self.edges) + 1, 2)

    @staticmethod
    def fit(y: Floats, predicted: Floats, coverage: float) -> "Bands":
        """From predictions for rows that the predicting model was not trained on."""
        n_slices = max(1, min(len(y) // _ROWS_IN_SLICE, _MOST_SLICES))
        edges = np.unique(np.quantile(predicted, np.arange(1, n_slices) / n_slices))
        slices, errors, margins = np.searchsorted(edges, predicted), y - predicted, []
        for number in range(len(edges) + 1):
            own = errors[slices == number]
            own = np.sort(own if len(own) >= _ROWS_IN_SLICE / 2 else errors)
            rank = max(round((len(own) + 1) * (1 - coverage) / 2), 1)
            margins.append([min(own[rank - 1], 0.0), max(own[-rank], 0.0)])
        return Bands(edges, np.array(margins, np.float64))

    def around(self, predicted: Floats) -> tuple[Floats, Floats]:
        margins = self.margins[np.searchsorted(self.edges, predicted)]
        return predicted + margins[:, 0], predicted + margins[:, 1]
