"""The one record type that every reader gives."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.names import class_key, match_classes

IMAGE_COLUMNS = ('names', 'paths', 'ids', 'sizes', 'timeofday')
BOX_COLUMNS = ('owners', 'boxes', 'areas', 'labels', 'ignored')


@dataclass(frozen=True)
class Records:
    """N images and their M boxes, as columns: forked loader workers share arrays, but would copy objects.

    Boxes are x1, y1, x2, y2 in pixels, with width x2 - x1. They are sorted by the image that owns them.
    """

    names: NDArray[np.str_]  # (N,) distinct, and as the labels give them
    paths: NDArray[np.str_]  # (N,) empty where the image file is missing
    ids: NDArray[np.str_]  # (N,) COCO's image ids; empty in other formats
    sizes: NDArray[np.int64]  # (N, 2) the width and height that the labels assume; 0 where they give none
    timeofday: NDArray[np.str_]  # (N,) empty where the format has none
    owners: NDArray[np.int64]  # (M,) into names
    boxes: NDArray[np.float64]  # (M, 4)
    areas: NDArray[np.float64]  # (M,) what makes an object small, medium or large; COCO gives its mask's
    labels: NDArray[np.int64]  # (M,) into classes
    ignored: NDArray[np.bool_]  # (M,) ignore regions
    classes: tuple[str, ...]
    class_ids: dict[str, int]  # COCO's category ids, by class; empty in other formats
    release: str | None  # which labels these are; None if the images have none
    problems: dict[str, int]  # what the reader left out, counted by kind

    def __len__(self) -> int:
        return len(self.names)

    def rows(self, image: int | np.integer) -> slice:
        """Where one image's boxes are."""
        return slice(*np.searchsorted(self.owners, [image, image + 1]))

    def box_counts(self) -> dict[str, int]:
        """The number of boxes of each class that has any, without ignore regions."""
        counts = Counter(self.labels[~self.ignored].tolist())
        return {name: counts[label] for label, name in enumerate(self.classes) if counts[label]}

    def keep_images(self, keep: NDArray[np.bool_]) -> 'Records':
        kept = self.keep_boxes(keep[self.owners])
        columns = {name: getattr(self, name)[keep] for name in IMAGE_COLUMNS}
        return replace(kept, **columns, owners=(np.cumsum(keep) - 1)[kept.owners])

    def keep_boxes(self, keep: NDArray[np.bool_]) -> 'Records':
        return replace(self, **{name: getattr(self, name)[keep] for name in BOX_COLUMNS})

    def with_classes(self, classes: Sequence[str]) -> 'Records':
        """Relabel by name to the given classes and order. Boxes of any other class are dropped."""
        matches = match_classes(self.classes, classes)
        return self.merge_classes({new: [old for old in matches if matches[old] == new] for new in classes})

    def merge_classes(self, members: Mapping[str, Sequence[str]]) -> 'Records':
        """Relabel to new classes, each made of the old ones that it lists."""
        label_of = {class_key(old): label for label, names in enumerate(members.values()) for old in names}
        labels = np.array([label_of.get(class_key(name), -1) for name in self.classes], np.int64)[self.labels]
        ids = {class_key(name): number for name, number in self.class_ids.items()}
        kept_ids = {
            new: ids[key] for new, old in members.items() if len(old) == 1 and (key := class_key(old[0])) in ids
        }
        return replace(self, labels=labels, classes=tuple(members), class_ids=kept_ids).keep_boxes(labels >= 0)

    def label_hash(self) -> str:
        """Equal for the same images, classes and boxes, wherever the files are and whatever their layout."""
        content = hashlib.sha256('\n'.join([*self.classes, *self.names.tolist()]).encode(errors='surrogateescape'))
        for name in BOX_COLUMNS:
            content.update(getattr(self, name).tobytes())
        return content.hexdigest()[:16]
