"""Telling a damaged JPEG from a whole one, and remembering which image files were found whole."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import av

from mmnight.storage import cache_dir, digest

_METADATA_MARKERS = (*range(0xE0, 0xF0), 0xFE)  # APP0 to APP15, and comments
_START_OF_SCAN, _END_OF_IMAGE = b'\xff\xda', b'\xff\xd9'
_RESTART = re.compile(rb'\xff([\xd0-\xd7])')
_SURPLUS = 1024  # bytes: more than cameras leave over, and than the picture's last block can take
_SETTLED_SECONDS = 2  # a file that changed more recently could change again within the same timestamp


def is_jpeg(content: bytes) -> bool:
    return content.startswith(b'\xff\xd8')


def is_whole_jpeg(content: bytes) -> bool:
    """Whether the compressed data just fills the picture. Damage makes it run out early, or leaves some over.

    OpenCV and Pillow fill in what is missing and raise nothing, so FFmpeg's decoder is asked. What cameras write
    passes: odd metadata, padding, a few stray bytes, and anything after the end of the image.
    """
    content = _without_metadata(content)
    if _decodes(content) is False:
        return False
    scan = content.find(_START_OF_SCAN)
    data = content[scan:].partition(_END_OF_IMAGE)[0].rstrip(b'\0\xff')
    if len(data) < 2 * _SURPLUS or data.count(_START_OF_SCAN) > 1:  # a progressive JPEG can do without its last scan
        return True
    if restarts := _RESTART.findall(data):  # they count from 0 to 7, over and over
        return all(marker[0] % 8 == place % 8 for place, marker in enumerate(restarts))
    return _decodes(content[: scan + len(data) - _SURPLUS] + _END_OF_IMAGE) is not True


def _without_metadata(content: bytes) -> bytes:
    start = 2
    while content[start : start + 1] == b'\xff' and int.from_bytes(content[start + 1 : start + 2]) in _METADATA_MARKERS:
        start += 2 + int.from_bytes(content[start + 2 : start + 4])
    return content[:2] + content[start:]


def _decodes(content: bytes) -> bool | None:
    """At an eighth of the size, which reads all the data. None for the rare kinds of JPEG that FFmpeg lacks."""
    decoder = av.CodecContext.create('mjpeg', 'r')
    decoder.thread_count, decoder.options = 1, dict(err_detect='explode', lowres=3)
    try:
        return True if decoder.decode(av.Packet(content)) else None
    except av.InvalidDataError:
        return False
    except av.FFmpegError:
        return None


def check_once(path: str, is_whole: Callable[[], bool]) -> bool:
    """`is_whole()`, unless some process has found it true since the file last changed."""
    folder, name = os.path.split(os.path.abspath(path))  # noqa: PTH100  (pathlib is slower)
    stat = os.stat(path)  # noqa: PTH116
    ledger = _ledger(os.environ.get('MMNIGHT_CACHE'), folder)
    if ledger.has(stamp := digest([name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]).encode()):
        return True
    if (whole := is_whole()) and time.time() - stat.st_ctime > _SETTLED_SECONDS:
        ledger.add(stamp)
    return whole


class _Ledger:
    """A set in a file that loader workers and ranks all append to. A line that is lost only costs another check."""

    def __init__(self, path: Path) -> None:
        self._path, self._stamps, self._read = path, set[bytes](), 0

    def has(self, stamp: bytes) -> bool:
        if stamp not in self._stamps:
            with suppress(OSError), self._path.open('rb') as file:
                file.seek(self._read)
                self._stamps.update(file.read().split())
                self._read = file.tell()
        return stamp in self._stamps

    def add(self, stamp: bytes) -> None:
        self._stamps.add(stamp)
        with suppress(OSError):  # a cache that is full or read-only
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open('ab') as file:
                file.write(stamp + b'\n')


@lru_cache(maxsize=4096)
def _ledger(_cache: str | None, folder: str) -> _Ledger:
    return _Ledger(cache_dir('images') / f'{digest(folder)}.txt')
