"""Putting off SIGTERM and Ctrl-C until the run has saved."""

import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.util import Finalize
from typing import Any

from torch.utils.data import DataLoader

from mmnight.errors import Stopped

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@contextmanager
def signals_deferred() -> Iterator[list[int]]:
    """Gives the list of signals received, and raises `Stopped` at the end if there are any.

    A second Ctrl-C stops at once.
    """
    received: list[int] = []

    def note(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    handled = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in handled}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise Stopped(received[0])


def outlasting_signals(loader: DataLoader[Any]) -> Generator[Any, None, None]:
    """A loader's batches, from workers that ignore both signals. Closing the generator stops them.

    A terminal or a scheduler signals the workers too, and torch answers a worker's death with an error in mid-step.
    """
    loader.worker_init_fn = partial(_start_worker, loader.worker_init_fn)
    batches = iter(loader)
    # Also at the process's exit, where multiprocessing would send them SIGTERM and wait for ever.
    stop_workers = Finalize(None, getattr(batches, '_shutdown_workers', lambda: None), exitpriority=100)
    try:
        yield from batches
    finally:
        stop_workers()


def _start_worker(start: Callable[[int], None] | None, worker: int) -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if start is not None:
        start(worker)
