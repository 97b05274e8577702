"""Timing each contender in a process of its own, since mmnight tunes the allocator of the one that it runs in."""

import multiprocessing
import os
import statistics
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

OURS = 'mmnight'


@dataclass(frozen=True)
class Bench:
    source: str
    folder: Path  # for anything that a row writes


def apart[T](work: Callable[[], T]) -> T:
    """Its warnings and its standard output, which is MMEngine's log, are dropped."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn'), _be_quiet) as process:
        return process.submit(work).result()


def medians(contenders: Mapping[str, Callable[[], list[float]]]) -> dict[str, float]:
    """Each contender gives the seconds of its repeats."""
    return {name: statistics.median(apart(work)) for name, work in contenders.items()}


def _be_quiet() -> None:
    warnings.simplefilter('ignore')
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
