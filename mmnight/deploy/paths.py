"""The files that `detect` reads, and where their results may go."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmnight.datasets.files import is_image, walk
from mmnight.datasets.video import DamagedVideoError, Video, is_video
from mmnight.errors import UserError


class Inputs:
    """Files and folders. Each file is named by its path below their common folder, so no two share a name.

    Folders are walked anew each time and never listed in memory. The walk passes over folders of our own output, and
    `drawn` holds the videos of ours that were moved out of those.
    """

    def __init__(self, given: Sequence[str | Path]) -> None:
        paths = dict.fromkeys(Path(os.path.normpath(Path(path).expanduser().absolute())) for path in given)
        for path in paths:
            if not path.exists():
                raise UserError(f'There is no file or folder at {path}.')
            if not (path.is_dir() or is_image(path.name) or is_video(path.name)):
                raise UserError(f'{path} is not named like an image or a video, such as a .jpg or an .mp4.')
        self._paths = [path for path in paths if not any(parent in paths for parent in path.parents)]
        self.drawn: set[Path] = set()
        self.drawn.update([path for path in self.videos() if path not in paths and _is_drawn(path)])
        if not any(is_image(path.name) or is_video(path.name) for path in self._files()):
            besides = ', but for videos that mmnight drew' if self.drawn else ''
            raise UserError(
                f'There are no images or videos in {", ".join(map(str, given)) or "an empty list"}{besides}.'
            )
        self._root = os.path.commonpath([path if path.is_dir() else path.parent for path in self._paths])

    def images(self) -> Iterator[Path]:
        return (path for path in self._files() if is_image(path.name))

    def videos(self) -> Iterator[Path]:
        return (path for path in self._files() if is_video(path.name))

    def others(self) -> Counter[str]:
        """The files that are neither, counted by suffix."""
        names = (path for path in self._files() if not (is_image(path.name) or is_video(path.name)))
        return Counter(path.suffix.lower() or 'with no suffix' for path in names)

    def name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _files(self) -> Iterator[Path]:
        for given in self._paths:
            files = (given / name for name in walk(given)) if given.is_dir() else [given]
            yield from (path for path in files if path not in self.drawn)


def _is_drawn(path: Path) -> bool:
    try:
        return Video.open(path).drawn
    except DamagedVideoError:  # it is reported in its turn
        return False
