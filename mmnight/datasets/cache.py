"""Parsed labels, kept under `MMNIGHT_CACHE` so that a 1 GB label file is parsed once."""

import json
import logging
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from mmnight.datasets.records import Records
from mmnight.storage import atomic_file, cache_dir, digest

_VERSION = 1  # raise it when a reader's output changes
_PLAIN = ('classes', 'release', 'problems')
_COLUMNS = [field.name for field in fields(Records) if field.name not in _PLAIN]
log = logging.getLogger(__name__)


def cached(files: Sequence[Path], parse: Callable[[Sequence[Path]], Records]) -> Records:
    """`parse(files)`, from the cache unless one of the files has changed. A new entry replaces the old."""
    entry = cache_dir('labels') / f'{digest(str(files[0].absolute()))}.npz'
    stats = ((file.name, file.stat()) for file in files)
    stamp = digest([_VERSION, *((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats)])
    try:
        with np.load(entry) as stored:
            if stored['stamp'] == stamp:
                classes, release, problems = json.loads(stored['plain'].item())
                columns = {name: stored[name] for name in _COLUMNS}
                return Records(**columns, classes=tuple(classes), release=release, problems=problems)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        pass  # absent or damaged: parse again

    records = parse(files)
    plain = json.dumps([getattr(records, name) for name in _PLAIN])
    try:
        with atomic_file(entry) as file:
            np.savez(file, stamp=stamp, plain=plain, **{name: getattr(records, name) for name in _COLUMNS})
    except OSError as error:
        log.warning('Labels cannot be cached (%s). Set MMNIGHT_CACHE to a writable folder.', error)
    return records
