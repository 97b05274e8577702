"""Parsed labels, kept under `MMNIGHT_CACHE` so that a 1 GB label file, or 40,000 small ones, are parsed once."""

import gc
import json
import logging
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mmnight.datasets.records import BOX_COLUMNS, IMAGE_COLUMNS, Records
from mmnight.storage import atomic_file, cache_dir, digest

_VERSION = 3  # raise it when a reader's output changes
_COLUMNS = (*IMAGE_COLUMNS, *BOX_COLUMNS)
_PLAIN = ('classes', 'class_ids', 'release', 'problems')
log = logging.getLogger(__name__)


def cached(root: Path, what: str, files: Sequence[str], parse: Callable[[], Records]) -> Records:
    """`parse()`, from the cache unless one of the files under `root` has changed. A new entry replaces the old."""
    entry = cache_dir('labels') / f'{digest([str(root.absolute()), what])}.npz'
    stats = ((file, os.stat(f'{root}/{file}')) for file in files)  # noqa: PTH116  (pathlib is slower)
    stamp = digest([_VERSION, *((file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats)])
    try:
        with np.load(entry) as stored:
            if stored['stamp'] == stamp:
                plain = json.loads(stored['plain'].item())
                plain['classes'] = tuple(plain['classes'])
                return Records(**{name: stored[name] for name in _COLUMNS}, **plain)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        pass  # absent or damaged: parse again

    with _without_garbage_collection():
        records = parse()
    plain = json.dumps({name: getattr(records, name) for name in _PLAIN})
    try:
        with atomic_file(entry) as file:
            np.savez(file, stamp=stamp, plain=plain, **{name: getattr(records, name) for name in _COLUMNS})
    except OSError as error:
        log.warning('Labels cannot be cached (%s). Set MMNIGHT_CACHE to a writable folder.', error)
    return records


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Parsing makes millions of objects and no cycles, and the collector would go over them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
