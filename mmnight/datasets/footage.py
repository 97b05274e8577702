"""A folder's videos, as frames."""

import logging
import math
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmnight.datasets.clips import Clip, content_key, make_room, sampled_clip
from mmnight.datasets.copies import find_copies
from mmnight.datasets.fingerprints import SIZE, Fingerprints, fingerprint
from mmnight.datasets.video import DamagedVideoError, Video
from mmnight.errors import UserError
from mmnight.hardware import cores_per_rank
from mmnight.progress import progress_bar
from mmnight.storage import atomic_file

_MOST_AT_ONCE = 8
_THUMBNAIL_WIDTH = 160
_SAME_MOMENT = 0.005  # seconds, for rounding
_MOMENT = np.dtype([('time', np.float32), ('fingerprint', np.uint8, SIZE)])
log = logging.getLogger(__name__)


class Origin(NamedTuple):
    video: str
    number: int
    time: float  # in seconds from the video's start


@dataclass(frozen=True)
class Footage:
    """Its mappings are by the video's path in the folder."""

    root: Path
    videos: Mapping[str, Video]
    clips: Mapping[str, Clip]
    keys: Mapping[str, str]  # equal for copies of a file
    unreadable: Sequence[str]  # wholly or in part
    copies: int  # videos that were left out, as copies of others
    drawn: int  # videos that were left out, since `detect` drew boxes on them
    every: float
    _located: dict[tuple[bytes, tuple[str, ...]], list[list[str]]] = field(default_factory=dict)

    @classmethod
    def sample(cls, root: Path, names: Sequence[str], every: float, most_frames: int) -> 'Footage':
        """`every` doubles until the frames are few enough, so a few more videos seldom mean sampling all anew."""
        keys = {name: _key(root / name) for name in names}
        originals = sorted({keys[name]: name for name in reversed(names)}.values())
        opened = {name: video for name in originals if (video := _opened(root / name))}
        videos = {name: video for name, video in opened.items() if not video.drawn}
        seconds = sum(video.seconds for video in videos.values())
        every *= 2 ** math.ceil(math.log2(max(1, seconds / every / most_frames)))
        clips = dict(_in_threads('Sampling videos', lambda name: sampled_clip(videos[name], every), list(videos)))
        make_room()
        damage = {name: 'cannot be read' for name in originals if name not in opened}
        damage |= {name: clip.damage for name, clip in clips.items() if clip.broken}
        for name in sorted(damage):
            log.warning('%s %s. It gives %d frames.', root / name, damage[name], len(clips.get(name, Clip('')).frames))
        return cls(
            root, videos, clips, keys, sorted(damage), len(names) - len(originals), len(opened) - len(videos), every
        )

    @cached_property
    def origins(self) -> dict[str, Origin]:
        """Of each sampled frame, by its name."""
        origins = {
            name: Origin(video, number, time)
            for video, clip in self.clips.items()
            for name, number, time in zip(self.frame_names(video), clip.frames, clip.times, strict=True)
        }
        if len(origins) < sum(len(clip.frames) for clip in self.clips.values()):
            raise UserError("Two videos have one name when '/' is written as '__'. Rename one.")
        return origins

    def frame_names(self, video: str) -> list[str]:
        """They have no folders, since labelling tools drop them. A byte that is not UTF-8 is percent-encoded."""
        flat = re.sub('[\udc80-\udcff]', lambda byte: f'%{ord(byte[0]) % 256:X}', video.replace('/', '__'))
        return [f'{flat}-{number:06d}.jpg' for number in self.clips[video].frames]

    def frames(self) -> dict[str, str]:
        """Each sampled frame's file, by its name."""
        return {name: str(self.clips[video].file(number)) for name, (video, number, _) in self.origins.items()}

    def describe(self, frame: str) -> str:
        video, _, time = self.origins[frame]
        return f'{self.root / video} at {timedelta(seconds=round(time))}'

    def locate(self, stills: Fingerprints, videos: Sequence[str] | None = None) -> list[list[str]]:
        """For each still, where these videos show it in any frame: the sampled frame at or before that, in each."""
        videos = tuple(video for video in (self.videos if videos is None else videos) if self.clips[video].frames)
        if (key := (stills.tobytes(), videos)) not in self._located:
            found: list[list[str]] = [[] for _ in stills]
            for video, file in _in_threads('Searching videos', self._moments, videos if len(stills) else ()):
                moments, names = np.load(file), self.frame_names(video)
                places = find_copies(stills, moments['fingerprint'])
                for still in np.flatnonzero(places >= 0):
                    after = bisect(self.clips[video].times, moments['time'][places[still]] + _SAME_MOMENT)
                    found[still].append(names[max(0, after - 1)])
            self._located[key] = found
        return self._located[key]

    def problems(self) -> dict[str, int]:
        return dict(unreadable_video=len(self.unreadable), copied_video=self.copies, drawn_video=self.drawn)

    def summary(self) -> dict[str, Any]:
        """The `videos` entry of `inspect --json`."""
        levels = [level for clip in self.clips.values() for level in clip.brightness]
        quantiles = np.percentile(levels, [10, 50, 90]).round(1).tolist() if levels else [None] * 3
        return {
            'videos': len(self.clips),
            'hours': sum(video.seconds for video in self.videos.values()) / 3600,
            'every': self.every,
            'frames': len(levels),
            'near_duplicates': sum(clip.duplicates for clip in self.clips.values()),
            'brightness': dict(zip(('p10', 'median', 'p90'), quantiles, strict=True)),
            'megabytes': sum(clip.bytes for clip in self.clips.values()) / 10**6,
            'unreadable': list(self.unreadable),
        }

    def _moments(self, video: str) -> Path:
        """A file of the time and the fingerprint of every frame, cached beside the sampled frames."""
        file = self.clips[video].file(0).with_name(f'moments-{SIZE}.npy')
        if not file.is_file():
            frames = self.videos[video].thumbnails(_THUMBNAIL_WIDTH)
            moments = np.fromiter(((frame.time, fingerprint(frame.image)) for frame in frames), _MOMENT)
            with atomic_file(file) as stream:
                np.save(stream, moments)
        return file


def _in_threads[T](title: str, work: Callable[[str], T], videos: Sequence[str]) -> Iterator[tuple[str, T]]:
    with progress_bar(title, len(videos)) as advance:
        pool = ThreadPoolExecutor(min(_MOST_AT_ONCE, cores_per_rank(1)))
        try:
            for video, result in zip(videos, pool.map(work, videos), strict=True):
                yield video, result
                advance()
        finally:
            pool.shutdown(cancel_futures=True)


def _key(path: Path) -> str:
    try:
        return content_key(path)
    except OSError:  # it is named with the other unreadable ones
        return str(path)


def _opened(path: Path) -> Video | None:
    try:
        return Video.open(path)
    except DamagedVideoError:
        return None
