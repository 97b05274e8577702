"""The frames sampled from one video, kept under `MMNIGHT_CACHE`."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import msgspec
import numpy as np
from filelock import FileLock

from mmnight.datasets.images import resize
from mmnight.datasets.video import DamagedVideoError, Frame, Video
from mmnight.storage import cache_dir, digest, write_bytes

CACHE_GB = 20
_SPARED_SECONDS = 3 * 24 * 3600
_VERSION = 2  # raise it when sampling gives other frames
_LONGEST_SIDE, _QUALITY = 1920, 90
_ENDS = 1 << 16  # the bytes at each end of a file that tell it from others
_THUMBNAIL = (64, 36)
_CHANGED_CELLS = 0.005  # more than a burnt-in clock covers
_CONTRAST, _LEAST_CHANGE = 0.25, 2  # a cell has changed by that share of the frame's contrast, and so many grey levels


class Clip(msgspec.Struct):
    key: str
    frames: list[int] = []  # their numbers in the video
    times: list[float] = []  # their seconds from its start
    brightness: list[float] = []  # their mean grey levels
    duplicates: int = 0
    bytes: int = 0
    damage: str = ''  # completes a sentence that starts with the video's name: 'breaks off at 12.0 s'

    @property
    def broken(self) -> bool:
        return bool(self.damage)

    def file(self, frame: int) -> Path:
        return cache_dir('frames') / self.key / f'{frame:06d}.jpg'


def content_key(path: Path) -> str:
    """Equal for copies of a video."""
    with path.open('rb') as file:
        head, size = file.read(_ENDS), file.seek(0, 2)
        file.seek(max(0, size - _ENDS))
        return digest([size, hashlib.sha256(head + file.read()).hexdigest()])


def sampled_clip(video: Video, every: float) -> Clip:
    """From the cache, unless the video has changed. An entry counts once its index is written, which comes last."""
    key = digest([_VERSION, content_key(video.path), video.path.stat().st_mtime_ns, every])
    (folder := cache_dir('frames') / key).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / '.lock'):
        if (clip := _stored(folder)) is None or not all(clip.file(frame).is_file() for frame in clip.frames):
            clip = _sample(video, every, key)
            write_bytes(folder / 'index.json', msgspec.json.encode(clip))
    os.utime(folder)  # for `make_room`
    return clip


def make_room() -> None:
    """Remove unfinished entries, and those used longest ago that pass the bound. A job may be reading a recent one."""
    size = 0
    for folder in sorted(cache_dir('frames').glob('*/'), key=lambda folder: -folder.stat().st_mtime):
        size += clip.bytes if (clip := _stored(folder)) else 0
        if (clip is None or size > CACHE_GB * 10**9) and time.time() - folder.stat().st_mtime > _SPARED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


def _stored(folder: Path) -> Clip | None:
    try:
        return msgspec.json.decode((folder / 'index.json').read_bytes(), type=Clip)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _sample(video: Video, every: float, key: str) -> Clip:
    clip = Clip(key)
    try:
        for (number, seconds, image), brightness in _distinct(video.sampled(every), clip):
            scale = min(1, _LONGEST_SIDE / max(image.shape))
            image = resize(image, *(max(1, round(side * scale)) for side in image.shape[1::-1]))
            content = cv2.imencode('.jpg', image, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1]
            clip.bytes += clip.file(number).write_bytes(content.tobytes())
            clip.frames.append(number)
            clip.times.append(seconds)
            clip.brightness.append(brightness)
    except DamagedVideoError as error:
        clip.damage = error.damage
    return clip


def _distinct(frames: Iterable[Frame], clip: Clip) -> Iterator[tuple[Frame, float]]:
    """Those that differ from the last one kept, with their brightness. The others are counted in `clip`."""
    last = None
    for frame in frames:
        cells = resize(np.asarray(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), np.uint8), *_THUMBNAIL).astype(float)
        noise = max(_LEAST_CHANGE, _CONTRAST * cells.std())
        if last is not None and (np.abs(cells - last) > noise).mean() < _CHANGED_CELLS:
            clip.duplicates += 1
            continue
        last = cells
        yield frame, round(float(cells.mean()), 1)
