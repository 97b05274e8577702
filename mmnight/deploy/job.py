"""A detector's pass over images and videos, into one folder."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mmnight.datasets.images import DamagedImageError, Pixels, read_image
from mmnight.datasets.video import DamagedVideoError, Video
from mmnight.deploy.detector import Detector, Prediction
from mmnight.deploy.paths import Inputs
from mmnight.deploy.results import results_file
from mmnight.errors import UserError
from mmnight.progress import progress_bar
from mmnight.storage import first_free
from mmnight.visualization.files import save_picture, video_file

_LEAST_PATIENCE = 3  # frames; otherwise those of one second
log = logging.getLogger(__name__)


@dataclass
class Detected:
    out: Path
    frames: int = 0
    boxes: int = 0
    domains: Counter[str | None] = field(default_factory=Counter)  # the frames that went to each
    unreadable: list[Path] = field(default_factory=list)


class Job:
    """`drawn_from` is the least score that is drawn. With None, only JSON is written."""

    def __init__(self, detector: Detector, inputs: Inputs, out: Path, stride: int, drawn_from: float | None) -> None:
        self.detector, self.inputs, self.stride, self.drawn_from = detector, inputs, stride, drawn_from
        self.done = Detected(out)

    def run(self) -> Detected:
        images = sum(1 for _ in self.inputs.images())
        with progress_bar('Detecting', images + sum(map(self._length, self.inputs.videos()))) as advance:
            if images:
                self._images(advance)
            for path in self.inputs.videos():
                try:
                    self._video(Video.open(path), advance)
                except DamagedVideoError as error:
                    self._report(path, error)
        return self.done

    def _images(self, advance: Callable[[], None]) -> None:
        def readable() -> Iterator[tuple[int, Pixels, str]]:
            for number, path in enumerate(self.inputs.images(), start=1):
                try:
                    yield number, read_image(str(path)), self.inputs.name(path)
                except DamagedImageError as error:
                    self._report(path, error)

        with results_file(self.done.out / 'predictions.json') as add_results:
            for (number, image, name), found in self.detector.stream_keyed((item, item[1]) for item in readable()):
                add_results(number, name, found)
                if self.drawn_from is not None:
                    save_picture(self.done.out / name, found.draw(image, self.drawn_from))
                self._count(found, advance)

    def _video(self, video: Video, advance: Callable[[], None]) -> None:
        def readable() -> Iterator[tuple[int, Pixels]]:
            try:
                yield from ((frame.number, frame.image) for frame in video.frames(self.stride))
            except DamagedVideoError as error:  # caught here, so that the last batch is kept
                self._report(video.path, error)

        name = self.inputs.name(video.path)
        drawn = first_free(self.done.out / (name if name.lower().endswith('.mp4') else f'{name}.mp4'))
        with (
            results_file(self.done.out / f'{name}.json') as add_results,
            video_file(drawn, video.fps / self.stride) as add_frame,
        ):
            patience = max(_LEAST_PATIENCE, round(video.fps / self.stride))
            for (number, image), found in self.detector.stream_keyed(((i, i[1]) for i in readable()), patience):
                add_results(number, f'{PurePosixPath(name).with_suffix("")}/{number:06d}.jpg', found)
                if self.drawn_from is not None:
                    add_frame(found.draw(image, self.drawn_from))
                self._count(found, advance)

    def _length(self, video: Path) -> int:
        with suppress(DamagedVideoError):  # it is reported in its turn
            opened = Video.open(video)
            return math.ceil(opened.seconds * opened.fps / self.stride)
        return 0

    def _count(self, found: Prediction, advance: Callable[[], None]) -> None:
        self.done.frames += 1
        self.done.boxes += len(found)
        self.done.domains[found.domain] += 1
        advance()

    def _report(self, path: Path, error: UserError) -> None:
        log.warning('%s', error)
        self.done.unreadable.append(path)
