"""Progress and time left, on standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from mmnight.quoting import printable
from mmnight.terminal import printable_streams

_SECONDS_BETWEEN_LINES = 30
log = logging.getLogger(__name__)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A function to call after each step. A terminal gets a bar, and a log file a line now and then."""
    console, last_line = Console(stderr=True), time.monotonic()
    columns = TextColumn('{task.description}', markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with bar, nullcontext() if bar.disable else printable_streams():  # a bar takes over both streams
        bar.add_task(printable(title), total=total)
        (task,) = bar.tasks

        def advance() -> None:
            nonlocal last_line
            bar.advance(task.id)
            if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                log.info('%s: %d of %d, %.1f min left', title, task.completed, total, (task.time_remaining or 0) / 60)

        yield advance
