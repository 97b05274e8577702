"""Saving pictures and video."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Protocol

import av
import cv2
import numpy as np

from mmnight.datasets.files import OUTPUT_MARKER
from mmnight.datasets.images import Pixels, resize
from mmnight.storage import write_bytes
from mmnight.visualization.growing import GrowingFile

_TICK = Fraction(1, 90_000)
_FRAGMENTED = dict(movflags='frag_keyframe+empty_moov+default_base_moof+skip_trailer', flush_packets='1')
_H264 = dict(preset='superfast', tune='zerolatency', crf='23', colorspace='smpte170m', color_range='tv')


def mark_as_output(folder: Path) -> None:
    """So that what is drawn there is passed over when a folder above it is read as data."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARKER).touch()


def save_picture(path: Path, image: Pixels) -> None:
    """In the format that the suffix names."""
    write_bytes(path, cv2.imencode(path.suffix, image)[1].tobytes())


class AddFrame(Protocol):
    def __call__(self, image: Pixels, time: float | None = None, duration: float | None = None) -> None: ...


@contextmanager
def video_file(path: Path, fps: float, metadata: Mapping[str, str] | None = None) -> Iterator[AddFrame]:
    """A function that adds a frame to an H.264 video. By default it follows the last one, and lasts for 1 / `fps`.

    The file is a fragmented MP4 that grows by a second at a time, so it plays however the writing ends.
    """
    writer = _VideoWriter(path, fps, metadata or {})
    try:
        yield writer.add
    finally:
        writer.close()


class _VideoWriter:
    def __init__(self, path: Path, fps: float, metadata: Mapping[str, str]) -> None:
        self._file, self._fps = GrowingFile(path), fps
        self._muxed = io.BytesIO()  # what the file has yet to take
        self._container = av.open(_Pipe(self._muxed), 'w', 'mp4', container_options=_FRAGMENTED)
        self._container.metadata.update(metadata)
        self._stream = self._container.add_stream('libx264', Fraction(fps).limit_denominator(1001), _H264)
        self._stream.time_base = self._stream.cctx.time_base = _TICK
        self._stream.cctx.gop_size = max(1, round(fps))
        self._size: tuple[int, int] | None = None
        self._next_time, self._last_pts = 0.0, -1

    def add(self, image: Pixels, time: float | None = None, duration: float | None = None) -> None:
        if self._size is None:
            height, width = (side + side % 2 for side in image.shape[:2])  # H.264 in browsers needs even sides
            self._size = self._stream.cctx.width, self._stream.cctx.height = width, height
        time, duration = self._next_time if time is None else time, duration or 1 / self._fps
        planes = cv2.cvtColor(_letterbox(image, *self._size), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), 'yuv420p')
        frame.time_base = _TICK
        frame.pts = self._last_pts = max(self._last_pts + 1, round(time / _TICK))
        self._next_time = time + duration
        for packet in self._stream.encode(frame):  # the encoder holds no frame back
            packet.duration = max(1, round(duration / _TICK))
            self._container.mux(packet)
        self._store()

    def close(self) -> None:
        self._container.close()
        self._store()

    def _store(self) -> None:
        if b'moof' in (muxed := self._muxed.getvalue()):  # a header with no fragment would not play
            self._file.append(muxed)
            self._muxed.seek(0)
            self._muxed.truncate()


class _Pipe:
    """Hides `seek`, so that the muxer never goes back to what it has written."""

    def __init__(self, buffer: io.BytesIO) -> None:
        self.write = buffer.write


def _letterbox(image: Pixels, width: int, height: int) -> Pixels:
    """A video has one size, though its source's may change midway."""
    rows, columns = image.shape[:2]
    if (columns + columns % 2, rows + rows % 2) != (width, height):
        scale = min(width / columns, height / rows)
        image = resize(image, max(1, round(columns * scale)), max(1, round(rows * scale)))
    tall, wide = height - image.shape[0], width - image.shape[1]
    if not tall and not wide:
        return image
    return np.pad(image, ((tall // 2, tall - tall // 2), (wide // 2, wide - wide // 2), (0, 0)))
