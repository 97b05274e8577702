"""COCO results, written as they come."""

from pathlib import Path

import msgspec

from mmnight.deploy.detector import Prediction
from mmnight.evaluation.detections import CocoResult, to_xywh
from mmnight.visualization.growing import GrowingFile


class ResultsFile:
    """A JSON list, one box a line, that is valid after each image."""

    def __init__(self, path: Path) -> None:
        self._file, self._separator = GrowingFile(path, ending=b'\n]\n'), b'\n'
        self._file.append(b'[')

    def add(self, image_id: int, name: str, found: Prediction, time: float | None = None) -> None:
        name = name.encode(errors='backslashreplace').decode()  # a file's name need not be UTF-8
        columns = found.labels.tolist(), to_xywh(found.boxes).tolist(), found.scores.tolist()
        lines = [
            msgspec.json.encode(
                CocoResult(image_id, label + 1, box, score, name, found.classes[label], found.domain, time)
            )
            for label, box, score in zip(*columns, strict=True)
        ]
        if lines:
            self._file.append(self._separator + b',\n'.join(lines))
            self._separator = b',\n'
