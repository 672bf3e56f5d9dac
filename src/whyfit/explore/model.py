"""What the models without labels share: they predict, evaluate, serve and monitor in one way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import polars as pl

from whyfit.core import modelfile
from whyfit.core.arrays import Array, Floats, Ints, require
from whyfit.core.errors import InputError, counted
from whyfit.core.files import PathLike
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.cells import Cells, Reading, with_kept
from whyfit.data.reading import read_cells
from whyfit.diagnosis.drift.profile import Profile
from whyfit.features.encoding import Encoder
from whyfit.report.diagnosis import Diagnosis
from whyfit.report.scores import Scores

if TYPE_CHECKING:
    from whyfit.core.actions import Action, Json

_RARE = 0.05


@dataclass(frozen=True)
class Usual:
    """How the model met rows like training's. `monitor` holds new rows against this."""

    limit: float  # of the misfit
    beyond: float  # the share of rows past it
    n_rows: float  # as many independent ones as they were worth
    shares: Floats  # of each of the model's `groups`

    def __post_init__(self) -> None:
        require(self.shares, np.float64, None)
        if not (0 <= self.beyond <= 1 and self.n_rows > 0 and np.all((self.shares >= 0) & (self.shares <= 1))):
            raise ValueError("the model's expectations are not well formed")

    @staticmethod
    def of(misfits: Floats, groups: Ints | None = None, n_groups: int = 0, rows_worth_one: float = 1.0) -> "Usual":
        """A flexible model fits its own rows too well: give the misfits of others."""
        limit = float(np.quantile(misfits, 1 - _RARE, method="higher"))
        shares = np.empty(0) if groups is None else np.bincount(groups, minlength=n_groups) / len(groups)
        return Usual(limit, float(np.mean(misfits > limit)), len(misfits) / rows_worth_one, shares)


@dataclass(frozen=True, repr=False, eq=False)
class Explorer(ABC):
    """`rows` is always a path, a Polars or pandas frame, or a list of dicts; columns are matched by name."""

    job: ClassVar[str]  # such as "clusters"
    misfit: ClassVar[str]  # what a large one means, such as "far from every cluster"
    __pydantic_config__: ClassVar[dict[str, bool]] = {"arbitrary_types_allowed": True}

    encoder: Encoder
    profile: Profile
    usual: Usual
    diagnosis: Diagnosis

    def __post_init__(self) -> None:
        is_alike = self.profile.columns.max() < len(self.encoder.owners) and len(self.profile.priors) == 1
        if not (is_alike and self.fits_together() and len(self.usual.shares) == len(self.groups)):
            raise ValueError("the model's parts do not fit together")

    @abstractmethod
    def fits_together(self) -> bool:
        """Whether its own parts, which may come from a damaged file, suit each other and the encoder."""

    @abstractmethod
    def answers(self, X: Floats) -> dict[str, Array]:
        """The columns that `predict` writes for encoded rows."""

    @abstractmethod
    def judged(self, X: Floats) -> tuple[Floats, Ints | None]:
        """How badly the model fits each encoded row, and the row's position in `groups`."""

    @abstractmethod
    def measures(self, X: Floats, cells: Cells, seed: int, reading: Reading) -> dict[str, Estimate]:
        """For `evaluate`, with the headline first."""

    @property
    def groups(self) -> list[str]:
        """The names of those into which it sorts rows, if it does."""
        return []

    @property
    def targets(self) -> list[str]:
        return []

    def predict(self, rows: Any, **reading: Unpack[Reading]) -> Array:
        """The `prediction` of each row."""
        return self.answers(self.encoded(rows, reading))["prediction"]

    def predict_table(self, rows: Any, keep: Sequence[str] | str = (), **reading: Unpack[Reading]) -> pl.DataFrame:
        """What `whyfit predict` writes: the `keep` columns, then the model's own."""
        cells = read_cells(rows, reading, Notes())
        return with_kept(cells, keep, self.answers(self.encoded(cells, reading)))

    def evaluate(self, rows: Any, seed: int = 0, **reading: Unpack[Reading]) -> Scores:
        """The diagnosis's measures, on other rows."""
        if (cells := read_cells(rows, reading, Notes())).frame.is_empty():
            raise InputError(f"{cells.name} has no rows.")
        return Scores(len(cells.frame), self.measures(self.encoded(cells, reading), cells, seed, reading))

    def monitor(self, rows: Any, time: str | None = None, **reading: Unpack[Reading]) -> Diagnosis:
        """What has changed since training. `time` is a column, for the plots."""
        from whyfit.explore import monitoring

        notes = Notes()
        return monitoring.monitor(self, read_cells(rows, reading, notes), time, reading, notes)

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is complete."""
        modelfile.save(path, self.job, self)

    def __repr__(self) -> str:
        return f"<whyfit model: {self.job} from {counted(len(self.encoder.features), 'column')}>"

    @cached_property
    def actions(self) -> dict[str, "Action"]:
        """What `whyfit serve` offers."""
        from whyfit.explore.actions import declare

        return declare(self)

    def served(self, X: Floats) -> "Json":
        """`answers` as lists: `predictions`, `probabilities` where there are any, and the others by their names."""
        columns = self.answers(X)
        chances = [columns.pop(name) for name in [*columns] if name.startswith("probability_")]
        lists = {"predictions": columns.pop("prediction"), **columns}
        lists |= {"probabilities": np.column_stack(chances)} if chances else {}
        return {name: values.tolist() for name, values in lists.items()}

    def encoded(self, rows: Any, reading: Reading) -> Floats:
        if not reading and (X := self.encoder.plainly(rows)) is not None:
            return X
        notes = Notes()
        return self.from_typed(
            schema.apply(self.encoder.columns, read_cells(rows, reading, notes), reading, notes), notes
        )

    def from_typed(self, typed: pl.DataFrame, notes: Notes) -> Floats:
        return np.concatenate([inputs.X for inputs in self.encoder.in_batches(typed, False, notes)])
