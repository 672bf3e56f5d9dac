"""A folder of model versions: `1.whyfit`, `2.whyfit` and so on, which never change, and an index of them.

Each command ends by replacing the index in one step, so wherever it is killed, it has happened wholly or not at all.
"""

import hashlib
import json
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import TypeAdapter

import whyfit
from whyfit.core.errors import InputError, listing
from whyfit.core.files import replacing
from whyfit.core.notes import Notes

if TYPE_CHECKING:
    from whyfit.data.cells import Reading

FORMAT_VERSION = 1
INDEX = "versions.json"


@dataclass(frozen=True)
class Version:
    number: int
    added: str
    source: str  # the name of the file that it was copied from
    sha256: str
    metric: str
    score: float | None

    @property
    def own_score(self) -> str:
        return "" if self.score is None else f"{self.metric} {self.score:.4g}"


@dataclass
class Index:
    versions: list[Version] = field(default_factory=list)
    promoted: list[int] = field(default_factory=list)  # the last is live, and a rollback removes it

    def __post_init__(self) -> None:
        if not {*self.promoted} <= {version.number for version in self.versions}:
            raise ValueError("a promoted version is not listed")

    @property
    def live(self) -> int | None:
        return self.promoted[-1] if self.promoted else None


_INDEX = TypeAdapter(Index)


def digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from error


@dataclass(frozen=True)
class Folder:
    path: Path

    def file(self, number: int) -> Path:
        return self.path / f"{number}.whyfit"

    def index(self) -> Index:
        path = self.path / INDEX
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] > FORMAT_VERSION:
                raise InputError(f"{str(path)!r} was written by a newer whyfit. Upgrade whyfit to open it.")
            return _INDEX.validate_python(stored)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(
                f"{str(self.path)!r} is not a folder of models. Start one with: whyfit models add FOLDER MODEL"
            ) from None
        except InputError:
            raise
        except (OSError, ValueError, TypeError, LookupError) as error:
            raise InputError(f"{str(path)!r} is damaged or cannot be read ({type(error).__name__}).") from error

    def load(self, number: int) -> Any:
        versions = {version.number: version for version in self.index().versions}
        if number not in versions:
            raise InputError(f"{str(self.path)!r} has no version {number}, only {listing([*versions][::-1])}.")
        if digest(self.file(number)) != versions[number].sha256:
            raise InputError(f"{str(self.file(number))!r} has changed since it was added. Add the model again.")
        return whyfit.load(self.file(number))

    def add(self, source: Path) -> int:
        """Copy a model in. The first one goes live; later ones wait for `promote`."""
        diagnosis = whyfit.load(source).diagnosis
        with self._editing(may_begin=True) as index:
            number = max((version.number for version in index.versions), default=0) + 1
            while self.file(number).exists():  # a user's own file, or that of an `add` that was killed
                number += 1
            with source.open("rb") as original, replacing(self.file(number)) as copy:
                shutil.copyfileobj(original, copy)
            added, score = datetime.now(UTC).isoformat(timespec="seconds"), diagnosis.to_dict()["score"]["value"]
            sha256 = digest(self.file(number))
            index.versions.append(Version(number, added, source.name, sha256, diagnosis.metric, score))
            index.promoted = index.promoted or [number]
        return number

    def promote(self, number: int | None = None, data: Any = None, seed: int = 0, **reading: Unpack["Reading"]) -> None:
        """Make a version live, by default the newest. With labelled `data`, refuse one that is measurably worse."""
        before = self.index()
        number = max((version.number for version in before.versions), default=1) if number is None else number
        candidate = self.load(number)
        if data is not None and before.live not in (None, number):  # not under the lock, where a rollback would wait
            _refuse_if_worse(self.load(before.promoted[-1]), candidate, number, data, seed, reading)
        with self._editing() as index:
            if data is not None and index.live != before.live:
                raise InputError(f"Version {index.live} went live during the comparison. Run this command again.")
            index.promoted += [number] * (number != index.live)

    def rollback(self) -> None:
        """Undo the last promotion."""
        with self._editing() as index:
            if len(index.promoted) < 2:
                raise InputError(f"There is nothing to roll back to: no version was live before {index.live}.")
            index.promoted.pop()
            self.load(index.promoted[-1])

    @contextmanager
    def _editing(self, may_begin: bool = False) -> Iterator[Index]:
        """One command at a time. The lock ends with its process."""
        try:
            if may_begin:
                self.path.mkdir(parents=True, exist_ok=True)
            else:
                self.index()
            lock = (self.path / ".lock").open("ab")
        except OSError as error:
            raise InputError(f"Cannot write in the folder {str(self.path)!r}: {error.strerror}.") from error
        with lock:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK, 1)
            else:
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
            index = self.index() if os.path.lexists(self.path / INDEX) else Index()
            yield index
            with replacing(self.path / INDEX) as file:
                file.write(json.dumps({"version": FORMAT_VERSION, **asdict(index)}, indent=2).encode())


def _refuse_if_worse(live: Any, candidate: Any, number: int, data: Any, seed: int, reading: "Reading") -> None:
    """With several targets, it may be worse in none of those that are served now."""
    from whyfit.data.reading import read_cells
    from whyfit.tabular.model import single

    cells = read_cells(data, reading, Notes())
    old, new = (
        {single(own).target.column.name: own for own in getattr(model, "models", [model])}
        for model in (live, candidate)
    )
    for target in old:
        if target not in new:
            raise InputError(
                f"Version {number} was not promoted: it does not predict {target!r}, as the live one does."
            )
        duel = whyfit.compare(old[target], new[target], cells, seed=seed, **reading)
        for line in f"For {target!r}, A is the live model and B is version {number}. {duel}".splitlines():
            logging.getLogger("whyfit").warning("%s", line)
        if duel.better == "a":
            raise InputError(
                f"Version {number} was not promoted: its {duel.metric} for {target!r} is measurably worse than the "
                f"live model's, {duel.b[duel.metric].value:.4g} against {duel.a[duel.metric].value:.4g}."
            )
