"""A detector's pass over images and videos, into one folder."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from mmnight.datasets.images import DamagedImageError, Pixels, read_image
from mmnight.datasets.video import DRAWN_TAG, DamagedVideoError, Frame, Video
from mmnight.deploy.background import in_background
from mmnight.deploy.detector import Detector, Prediction
from mmnight.deploy.paths import Inputs
from mmnight.deploy.results import ResultsFile
from mmnight.engine.stopping import signals_deferred
from mmnight.errors import Stopped, UserError
from mmnight.progress import progress_bar
from mmnight.storage import first_free
from mmnight.visualization.files import mark_as_output, save_picture, video_file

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
    """One thread reads ahead of the model, and another draws and writes behind it.

    `drawn_from` is the least score that is drawn. With None, only JSON is written.
    """

    def __init__(self, detector: Detector, inputs: Inputs, out: Path, stride: int, drawn_from: float | None) -> None:
        self.detector, self.inputs, self.stride, self.drawn_from = detector, inputs, stride, drawn_from
        self.done = Detected(out)
        self._signals: list[int] = []

    def run(self) -> Detected:
        """SIGTERM and Ctrl-C wait until the frames in hand are written, and then raise `Stopped`."""
        mark_as_output(self.done.out)
        images = sum(1 for _ in self.inputs.images())
        total = images + sum(map(self._length, self.inputs.videos()))
        with signals_deferred() as self._signals, progress_bar('Detecting', total) as advance:
            if images:
                self._images(advance)
            for path in self.inputs.videos():
                try:
                    self._video(Video.open(path), advance)
                except DamagedVideoError as error:
                    self._report(path, error)
        return self.done

    def _images(self, advance: Callable[[], None]) -> None:
        def readable() -> Iterator[tuple[tuple[int, str, Pixels], Pixels]]:
            for number, path in enumerate(self.inputs.images(), start=1):
                try:
                    image = read_image(str(path))
                    yield (number, self.inputs.name(path), image), image
                except DamagedImageError as error:
                    self._report(path, error)

        def write(item: tuple[int, str, Pixels], found: Prediction) -> None:
            number, name, image = item
            results.add(number, name, found)
            if self.drawn_from is not None:
                save_picture(self.done.out / name, found.draw(image, self.drawn_from))

        results = ResultsFile(self.done.out / 'predictions.json')
        self._detect(readable(), write, advance)

    def _video(self, video: Video, advance: Callable[[], None]) -> None:
        def readable() -> Iterator[tuple[Frame, Pixels]]:
            try:
                yield from ((frame, frame.image) for frame in video.frames(self.stride))
            except DamagedVideoError as error:  # caught here, so that the last batch is kept
                self._report(video.path, error)

        def write(frame: Frame, found: Prediction) -> None:
            results.add(
                frame.number, f'{PurePosixPath(name).with_suffix("")}/{frame.number:06d}.jpg', found, frame.time
            )
            if self.drawn_from is not None:
                duration = min(1 / fps, video.timeline.seconds - frame.time)
                add_frame(found.draw(frame.image, self.drawn_from), frame.time, duration)

        name, fps = self.inputs.name(video.path), video.fps / self.stride
        results = ResultsFile(self.done.out / f'{name}.json')
        drawn = first_free(self.done.out / (name if name.lower().endswith('.mp4') else f'{name}.mp4'))
        with video_file(drawn, fps, dict(comment=DRAWN_TAG)) as add_frame:
            self._detect(readable(), write, advance, patience=max(_LEAST_PATIENCE, round(fps)))

    def _detect[Key](
        self,
        images: Iterator[tuple[Key, Pixels]],
        write: Callable[[Key, Prediction], None],
        advance: Callable[[], None],
        patience: int = 1,
    ) -> None:
        predictions = self.detector.stream_keyed(images, patience)
        with closing(predictions), in_background(self.detector.batch_size) as submit:
            for key, found in predictions:
                submit(partial(write, key, found))
                self.done.frames += 1
                self.done.boxes += len(found)
                self.done.domains[found.domain] += 1
                advance()
                if self._signals:
                    raise Stopped(self._signals[0])

    def _length(self, path: Path) -> int:
        with suppress(DamagedVideoError):  # it is reported in its turn
            video = Video.open(path)
            return math.ceil(round(video.seconds * video.fps) / self.stride)
        return 0

    def _report(self, path: Path, error: UserError) -> None:
        log.warning('%s', error)
        self.done.unreadable.append(path)
