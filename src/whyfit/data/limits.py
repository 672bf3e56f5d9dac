"""Sizes beyond which a table is refused at once, rather than after it has filled the memory."""

from whyfit.core.errors import InputError

MAX_BYTES = 8 * 2**30  # unpacked
MAX_PACKING = 200  # how many times smaller a packed file may be than its content...
ALWAYS_UNPACKED = 256 * 2**20  # ...where that is larger than this
MAX_COLUMNS = 20_000
MAX_CELLS = 1_000_000_000
MAX_SPARSE_CELLS = 100_000_000  # in formats where a small file can stand for a vast, empty table
MAX_CELL_BYTES = 1_000_000
MAX_LINE_BYTES = 8 * 2**20
MAX_DOCUMENT = 2**28  # characters in a line of a corpus, or in a file of a folder
MAX_CLASSES = 1_000


def check_bytes(name: str, unpacked: int, packed: int) -> None:
    if unpacked > MAX_BYTES:
        raise InputError(f"{name} holds more than the limit of {MAX_BYTES >> 30} GB. Use a sample of it.")
    if unpacked > max(ALWAYS_UNPACKED, MAX_PACKING * packed):
        raise InputError(f"{name} unpacks to more than the limit of {MAX_PACKING} times its size. Unpack it first.")


def check_shape(name: str, n_rows: int, n_columns: int, max_cells: int = MAX_CELLS) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"{name} has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if n_rows * n_columns > max_cells:
        raise InputError(f"{name} has {n_rows:,} rows of {n_columns:,} cells; the limit is {max_cells:,} cells.")
