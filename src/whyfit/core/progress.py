"""Progress bars on standard error, shown only to a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


@contextmanager
def stage(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar while the block runs; any thread may call the yielded function to move it one step."""
    console = Console(stderr=True)
    if not (sys.stderr.isatty() or console.is_jupyter):
        yield lambda: None
        return
    count = [MofNCompleteColumn()] if total else []
    columns = [TextColumn("{task.description:<28}", markup=False), BarColumn(), *count, TimeElapsedColumn()]
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=5) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)
