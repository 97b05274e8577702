"""Work that goes on in a thread while the model runs."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def in_background(backlog: int) -> Iterator[Callable[[Callable[[], None]], None]]:
    """A function that queues a task, and waits only while more than `backlog` are unfinished.

    Tasks run in order, and the block waits for them as it ends. An error in one is raised here, and ends the rest.
    """
    queued: deque[Future[None]] = deque()

    def run(task: Callable[[], None], previous: Future[None] | None) -> None:
        if previous is None or previous.exception() is None:
            return task()
        return previous.result()

    def submit(task: Callable[[], None]) -> None:
        queued.append(thread.submit(run, task, queued[-1] if queued else None))
        while queued and (len(queued) > backlog or queued[0].done()):
            queued.popleft().result()

    with ThreadPoolExecutor(1) as thread:
        yield submit
    if queued:
        queued[-1].result()
