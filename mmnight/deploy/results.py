"""COCO results, written as they come."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from mmnight.deploy.detector import Prediction
from mmnight.evaluation.detections import CocoResult, to_xywh
from mmnight.storage import atomic_file


@contextmanager
def results_file(path: Path) -> Iterator[Callable[[int, str, Prediction], None]]:
    """A function that adds an image's id, name and boxes. However the block ends, those so far become valid JSON."""
    whole = ExitStack()  # closed apart from the block, whose error would discard the file
    file = whole.enter_context(atomic_file(path))
    start = file.write(b'[')

    def add(image_id: int, name: str, found: Prediction) -> None:
        name = name.encode(errors='backslashreplace').decode()  # a file's name need not be UTF-8
        columns = found.labels.tolist(), to_xywh(found.boxes).tolist(), found.scores.tolist()
        lines = [
            b'\n'
            + msgspec.json.encode(CocoResult(image_id, label + 1, box, score, name, found.classes[label], found.domain))
            for label, box, score in zip(*columns, strict=True)
        ]
        if lines:
            file.write(b',' * (file.tell() > start) + b','.join(lines))  # in one piece, which Ctrl-C cannot split

    try:
        yield add
    finally:
        with whole:
            file.write(b'\n]\n')
