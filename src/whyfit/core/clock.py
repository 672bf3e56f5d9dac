"""The time that a job has left."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field

from whyfit.core.kernel import compile_seconds

set_aside = ContextVar("set_aside", default=0.0)  # the seconds of a budget that a command needs around the job


class OutOfTime(Exception):
    """Raised inside a fit, to end it."""


def now() -> float:
    """Seconds, on a clock that stands still while kernels are compiled."""
    return time.perf_counter() - compile_seconds()


@dataclass
class Clock:
    """With a real deadline, time is measured. Otherwise it is the work that fits report, so that a run repeats."""

    seconds: float
    is_real: bool
    started: float = field(default_factory=now)
    reported: float = 0.0

    @property
    def elapsed(self) -> float:
        return now() - self.started if self.is_real else self.reported

    @property
    def left(self) -> float:
        return self.seconds - self.elapsed
