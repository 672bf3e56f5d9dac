"""Results go to standard output; notes and errors go to standard error."""

import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from whyfit.core.errors import counted
from whyfit.core.printable import printable

if TYPE_CHECKING:
    import polars as pl


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)  # looked up now: a progress bar replaces it


def fail(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)


def write_table(table: "pl.DataFrame", noun: str, out: Path | None, as_json: bool) -> None:
    from whyfit.data import writing

    if out is not None:
        writing.write_table(table, out)
        if as_json:
            print_json({"rows": len(table), "out": str(out)})
        else:
            print(printable(f"Wrote {counted(len(table), noun)} to {out}."))
    elif as_json:
        print_json(json.loads(table.write_json()))
    elif sys.stdout.isatty():
        print(*map(printable, writing.as_csv(table).rstrip("\n").split("\n")), sep="\n")
    else:
        sys.stdout.buffer.write(writing.as_csv(table).encode())
