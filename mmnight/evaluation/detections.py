"""A detector's boxes on a set of records, and their file format."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.records import Records
from mmnight.storage import write_bytes


class CocoResult(msgspec.Struct, gc=False, omit_defaults=True):
    """One entry of a COCO results file. The two names let it be scored against labels that have no ids."""

    image_id: int | str | None = None
    category_id: int | None = None
    bbox: tuple[float, float, float, float] | None = None
    score: float | None = None
    file_name: str | None = None
    category_name: str | None = None
    domain: Any = None  # whose detector found it
    time: Any = None  # of a video's frame, in seconds


@dataclass(frozen=True)
class Detections:
    """M boxes as x, y, width, height. `owners` index the records' images, and `labels` their classes."""

    owners: NDArray[np.int64]
    labels: NDArray[np.int64]
    boxes: NDArray[np.float64]
    scores: NDArray[np.float64]

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]] | np.ndarray) -> 'Detections':
        """From rows of owner, label, x, y, width, height, score."""
        table = np.asarray(rows, np.float64).reshape(-1, 7)
        return cls(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2:6], table[:, 6])

    @classmethod
    def joined(cls, parts: Sequence['Detections']) -> 'Detections':
        return cls(*(np.concatenate(column) for column in zip(*map(astuple, parts), strict=True)))

    def take(self, places: np.ndarray) -> 'Detections':
        return Detections(self.owners[places], self.labels[places], self.boxes[places], self.scores[places])

    def save(self, path: Path, records: Records) -> None:
        """Write COCO results, under the labels' own ids if they are COCO's, and else under places counted from 1."""
        names = records.names.tolist()
        ids = [int(own) if own.isdecimal() else own or place for place, own in enumerate(records.ids.tolist(), 1)]
        numbers = [records.class_ids.get(name) for name in records.classes]
        numbers = [*range(1, len(numbers) + 1)] if None in numbers else numbers
        columns = (column.tolist() for column in (self.owners, self.labels, self.boxes, self.scores))
        results = [
            CocoResult(ids[owner], numbers[label], box, score, names[owner], records.classes[label])
            for owner, label, box, score in zip(*columns, strict=True)
        ]
        write_bytes(path, msgspec.json.encode(results))


def rows_of(owner: int, found: Any) -> NDArray[np.float64]:
    """One image's `pred_instances`, as rows for `Detections.from_rows`."""
    labels, boxes, scores = (found[key].cpu().numpy() for key in ('labels', 'bboxes', 'scores'))
    return np.column_stack([np.full(len(labels), owner), labels, to_xywh(boxes), scores])


def to_xywh(boxes: np.ndarray) -> NDArray[np.float64]:
    corners = np.asarray(boxes, np.float64).reshape(-1, 4)
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
