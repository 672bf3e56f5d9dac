"""From a path to bytes, and from bytes to UTF-8."""

import gzip
import io
import math
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from whyfit.core.errors import InputError, listing
from whyfit.core.notes import Notes
from whyfit.data import limits

_CHUNK = 16 * 2**20
# The first that decodes the file is taken. Left to rank them, the library takes some UTF-8 for Windows-1252; given
# more to choose from, it takes Western files for others.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: str, name: str) -> bytes:
    """The content of a file, or of standard input for "-"; unpacked if it is gzipped or a zipped table."""
    with errors_named(name):
        if path == "-":
            data = _drain(name, sys.stdin.buffer.read, lambda: limits.MAX_BYTES)
        else:
            file = Path(path).expanduser()
            limits.check_bytes(name, file.stat().st_size, limits.MAX_BYTES)
            data = file.read_bytes()
        return unpacked(data, name)


@contextmanager
def errors_named(name: str) -> Iterator[None]:
    """Whatever goes wrong in opening and unpacking a file becomes an InputError."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {name}.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} is damaged or incomplete: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error


def unpacked(data: bytes, name: str) -> bytes:
    packed = io.BytesIO(data)
    if data.startswith(b"\x1f\x8b"):
        return _drain(name, gzip.GzipFile(fileobj=packed).read, packed.tell)
    if not data.startswith(b"PK\x03\x04"):
        return data
    with zipfile.ZipFile(packed) as archive:
        limits.check_bytes(name, sum(member.file_size for member in archive.infolist()), len(data))
        files = [file for file in archive.namelist() if not file.endswith("/") and "__MACOSX" not in file]
        if {"[Content_Types].xml", "mimetype"} & set(files):
            return data  # a workbook
        if len(files) != 1:
            raise InputError(f"{name} is an archive of {listing(files) or 'nothing'}. Unpack it and name one file.")
        return _drain(name, archive.open(files[0]).read, packed.tell)


def _drain(name: str, read: Callable[[int], bytes], packed_so_far: Callable[[], int]) -> bytes:
    content = io.BytesIO()
    while chunk := read(_CHUNK):
        content.write(chunk)
        limits.check_bytes(name, content.tell(), packed_so_far())
    return content.getvalue()


def encoding_of(samples: list[bytes], name: str, notes: Notes) -> str:
    """The first encoding that decodes any of the samples."""
    matches = {
        match.encoding
        for sample in samples
        for match in from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    }
    if not matches:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, give --encoding.")
    found = min(matches, key=_ENCODINGS.index)
    if found == "cp1252":
        notes.add(f"Read {name} as Windows-1252. If letters look wrong, give --encoding.")
    return found


def as_utf8(data: bytes, name: str, encoding: str | None, notes: Notes) -> bytes:
    """The text in `data` as UTF-8, without a byte order mark and with plain line feeds."""
    if encoding is None:
        found = encoding_of([data], name, notes)
        text = data if found == "utf_8" else data.decode(found).encode()
    else:
        try:
            text = data.decode(encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read {name} with --encoding {encoding}: {error}.") from error
    if text.count(b"\0", 0, 4096) > len(text[:4096]) / 4:
        raise InputError(f"{name} is not a table in a known format. If it is text, give --encoding.")
    text = text.removeprefix(b"\xef\xbb\xbf")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
