"""Saving pictures and video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from mmnight.datasets.images import Pixels
from mmnight.errors import UserError
from mmnight.storage import write_bytes


def save_picture(path: Path, image: Pixels) -> None:
    """In the format that the suffix names."""
    write_bytes(path, cv2.imencode(path.suffix, image)[1].tobytes())


@contextmanager
def video_file(path: Path, fps: float) -> Iterator[Callable[[Pixels], None]]:
    """A function that adds a frame to an MP4 file. However the block ends, the frames so far become a whole file."""
    partial = path.with_name(f'.{path.name}.partial.mp4')  # FFmpeg chooses the container by the suffix
    writer = cv2.VideoWriter()

    def add(frame: Pixels) -> None:
        if not writer.isOpened():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not writer.open(str(partial.absolute()), cv2.VideoWriter.fourcc(*'mp4v'), fps, frame.shape[1::-1]):
                raise UserError(f'{path} cannot be written. Choose another --out, or give --no-draw.')
        writer.write(frame)

    try:
        yield add
    finally:
        if writer.isOpened():
            writer.release()
            partial.replace(path)
