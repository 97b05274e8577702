"""How every reader turns what it parses into records."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from mmnight.datasets.names import class_key
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.limits import MOST_BOXES_PER_IMAGE

_PLACEHOLDER_SCORES = {None, 1, 0, -1, 100}  # what labelling tools and converters give a box that a person drew


def require_truth(score: float | None, origin: object) -> None:
    """Refuse a box that has a detector's confidence."""
    if score not in _PLACEHOLDER_SCORES:
        raise UserError(
            f'{origin} holds predictions, not labels: a box has the score {score:g}. If a person has checked every '
            'box, remove the scores. To use the images without labels, give their folder as images:PATH.'
        )


class RecordsBuilder:
    """Add an image, then its boxes. Classes are `classes`, then any others in alphabetical order."""

    def __init__(self, release: str | None, classes: Iterable[str] = ()) -> None:
        self.release = release
        self.problems: Counter[str] = Counter()
        self._images: list[tuple[str, str, str, tuple[int, int]]] = []
        self._boxes = array('d')  # eight numbers each
        self._labels: dict[str, int] = {}
        self._spellings: dict[str, int] = {}
        self._classes: list[str] = []
        for name in classes:
            self._label(name)
        self._declared = len(self._classes)

    def add_image(self, name: str, size: tuple[int, int] = (0, 0), timeofday: str = '', coco_id: str = '') -> None:
        self._images.append((name, coco_id, timeofday, size))

    def add_box(self, name: str, corners: Iterable[float], ignored: bool = False, area: float | None = None) -> None:
        """`corners` are x1, y1, x2, y2 of two opposite corners, in either order."""
        if (label := self._spellings.get(name)) is None:
            if not name.strip():
                self.problems['box_without_class'] += 1
                return
            label = self._spellings[name] = self._label(name)
        self._boxes.fromlist([len(self._images) - 1, label, ignored, area or math.nan, *corners])

    def build(self) -> Records:
        """Boxes with no area are left out and counted. The paths are empty."""
        table = np.array(self._boxes, np.float64).reshape(-1, 8)
        table[:, 4:] = np.hstack([np.minimum(table[:, 4:6], table[:, 6:]), np.maximum(table[:, 4:6], table[:, 6:])])
        has_area = np.isfinite(table[:, 4:]).all(axis=1) & (table[:, 6:] > table[:, 4:6]).all(axis=1)
        owners, labels, ignored, areas = table[has_area, :4].T
        boxes = table[has_area, 4:]
        names, ids, times, sizes = zip(*self._images, strict=True) if self._images else [()] * 4
        records = Records(
            names=np.array(names, str),
            paths=np.full(len(names), ''),
            ids=np.array(ids, str),
            sizes=np.array(sizes, np.int64).reshape(-1, 2),
            timeofday=np.array(times, str),
            owners=owners.astype(np.int64),
            boxes=boxes,
            areas=np.where(areas > 0, areas, (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)),
            labels=labels.astype(np.int64),
            ignored=ignored.astype(bool),
            classes=tuple(self._classes),
            class_ids={},
            release=self.release,
            problems=dict(self.problems + Counter(box_without_area=int((~has_area).sum()))),
        )
        undeclared = sorted(self._classes[self._declared :], key=class_key)
        return records.with_classes([*self._classes[: self._declared], *undeclared])

    def _label(self, name: str) -> int:
        if (key := class_key(name)) not in self._labels:
            self._labels[key] = len(self._classes)
            self._classes.append(' '.join(name.split()))
        return self._labels[key]


def with_paths(records: Records, paths: Sequence[str], **problems: int) -> Records:
    """Records with their image files, and the problems met in finding them."""
    if (boxes := np.bincount(records.owners, minlength=1)).max() > MOST_BOXES_PER_IMAGE:
        fullest = int(boxes.argmax())
        raise UserError(
            f'{paths[fullest] or records.names[fullest]} has {boxes.max():,} boxes, and the limit is '
            f'{MOST_BOXES_PER_IMAGE:,} for an image. Cut it into tiles.'
        )
    return replace(records, paths=np.array(paths, str), problems=dict(Counter(records.problems) + Counter(problems)))


def unlabelled(root: object, files: Sequence[str]) -> Records:
    builder = RecordsBuilder(release=None)
    for file in files:
        builder.add_image(file)
    return with_paths(builder.build(), [f'{root}/{file}' for file in files])
