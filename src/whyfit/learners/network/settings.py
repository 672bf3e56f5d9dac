"""What to fit, and how."""

from dataclasses import dataclass
from typing import Literal

from whyfit.core import schedules
from whyfit.core.optimisers import Optimiser
from whyfit.learners.network.activations import Activation
from whyfit.learners.network.architecture import Initialization

_ADAM = Optimiser.named("adam")


@dataclass(frozen=True)
class Settings:
    """The cost of a batch is `(sum(weight * loss) + l2_strength * sum(weights**2) / 2) / sum(weight)`.

    Training stops after more than `patience` epochs in a row that each gain under `tolerance`: in `stop_on` with
    validation rows, and otherwise in the cost.
    """

    hidden: tuple[int, ...] = (100,)
    activation: Activation = "relu"
    initialization: Initialization = "auto"
    rescale: bool = True  # huge or offset columns and targets

    loss: Literal["squared_error", "poisson"] = "squared_error"  # of a regression
    l2_strength: float = 1e-4
    decay: float = 0.0  # outside the cost: AdamW shrinks each weight by `rate * decay` in a step
    dropout: float = 0.0
    label_smoothing: float = 0.0

    optimiser: Optimiser | None = _ADAM  # None for L-BFGS
    rate: float = 1e-3
    schedule: schedules.Name | Literal["invscaling", "adaptive"] = "constant"
    power: float = 0.5
    batch_rows: int = 200
    shuffle: bool = True

    n_epochs: int = 200  # or iterations of L-BFGS
    max_evaluations: int = 15_000  # of the cost, by L-BFGS
    tolerance: float = 1e-4  # for L-BFGS, on the gradient
    patience: float = 10
    stop_on: Literal["loss", "score"] = "loss"  # the score is accuracy or R²
    is_single: bool = False  # float32 on a small table too, so that only one kernel is compiled
    seed: int = 0
