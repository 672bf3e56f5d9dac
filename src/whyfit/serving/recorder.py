"""Writing to the request log, on a thread of its own. Whatever waits while it is busy shares the next commit."""

import asyncio
import json
import secrets
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, NamedTuple

from whyfit.core.actions import BadRequest, Fault, Json
from whyfit.serving.log import open_log

_ROWS_AT_ONCE = 25  # small requests get their turn between the parts of a big one
_CHECKPOINT_SECONDS = 0.1
_as_json = json.JSONEncoder(separators=(",", ":")).encode


class _Entry(NamedTuple):
    write: Callable[[], Any]
    must_reach_disk: bool
    committed: Future[Any]


class Recorder:
    """Each call returns after its commit, so any worker can take the feedback for an id that a client has."""

    def __init__(self, path: Path) -> None:
        self._connection, self._waiting = open_log(path), SimpleQueue[_Entry | None]()
        self._connection.execute("PRAGMA wal_autocheckpoint = 8000")  # pages; `_checkpoint` has copied most by then
        self._closing = Event()
        works: list[Callable[[], None]] = [self._write, partial(self._checkpoint, open_log(path))]
        self._threads = [Thread(target=work, daemon=True) for work in works]
        for thread in self._threads:
            thread.start()

    async def add_rows(self, rows: list[Json], predictions: list[Any], version: str) -> list[str]:
        """Their ids. The rows survive a kill, though the latest may not survive a power cut."""
        ids: list[str] = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            ids += await self._commit(partial(self._insert, rows[part], predictions[part], version), False)
        return ids

    async def add_labels(self, ids: list[str], labels: list[Any]) -> None:
        """All or none, and synced to disk. A later label replaces an earlier one, target by target."""

        def write() -> BadRequest | None:
            find = "SELECT 1 FROM rows WHERE id = ?"
            is_known = [own.isascii() and self._connection.execute(find, [own]).fetchone() for own in ids]
            if unknown := [row for row, found in enumerate(is_known) if not found]:
                return BadRequest(*(Fault("The log has no row with this id.", row, "id") for row in unknown))
            self._connection.executemany(
                "UPDATE rows SET label = json_patch(coalesce(label, '{}'), ?) WHERE id = ?",
                zip(map(_as_json, labels), ids, strict=True),
            )
            return None

        if refusal := await self._commit(write, True):
            raise refusal

    def close(self) -> None:
        self._waiting.put(None)
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self._connection.close()

    async def _commit(self, write: Callable[[], Any], must_reach_disk: bool) -> Any:
        self._waiting.put(entry := _Entry(write, must_reach_disk, Future()))
        return await asyncio.wrap_future(entry.committed)

    def _insert(self, rows: list[Json], predictions: list[Any], version: str) -> list[str]:
        now, token = time.time(), secrets.token_hex(6)
        ids = [f"{int(now * 1000):x}{token}-{row}" for row in range(len(rows))]  # in time order, for the index
        records = zip(ids, map(_as_json, rows), map(_as_json, predictions), strict=True)
        self._connection.executemany(
            "INSERT INTO rows (id, cells, prediction, time, version) VALUES (?, ?, ?, ?, ?)",
            ((*record, now, version) for record in records),
        )
        return ids

    def _checkpoint(self, connection: sqlite3.Connection) -> None:
        """Move commits from the write-ahead file to the log proper. Left to the writer, its syncs would stall all."""
        with closing(connection):
            while not self._closing.wait(_CHECKPOINT_SECONDS):
                with suppress(sqlite3.Error):  # the writer will meet the same fault, and report it
                    connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _write(self) -> None:
        while True:
            taken = [self._waiting.get(), *(self._waiting.get() for _ in range(self._waiting.qsize()))]
            batch = [entry for entry in taken if entry and entry.committed.set_running_or_notify_cancel()]
            try:
                must_sync = any(entry.must_reach_disk for entry in batch)
                self._connection.execute(f"PRAGMA synchronous = {'FULL' if must_sync else 'NORMAL'}")
                with self._connection:
                    self._connection.execute("BEGIN IMMEDIATE")
                    results = [entry.write() for entry in batch]
            except Exception as error:  # noqa: BLE001 (each caller raises it)
                for entry in batch:
                    entry.committed.set_exception(error)
            else:
                for entry, result in zip(batch, results, strict=True):
                    entry.committed.set_result(result)
            if None in taken:
                return
