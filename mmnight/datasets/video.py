"""Reading video, one frame at a time."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmnight.datasets.images import Pixels
from mmnight.errors import UserError
from mmnight.upstream.captures import open_capture

VIDEO_SUFFIXES = (
    *('.mp4', '.mov', '.avi', '.mkv', '.m4v', '.webm', '.mpg', '.mpeg', '.mts', '.m2ts', '.ts', '.wmv', '.flv'),
    *('.h264', '.h265', '.264', '.265', '.hevc'),
)
_USUAL_FPS = 30.0  # for a file that gives none
_USUAL_BYTES_A_SECOND = 10**6
_KEYFRAMES_PROBED, _GAP_SLACK = 4, 1.1


class DamagedVideoError(UserError):
    pass


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


@dataclass(frozen=True)
class Video:
    path: Path
    fps: float
    length: int  # in frames, as the header gives it: an estimate in some containers, and 0 in others

    @classmethod
    def open(cls, path: Path) -> 'Video':
        capture = _capture(path)
        fps, length = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        return cls(path, fps if fps > 0 else _USUAL_FPS, max(0, int(length)))

    @property
    def seconds(self) -> float:
        """Where the header gives no length, a guess from the file's size."""
        return self.length / self.fps or self.path.stat().st_size / _USUAL_BYTES_A_SECOND

    def frames(self, stride: int = 1) -> Iterator[tuple[int, Pixels]]:
        """Every `stride`-th frame, with its number from 0. A file that is cut short gives what it has, then raises."""
        return self._first_of_each(stride, keyframe_gap=0)

    def sampled(self, every: float) -> Iterator[tuple[int, Pixels]]:
        """A frame in each span of so many seconds. While keyframes are that close, no other frame is decoded."""
        span = max(1, every * self.fps)
        taken = -1
        with suppress(DamagedVideoError):  # its last keyframe may only be early
            for number, image in self._first_of_each(span, span) if self._has_keyframes_within(span) else ():
                if number - taken > 2 * span * _GAP_SLACK:
                    break
                yield (taken := number), image
            else:
                if taken >= 0:
                    return
        yield from (frame for frame in self._first_of_each(span, keyframe_gap=0) if frame[0] // span > taken // span)

    def _has_keyframes_within(self, span: float) -> bool:
        """Judged by the first few. Some containers give keyframes no times, or those of others."""
        capture = _capture(self.path, keyframes_only=True)
        numbers = [self._position(capture) for _ in range(_KEYFRAMES_PROBED) if capture.grab()]
        if len(numbers) < 2 or numbers[0] > 0:
            return False
        return all(0 < gap <= span * _GAP_SLACK for gap in np.diff(numbers))

    def _first_of_each(self, span: float, keyframe_gap: float) -> Iterator[tuple[int, Pixels]]:
        capture, reached, last_span = _capture(self.path, keyframes_only=keyframe_gap > 0), 0, -1.0
        for count in itertools.count():
            if not capture.grab():
                break
            reached = max(count, reached, self._position(capture))  # the frame rate may vary
            if (number := reached if keyframe_gap else count) // span > last_span:
                decoded, image = capture.retrieve()
                if not decoded:
                    break
                last_span = number // span
                yield number, np.asarray(image, np.uint8)
        slack = 2 + min(self.fps, self.length / 10) + keyframe_gap  # the sound may outlast the picture
        if count == 0 or reached + slack < self.length:
            count = reached + 1 if keyframe_gap else count
            raise DamagedVideoError(f'{self.path} breaks off after {count} of {self.length} frames. Copy it again.')

    def _position(self, capture: cv2.VideoCapture) -> int:
        return round(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 * self.fps)


def _capture(path: Path, keyframes_only: bool = False) -> cv2.VideoCapture:
    if not (capture := open_capture(path, keyframes_only)).isOpened():
        raise DamagedVideoError(f'{path} cannot be read as a video. Replace or remove it.')
    return capture
