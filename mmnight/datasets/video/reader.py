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
from mmnight.datasets.video.pictures import to_pixels, upright_size
from mmnight.datasets.video.sampling import sampled_packets
from mmnight.datasets.video.timeline import Timeline
from mmnight.storage import cache_dir, digest, write_bytes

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

    @cached_property
    def seconds(self) -> float:
        return self.stated_seconds or self._measured_seconds()

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height of the first frame, upright. They are 0 if no frame can be decoded."""
        with suppress(av.FFmpegError, DamagedVideoError), open_stream(self.path) as (container, stream):
            for picture in container.decode(stream):
                return upright_size(picture)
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
        with suppress(DamagedVideoError):
            yield from self._frames(self.timeline.shown, width)

    def _frames(self, packets: NDArray[np.int64], width: int | None = None) -> Iterator[Frame]:
        timeline, scaler = self.timeline, VideoReformatter()
        wanted = np.zeros(len(timeline.numbers), bool)
        wanted[packets] = timeline.numbers[packets] >= 0
        for packet, picture in Decoding(self.path, timeline, wanted, rough=width is not None):
            time = round(float(timeline.times[packet]), 6)
            yield Frame(int(timeline.numbers[packet]), time, to_pixels(picture, scaler, width))

    def _measured_seconds(self) -> float:
        """It takes a reading of the whole file, so it is cached."""
        stat = self.path.stat()
        entry = cache_dir('durations') / digest([str(self.path.absolute()), stat.st_size, stat.st_mtime_ns])
        with suppress(OSError, ValueError):
            return float(entry.read_bytes())
        with suppress(OSError):  # a cache that is full or read-only
            write_bytes(entry, repr(self.timeline.seconds).encode())
        return self.timeline.seconds


def _posix_seconds(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year >= _FIRST_REAL_YEAR else None
