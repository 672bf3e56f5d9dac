"""The request log: an SQLite file with a record for each row that was scored, and its label once that has come."""

import json
import os
import sqlite3
import struct
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from whyfit.core.errors import InputError
from whyfit.core.files import PathLike, check_writable, replacing

FORMAT_VERSION = 1
MOST_ROWS = 100_000  # that `read_log` reads by default

_APPLICATION = b"wfit"
_HEADER = struct.Struct(">16s52x4s")  # SQLite's own mark, and the application's
_SCHEMA = f"""
    PRAGMA application_id = {int.from_bytes(_APPLICATION)};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE rows (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        time REAL NOT NULL,  -- seconds since 1970
        version TEXT NOT NULL,
        cells TEXT NOT NULL,  -- JSON, as are the next two
        prediction TEXT,
        label TEXT
    );
"""


@dataclass(frozen=True, repr=False)
class Logged:
    """An item for each row, oldest first."""

    rows: list[dict[str, Any]]  # as they were sent
    times: list[datetime]  # in UTC
    labels: list[Any]  # None where no feedback came; with several targets, a dict of those that did
    versions: list[str]
    ids: list[str]


def is_log(path: PathLike) -> bool:
    """By the file's first bytes. A pipe is not touched."""
    try:
        if not (path := Path(path).expanduser()).is_file():
            return False
        with path.open("rb") as file:
            return _HEADER.unpack(file.read(_HEADER.size)) == (b"SQLite format 3\0", _APPLICATION)
    except (OSError, struct.error):
        return False


def read_log(path: PathLike, most_rows: int = MOST_ROWS) -> Logged:
    """The latest `most_rows` rows, as they stood at one moment. A server may be writing meanwhile."""
    path = Path(path).expanduser()
    query = "SELECT cells, time, label, version, id FROM rows ORDER BY number DESC LIMIT ?"
    is_frozen = not os.access(path.resolve().parent, os.W_OK) and not _side_files(path)[0].exists()
    logged = Logged([], [], [], [], [])
    with closing(_connect(path, "immutable=1" if is_frozen else "mode=ro")) as connection:
        try:
            for cells, time, label, version, own_id in connection.execute(query, [most_rows]).fetchall()[::-1]:
                logged.rows.append(json.loads(cells))
                logged.times.append(datetime.fromtimestamp(time, UTC))
                logged.labels.append(json.loads(label or "null"))
                logged.versions.append(version)
                logged.ids.append(own_id)
        except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:
            raise InputError(f"The log {str(path)!r} is damaged ({error}).") from error
    return logged


def open_log(path: Path) -> sqlite3.Connection:
    """For writing. A new log appears in one step; SQLite gives its side files the permissions that the log has."""
    check_writable(path)
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        with closing(sqlite3.connect(":memory:")) as empty:
            empty.executescript(_SCHEMA)
            image = bytearray(empty.serialize())
        image[18:20] = 2, 2  # write-ahead mode, which a database in memory cannot be asked for
        for stale in _side_files(path):
            stale.unlink(missing_ok=True)
        with replacing(path) as file:
            Path(file.name).chmod(0o600)
            file.write(image)
    connection = _connect(path, "mode=rw")
    try:
        for own in filter(Path.exists, [path, *_side_files(path)]):
            own.chmod(0o600)
    except PermissionError as error:
        raise InputError(f"The log {str(path)!r} belongs to another user. Name another file.") from error
    return connection


def _side_files(path: Path) -> list[Path]:
    return [Path(f"{path.resolve()}-{suffix}") for suffix in ("wal", "shm")]


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    """Only SQLite may open the file here: closing it elsewhere would drop all of this process's locks on it."""
    if not path.is_file():
        raise InputError(f"There is no log {str(path)!r}.")
    try:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", timeout=2, uri=True, check_same_thread=False)
        ((application, version),) = connection.execute("SELECT * FROM pragma_application_id, pragma_user_version")
    except sqlite3.Error as error:
        raise InputError(f"{str(path)!r} cannot be opened as a whyfit log ({error}).") from error
    if application != int.from_bytes(_APPLICATION):
        raise InputError(f"{str(path)!r} is a database, but not a whyfit log.")
    if version > FORMAT_VERSION:
        raise InputError(f"{str(path)!r} was written by a newer whyfit. Upgrade whyfit to open it.")
    return connection
