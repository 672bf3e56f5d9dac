"""What the search for a model is given, and what it hands to the diagnosis."""

from dataclasses import dataclass

from whyfit.core.arrays import Floats, Ints
from whyfit.core.clock import Clock
from whyfit.core.intervals import Estimate
from whyfit.core.notes import Notes
from whyfit.diagnosis.trials import Bench
from whyfit.report.diagnosis import Curve
from whyfit.tabular.ensemble import Ensemble
from whyfit.tabular.leaderboard import Standing
from whyfit.tabular.probe import Probe
from whyfit.tabular.workshop import Workshop


@dataclass(frozen=True)
class Job:
    workshop: Workshop
    bench: Bench
    development: Ints
    test: Ints
    owners: Ints  # the user's column that each encoded one comes from
    probe: Probe
    clock: Clock
    notes: Notes


@dataclass(frozen=True)
class Found:
    model: Ensemble
    title: str  # such as "40 rounds of boosted trees"
    of_validation: Floats  # predictions, each by models that had not seen the row
    of_test: Floats
    leaning: tuple[str, Floats]  # a measure of how much the model uses each of the user's columns, and its values
    curves: dict[str, Curve]
    from_rows: Estimate
    from_capacity: Estimate | None
    from_boosting: Estimate | None = None
    leaderboard: tuple[Standing, ...] = ()
    has_test_rows: bool = False  # they joined `model` after `of_test` was made
    was_interrupted: bool = False
    was_cut_short: bool = False  # the time allowed too few candidates to show whether more would help
