"""The one record type that every reader gives."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Records:
    """N images and their M boxes, as columns: forked loader workers share arrays, but would copy objects.

    Boxes are x1, y1, x2, y2 in pixels, with width x2 - x1. They are sorted by the image that owns them.
    """

    names: NDArray[np.str_]  # (N,) as the labels give them
    paths: NDArray[np.str_]  # (N,) empty where the image file is missing
    timeofday: NDArray[np.str_]  # (N,) empty where the format has none
    owners: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # (M,) into names
    boxes: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 4)))  # (M, 4)
    labels: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # (M,) into classes
    ignored: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))  # (M,) ignore regions
    classes: tuple[str, ...] = ()
    release: str | None = None  # which labels these are; None if the images have none
    problems: dict[str, int] = field(default_factory=dict)  # what the reader left out, counted by kind

    @classmethod
    def unlabelled(cls, names: Sequence[str], paths: Sequence[str]) -> 'Records':
        return cls(np.array(names, str), np.array(paths, str), np.full(len(names), ''))

    def __len__(self) -> int:
        return len(self.names)

    def rows(self, image: int) -> slice:
        """Where one image's boxes are."""
        return slice(*np.searchsorted(self.owners, [image, image + 1]))

    def box_counts(self) -> dict[str, int]:
        """The number of boxes of each class that has any, without ignore regions."""
        counts = Counter(self.labels[~self.ignored].tolist())
        return {name: counts[label] for label, name in enumerate(self.classes) if counts[label]}

    def keep_images(self, keep: NDArray[np.bool_]) -> 'Records':
        kept = self.keep_boxes(keep[self.owners])
        owners = (np.cumsum(keep) - 1)[kept.owners]
        return replace(
            kept, names=self.names[keep], paths=self.paths[keep], timeofday=self.timeofday[keep], owners=owners
        )

    def keep_boxes(self, keep: NDArray[np.bool_]) -> 'Records':
        columns = {name: getattr(self, name)[keep] for name in ('owners', 'boxes', 'labels', 'ignored')}
        return replace(self, **columns)

    def with_classes(self, classes: Sequence[str]) -> 'Records':
        """Relabel by name to the given classes and order. Boxes of any other class are dropped."""
        known = {name: label for label, name in enumerate(classes)}
        labels = np.array([known.get(name, -1) for name in self.classes], np.int64)[self.labels]
        return replace(self, labels=labels, classes=tuple(classes)).keep_boxes(labels >= 0)

    def label_hash(self) -> str:
        """Equal for the same images, classes and boxes, wherever the files are and whatever their layout."""
        content = hashlib.sha256('\n'.join([*self.classes, *self.names.tolist()]).encode())
        for column in (self.owners, self.boxes, self.labels, self.ignored):
            content.update(column.tobytes())
        return content.hexdigest()[:16]
