"""A video file, and its frames as pixels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from mmnight.datasets.images import Pixels
from mmnight.datasets.video.container import DRAWN_TAG, DamagedVideoError, has_running_clock, header_fps, open_stream
from mmnight.datasets.video.decoding import Decoding
from mmnight.datasets.video.sampling import sampled_packets
from mmnight.datasets.video.timeline import Timeline

_FIRST_REAL_YEAR = 1972  # a clock that was never set gives 1904 or 1970


class Frame(NamedTuple):
    number: int  # from 0
    time: float  # in seconds from the first frame
    image: Pixels  # upright, and of this frame's own size


@dataclass(frozen=True)
class Video:
    path: Path
    fps: float  # as the header gives it; on average, if the rate varies
    recorded: float | None  # the container's creation time, in POSIX seconds
    drawn: bool  # `detect` wrote it
    stated_seconds: float | None  # None if the container cannot be trusted to know

    @classmethod
    def open(cls, path: Path) -> 'Video':
        with open_stream(path) as (container, stream):
            tags = {key.lower(): value for key, value in container.metadata.items()}
            stated = container.duration_estimation_method == 'stream' and not has_running_clock(container)
            seconds = container.duration / av.time_base if stated and container.duration else None
            recorded = _posix_seconds(tags.get('creation_time', ''))
            return cls(path, header_fps(stream), recorded, tags.get('comment') == DRAWN_TAG, seconds)

    @property
    def seconds(self) -> float:
        return self.stated_seconds or self.timeline.seconds

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height of the first frame, upright. They are 0 if no frame can be decoded."""
        with suppress(av.FFmpegError, DamagedVideoError), open_stream(self.path) as (container, stream):
            for picture in container.decode(stream):
                return _upright(np.empty((picture.height, picture.width, 0), np.uint8), picture).shape[1::-1]
        return 0, 0

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.path)

    def frames(self, stride: int = 1) -> Iterator[Frame]:
        """Those whose number is a multiple of `stride`. A damaged file gives all that is whole, and then raises."""
        return self._frames(np.flatnonzero(self.timeline.numbers % stride == 0))

    def sampled(self, every: float) -> Iterator[Frame]:
        """The same for one frame in each span of so many seconds."""
        return self._frames(sampled_packets(self.timeline, self.fps, every))

    def thumbnails(self, width: int) -> Iterator[Frame]:
        """Every frame that is whole, scaled to this width. Damage raises nothing."""
        scaler = VideoReformatter()
        with suppress(DamagedVideoError):
            for number, time, picture in self._pictures(self.timeline.shown):
                scale = width / (picture.height if picture.rotation % 180 else picture.width)
                size = (max(1, round(side * min(1, scale))) for side in (picture.width, picture.height))
                yield Frame(number, time, _pixels(picture, scaler, *size, 'AREA'))

    def _frames(self, packets: NDArray[np.int64]) -> Iterator[Frame]:
        scaler = VideoReformatter()
        for number, time, picture in self._pictures(packets):
            yield Frame(number, time, _pixels(picture, scaler, picture.width, picture.height, 'BICUBIC'))

    def _pictures(self, packets: NDArray[np.int64]) -> Iterator[tuple[int, float, av.VideoFrame]]:
        timeline = self.timeline
        wanted = np.zeros(len(timeline.numbers), bool)
        wanted[packets] = timeline.numbers[packets] >= 0
        for packet, picture in Decoding(self.path, timeline, wanted):
            yield int(timeline.numbers[packet]), round(float(timeline.times[packet]), 6), picture


def _pixels(picture: av.VideoFrame, scaler: VideoReformatter, width: int, height: int, interpolation: str) -> Pixels:
    converted = scaler.reformat(picture, width, height, 'bgr24', interpolation=interpolation, threads=1)
    return _upright(np.asarray(converted.to_ndarray(), np.uint8), picture)


def _upright(image: Pixels, picture: av.VideoFrame) -> Pixels:
    return np.ascontiguousarray(np.rot90(image, round(picture.rotation / 90)))


def _posix_seconds(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year >= _FIRST_REAL_YEAR else None
