"""A text file as a stream, which can be read again and again without being held in memory."""

import gzip
import io
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data import limits, sources

_SAMPLE = 2**16  # bytes
_CHUNK = 2**22  # characters


class Stream:
    def __init__(self, path: str, name: str) -> None:
        """What can be read only once, such as standard input ("-") or a pipe, is copied to a temporary file."""
        self.name, self.path, self._encoding = name, Path(path).expanduser(), "utf_8"
        with sources.errors_named(name), ExitStack() as stack:
            if path == "-" or not self.path.is_file():
                once = sys.stdin.buffer if path == "-" else stack.enter_context(self.path.open("rb"))
                copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="whyfit", delete=False))
                self.path = Path(copy.name)
                weakref.finalize(self, self.path.unlink, missing_ok=True)
                shutil.copyfileobj(once, copy)

    def first_bytes(self) -> bytes:
        with self._opened() as file:
            return bytes(file.read(_SAMPLE))

    def settle_encoding(self, given: str | None, notes: Notes) -> None:
        """Unless it is given, the encoding is that of the first stretch that is not plain ASCII."""
        if given is not None:
            self._encoding = given
            return
        with self._opened() as file:
            while (sample := file.read(_SAMPLE)) and sample.isascii() and b"\0" not in sample:
                pass
        if sample:  # a whole sample may end inside a character
            cuts = range(4 if len(sample) == _SAMPLE else 1)
            self._encoding = sources.encoding_of([sample[: len(sample) - cut] for cut in cuts], self.name, notes)

    def head(self) -> str:
        with self._as_text() as file:
            text = file.read(_SAMPLE).removeprefix("\ufeff")
        if text.count("\0") > len(text) / 1000:
            raise InputError(f"{self.name} is not text. If it is, give --encoding.")
        return text

    def chunks(self) -> Iterator[str]:
        """The text a few megabytes at a time, with plain line feeds. A chunk ends where a line does."""
        with self._as_text() as file:
            mark = "\ufeff"
            while chunk := file.read(_CHUNK):
                rest = file.readline(limits.MAX_DOCUMENT)
                if len(rest) == limits.MAX_DOCUMENT:
                    raise InputError(f"A line of {self.name} is longer than the limit of {len(rest):,} characters.")
                yield chunk.removeprefix(mark) + rest
                mark = ""

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with sources.errors_named(self.name), self.path.open("rb") as file:
            if file.peek(4).startswith(b"PK\x03\x04"):
                yield io.BytesIO(sources.unpacked(file.read(), self.name))
            else:
                yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file

    @contextmanager
    def _as_text(self) -> Iterator[io.TextIOWrapper]:
        with self._opened() as file:
            try:
                with io.TextIOWrapper(file, self._encoding) as text:
                    yield text
            except (LookupError, UnicodeError) as error:
                cause = getattr(error, "reason", error)
                raise InputError(f"Cannot read {self.name} as {self._encoding}: {cause}. Give --encoding.") from error
