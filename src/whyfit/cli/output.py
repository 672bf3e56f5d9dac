"""Results go to standard output; notes and errors go to standard error."""

import json
import logging
import sys
from typing import Any, NoReturn

from whyfit.core.printable import printable


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)  # looked up now: a progress bar replaces it


def fail(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
