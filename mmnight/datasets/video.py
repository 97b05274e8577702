"""Reading video, one frame at a time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmnight.datasets.images import Pixels
from mmnight.errors import UserError

VIDEO_SUFFIXES = (
    '.mp4',
    '.mov',
    '.avi',
    '.mkv',
    '.m4v',
    '.webm',
    '.mpg',
    '.mpeg',
    '.mts',
    '.m2ts',
    '.ts',
    '.h264',
    '.h265',
)
_USUAL_FPS = 30.0  # for a file that gives none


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

    def frames(self, stride: int = 1) -> Iterator[tuple[int, Pixels]]:
        """Every `stride`-th frame, with its number from 0. A file that is cut short gives what it has, then raises."""
        capture, reached = _capture(self.path), 0.0
        for number in itertools.count():
            if not capture.grab():
                break
            reached = max(number, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 * self.fps)  # the frame rate may vary
            if number % stride == 0:
                decoded, image = capture.retrieve()
                if not decoded:
                    break
                yield number, np.asarray(image, np.uint8)
        slack = 2 + min(self.fps, self.length / 10)  # the sound may outlast the picture
        if number == 0 or reached + slack < self.length:
            raise DamagedVideoError(f'{self.path} breaks off after {number} of {self.length} frames. Copy it again.')


def _capture(path: Path) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)  # a relative name could read as a protocol
    if not capture.isOpened():
        raise DamagedVideoError(f'{path} cannot be read as a video. Replace or remove it.')
    return capture
