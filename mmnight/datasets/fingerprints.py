"""Content fingerprints: a grey thumbnail of each frame, which survives resizing, stretching and compression.

A fingerprint is 128 bytes: the thumbnail's lowest grey level, the span of its levels, and its 9 x 14 cells as shares
of that span, so that a nearly black frame keeps all eight bits. Checkpoints store fingerprints, so this layout is
fixed for good. What counts as a copy is decided in `copies`, which may change.
"""

import functools
import hashlib
import logging
import math
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import cv2
import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.images import DamagedImageError, Pixels, image_size, read_image
from mmnight.hardware import cores_per_rank
from mmnight.progress import progress_bar
from mmnight.storage import cache_dir

Fingerprints = NDArray[np.uint8]  # (N, SIZE). A row of zeros stands for a frame that could not be read.
ROWS, COLUMNS = 9, 14
SIZE = 2 + ROWS * COLUMNS

_REDUCED = {
    1: cv2.IMREAD_GRAYSCALE,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
_LEAST_SIDE = 90  # of a reduced image: ten pixels to a cell, so that few of them straddle two cells
_BATCH = 900  # files between two visits to the cache; SQLite may allow only 999 parameters
_MOST_CACHED = 3_000_000  # files, in about 550 MB; the oldest entries leave first
_DAMAGED = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR  # the last: not our table
log = logging.getLogger(__name__)


def fingerprint(image: Pixels) -> NDArray[np.uint8]:
    """The (SIZE,) fingerprint of a decoded frame."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return _from_grey(grey, grey.shape[1], grey.shape[0])


def fingerprints_of(paths: Sequence[str]) -> Fingerprints:
    """One row for each image file, of zeros if it cannot be read. A file that was seen before costs only a `stat`."""
    found, cache = np.zeros((len(paths), SIZE), np.uint8), _Cache()
    with ThreadPoolExecutor(cores_per_rank(1)) as pool, progress_bar('Fingerprinting frames', len(paths)) as advance:
        for start in range(0, len(paths), _BATCH):
            batch = paths[start : start + _BATCH]
            keys = [_cache_key(path) for path in batch]
            cached, taken = cache.read(keys), {}
            missing = [path for key, path in zip(keys, batch, strict=True) if key and key not in cached]
            decoded = pool.map(_from_file, missing)
            for place, key in enumerate(keys, start):
                row = cached.get(key)
                if key and not row and (row := next(decoded)):
                    taken[key] = row
                if row:
                    found[place] = np.frombuffer(row, np.uint8)
                advance()
            cache.write(taken)
    return found


def thumbnails(fingerprints: Fingerprints) -> NDArray[np.float32]:
    """The (N, ROWS, COLUMNS) grey levels that fingerprints hold, from 0 to 255."""
    values = fingerprints.astype(np.float32)
    return (values[:, :1] + values[:, 1:2] / 255 * values[:, 2:]).reshape(-1, ROWS, COLUMNS)


def _from_grey(grey: NDArray, width: float, height: float) -> NDArray[np.uint8]:
    """The picture covers `width` x `height` of these pixels: a reduced image may end in a part of one."""
    cells = _cell_weights(ROWS, height) @ grey.astype(np.float32) @ _cell_weights(COLUMNS, width).T
    lowest = min(int(cells.min()), 254)
    span = min(int(cells.max()) + 1, 255) - lowest  # never 0, so that a black frame is not a row of zeros
    return np.concatenate([[lowest, span], ((cells.ravel() - lowest) * (255 / span)).round()]).astype(np.uint8)


@functools.lru_cache(64)
def _cell_weights(cells: int, length: float) -> NDArray[np.float32]:
    """(cells, pixels): each pixel's share in the mean of each cell, along one side."""
    edges = np.linspace(0, length, cells + 1)[:, None]
    covered = (edges - np.arange(math.ceil(length))).clip(0, 1)
    return (np.diff(covered, axis=0) * cells / length).astype(np.float32)


def _from_file(path: str) -> bytes | None:
    """A JPEG is decoded in grey and at up to an eighth of its size, which skips most of the work."""
    try:
        width, height = image_size(path)
        content = np.fromfile(path, np.uint8)
        if content[:2].tobytes() == b'\xff\xd8':
            factor = max(f for f in _REDUCED if f == 1 or min(width, height) >= f * _LEAST_SIDE)
            grey = cv2.imdecode(content, _REDUCED[factor])
            if grey is not None and grey.shape == (math.ceil(height / factor), math.ceil(width / factor)):
                return _from_grey(grey, width / factor, height / factor).tobytes()
        return fingerprint(read_image(path)).tobytes()
    except (DamagedImageError, OSError, ValueError, cv2.error):
        return None


def _cache_key(path: str) -> bytes:
    """Changes whenever the file does. Empty if there is no such file."""
    try:
        stat = os.stat(path)  # noqa: PTH116  (pathlib is slower)
    except (OSError, ValueError):
        return b''
    stamp = os.path.abspath(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns  # noqa: PTH100
    return hashlib.blake2b(ascii(stamp).encode(), digest_size=16).digest()


class _Cache:
    """Fingerprints by key, in a database that processes share. Without it, they are only taken again."""

    def __init__(self) -> None:
        self.path = cache_dir('fingerprints') / 'files.sqlite'
        self.writable = True

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        rows = []
        with suppress(OSError, sqlite3.Error), self._transaction() as database:
            query = f'SELECT key, fingerprint, checksum FROM files WHERE key IN ({",".join("?" * len(keys))})'
            rows = database.execute(query, keys).fetchall()
        return {key: row for key, row, checksum in rows if isinstance(row, bytes) and zlib.crc32(row) == checksum}

    def write(self, entries: Mapping[bytes, bytes]) -> None:
        if not (entries and self.writable):
            return
        try:
            with self._transaction() as database:
                rows = [(key, row, zlib.crc32(row)) for key, row in entries.items()]
                database.executemany('INSERT OR REPLACE INTO files VALUES (?, ?, ?)', rows)
                database.execute('DELETE FROM files WHERE rowid <= (SELECT max(rowid) FROM files) - ?', [_MOST_CACHED])
        except (OSError, sqlite3.Error) as error:
            self.writable = False
            log.warning('Fingerprints cannot be cached (%s). Set MMNIGHT_CACHE to a writable folder.', error)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """A damaged database is removed, so that the next transaction starts a new one."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.execute('CREATE TABLE IF NOT EXISTS files (key BLOB UNIQUE, fingerprint BLOB, checksum INT)')
                yield database
        except sqlite3.Error as error:
            if getattr(error, 'sqlite_errorcode', 0) & 0xFF in _DAMAGED:
                self.path.unlink(missing_ok=True)
            raise
