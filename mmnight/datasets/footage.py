"""A folder's videos, as frames."""

import logging
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmnight.datasets.clips import Clip, content_key, make_room, sampled_clip
from mmnight.datasets.video import DamagedVideoError, Video
from mmnight.errors import UserError
from mmnight.hardware import cores_per_rank
from mmnight.progress import progress_bar

_MOST_AT_ONCE = 8
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Footage:
    clips: Mapping[str, Clip]  # by the video's path in the folder
    unreadable: Sequence[str]  # wholly or from some point on
    copies: int  # videos that were left out, as copies of others
    seconds: float
    every: float

    @classmethod
    def sample(cls, root: Path, names: Sequence[str], every: float, most_frames: int) -> 'Footage':
        """`every` doubles until the frames are few enough, so a few more videos seldom mean sampling all anew."""
        originals = sorted({_key(root / name): name for name in reversed(names)}.values())
        videos = {name: video for name in originals if (video := _opened(root / name))}
        seconds = sum(video.seconds for video in videos.values())
        every *= 2 ** math.ceil(math.log2(max(1, seconds / every / most_frames)))
        clips = {}
        with progress_bar('Sampling videos', len(videos)) as advance:
            pool = ThreadPoolExecutor(min(_MOST_AT_ONCE, cores_per_rank(1)))
            try:
                for name, clip in zip(videos, pool.map(lambda v: sampled_clip(v, every), videos.values()), strict=True):
                    clips[name] = clip
                    advance()
            finally:
                pool.shutdown(cancel_futures=True)
        make_room()
        unreadable = [name for name in originals if name not in clips or clips[name].broken]
        for name in unreadable:
            kept = len(clips[name].frames) if name in clips else 0
            log.warning('%s cannot be read%s.', root / name, f' to its end, and gives {kept} frames' if kept else '')
        return cls(clips, unreadable, len(names) - len(originals), seconds, every)

    def frames(self) -> dict[str, str]:
        """Each frame's file, by a name that has no folders, since labelling tools drop them."""
        flat = {video.replace('/', '__'): clip for video, clip in self.clips.items()}
        if len(flat) < len(self.clips):
            raise UserError("Two videos have one name when '/' is written as '__'. Rename one.")
        return {
            f'{video}-{frame:06d}.jpg': str(clip.file(frame)) for video, clip in flat.items() for frame in clip.frames
        }

    def problems(self) -> dict[str, int]:
        return dict(unreadable_video=len(self.unreadable), copied_video=self.copies)

    def summary(self) -> dict[str, Any]:
        """The `videos` entry of `inspect --json`."""
        levels = [level for clip in self.clips.values() for level in clip.brightness]
        quantiles = np.percentile(levels, [10, 50, 90]).round(1).tolist() if levels else [None] * 3
        return {
            'videos': len(self.clips),
            'hours': self.seconds / 3600,
            'every': self.every,
            'frames': len(levels),
            'near_duplicates': sum(clip.duplicates for clip in self.clips.values()),
            'brightness': dict(zip(('p10', 'median', 'p90'), quantiles, strict=True)),
            'megabytes': sum(clip.bytes for clip in self.clips.values()) / 10**6,
            'unreadable': list(self.unreadable),
        }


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
