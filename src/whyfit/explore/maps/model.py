"""A linear map, which places new rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.intervals import Estimate, plain_mean
from whyfit.data.cells import Cells, Reading
from whyfit.explore.maps import fidelity
from whyfit.explore.maps.linear import Frame
from whyfit.explore.model import Explorer
from whyfit.explore.space import Space
from whyfit.features.dense import HUGE

if TYPE_CHECKING:
    from whyfit.core.actions import Json

_CELLS_AT_ONCE = 2**20
_FARTHEST = 1e30  # its fourth power is still a number


@dataclass(frozen=True, repr=False, eq=False)
class ComponentModel(Explorer):
    job: ClassVar[str] = "components"
    misfit: ClassVar[str] = "poorly reconstructed from their components"

    space: Space
    frame: Frame

    def fits_together(self) -> bool:
        return self.space.suits(self.encoder) and self.space.width == len(self.frame.centre)

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Floats:
        """The coordinates, `(n_rows, n_components)`."""
        return placed(self.space, self.frame, self.encoded(rows, reading))[0]

    def answers(self, X: Floats) -> dict[str, Array]:
        coordinates, errors, _ = placed(self.space, self.frame, X)
        return by_name(coordinates) | {"reconstruction_error": errors}

    def served(self, X: Floats) -> "Json":
        coordinates, errors, _ = placed(self.space, self.frame, X)
        return {"predictions": coordinates.tolist(), "reconstruction_error": errors.tolist()}

    def judged(self, X: Floats) -> tuple[Floats, None]:
        return placed(self.space, self.frame, X)[1], None

    def measures(self, X: Floats, cells: Cells, seed: int, reading: Reading) -> dict[str, Estimate]:
        coordinates, errors, sizes = placed(self.space, self.frame, X)
        around = fidelity.Neighbourhoods(points_of(self.space, X), seed)
        found = {
            "variance_explained": fidelity.variance_explained(errors, sizes),
            "trustworthiness": fidelity.mean_share(around.trust(coordinates[around.rows, :2])),
            "reconstruction_error": plain_mean(errors),
        }
        return dict(sorted(found.items(), key=lambda item: item[0] != self.diagnosis.metric))


def points_of(space: Space, X: Floats) -> Floats:
    """An infinite value counts as missing, or it would be all that the map shows."""
    points = space.apply(np.where(np.abs(X) < HUGE, X, np.nan))
    return points.clip(-_FARTHEST, _FARTHEST, out=points)


def placed(space: Space, frame: Frame, X: Floats) -> tuple[Floats, Floats, Floats]:
    """`Frame.place` for encoded rows, a bounded number at a time."""
    size = _CELLS_AT_ONCE // space.width + 1
    parts = [frame.place(points_of(space, X[start : start + size])) for start in range(0, len(X) or 1, size)]
    coordinates, errors, sizes = map(np.concatenate, zip(*parts, strict=True))
    return coordinates, errors, sizes


def by_name(coordinates: Floats) -> dict[str, Array]:
    return {f"component_{number}": values for number, values in enumerate(coordinates.T, 1)}
