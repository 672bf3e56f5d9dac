"""The model that is to be served: a file's, or whichever version of a folder is live."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import whyfit
from whyfit.core.actions import Actor
from whyfit.core.errors import InputError
from whyfit.serving.versions import Folder, digest


class Live(NamedTuple):
    model: Actor
    version: str  # its number in a folder, or the start of a file's SHA-256


class Source:
    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, Folder(path) if path.is_dir() else None
        self._seen: object = None

    def first(self) -> Live:
        """If the live version does not load, the one before it: that is what a running server would have kept."""
        if self._folder is None:
            return Live(whyfit.load(self._path), digest(self._path)[:12])
        for number in dict.fromkeys(reversed(self._folder.index().promoted)):
            try:
                return Live(self._folder.load(number), str(number))
            except InputError as error:
                logging.getLogger("whyfit").warning("Version %s does not load. %s", number, error)
        raise InputError(f"{str(self._path)!r} has no promoted version that loads.")

    def next(self, serving: str) -> Live | None:
        """The live version, if it is another. A fault is raised once, until the folder changes again."""
        if self._folder is None:
            return None
        try:
            number = self._folder.index().live
        except InputError as error:
            if self._is_news(str(error)):
                raise
            return None
        if number is None or not self._is_news((number, _stamp(self._folder.file(number)))) or str(number) == serving:
            return None
        return Live(self._folder.load(number), str(number))

    def _is_news(self, state: object) -> bool:
        before, self._seen = self._seen, state
        return state != before


def live_model(path: Path) -> Any:
    return Source(path).first().model if path.is_dir() else whyfit.load(path)


def _stamp(path: Path) -> object:
    try:
        return (status := path.stat()).st_size, status.st_ctime_ns
    except OSError:
        return None
