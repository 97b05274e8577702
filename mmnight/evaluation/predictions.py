"""Reading a predictions file from anywhere. Images and classes are matched by name, never by position."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from mmnight.datasets.files import frame_key
from mmnight.datasets.readers import scalabel
from mmnight.datasets.readers.base import read_json
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.evaluation.detections import CocoResult, Detections

_WHAT = 'COCO or Scalabel predictions'
log = logging.getLogger(__name__)

# An image's name, a class name, then x, y, width, height and score.
_Row = tuple[str, str, float, float, float, float, float]


class _Entry(CocoResult, gc=False):
    """A COCO result or, if it has a name, a Scalabel frame."""

    name: str | None = None
    labels: list[scalabel.Label] | None = None


class _Named(msgspec.Struct):
    id: int | str
    name: str | None = None
    file_name: str | None = None


class _Document(msgspec.Struct):
    """A Scalabel export, or a whole COCO file whose annotations have scores."""

    frames: list[_Entry] | None = None
    annotations: list[_Entry] | None = None
    images: list[_Named] = []
    categories: list[_Named] = []


def read_predictions(path: Path, truth: Records) -> Detections:
    """A prediction on an image outside `truth` is an error. Classes outside it are named and left out."""
    images = {frame_key(name): owner for owner, name in enumerate(truth.names.tolist())}
    classes = {name: label for label, name in enumerate(truth.classes)}
    owners: dict[str, int] = {}
    rows, unscored = [], Counter[str]()
    for image, category, *numbers in _rows(path):
        if image not in owners:
            if frame_key(image) not in images:
                raise UserError(
                    f'{path} has predictions for {image}, which is not among the {len(truth)} images to score. '
                    'Check the labels, --split and --domain.'
                )
            owners[image] = images[frame_key(image)]
        if (label := classes.get(scalabel.class_name(category))) is None:
            unscored[category] += 1
        else:
            rows.append((owners[image], label, *numbers))
    if unscored:
        listing = ', '.join(f'{name} ({count})' for name, count in unscored.most_common(10))
        if not rows:
            raise UserError(f'{path} predicts only {listing}, and the labels have: {", ".join(truth.classes)}.')
        log.warning('Predictions of these classes are not scored: %s.', listing)
    detections = Detections.from_rows(rows)
    if not (np.isfinite(detections.boxes).all() and np.isfinite(detections.scores).all()):
        raise UserError(f'{path} holds a box or a score that is not a finite number.')
    return detections


def _rows(path: Path) -> Iterator[_Row]:
    content = read_json(path, list[_Entry] | _Document, _WHAT)
    document = _Document(frames=content) if isinstance(content, list) else content
    entries = document.annotations if document.frames is None else document.frames
    if entries is None:
        raise UserError(f"{path} does not hold {_WHAT}: it is not a list, and has no 'frames' or 'annotations'.")
    images = {image.id: image.file_name for image in document.images}
    categories = {category.id: category.name for category in document.categories}
    for entry in entries:
        if entry.name is not None and entry.bbox is None:
            yield from _scalabel_rows(path, entry.name, entry.labels or [])
            continue
        if entry.bbox is None or entry.score is None:
            raise UserError(f"{path} has a prediction with no 'bbox' or no 'score'.")
        image = entry.file_name or images.get(entry.image_id or 0, entry.image_id)
        category = entry.category_name or categories.get(entry.category_id or 0)
        if not isinstance(image, str) or category is None:
            raise UserError(
                f'{path} gives images or classes by number alone, and these labels have no numbers to match. Add '
                "'file_name' and 'category_name' to each result, or give a whole COCO file with its 'images' "
                "and 'categories'."
            )
        yield image, category, *entry.bbox, entry.score


def _scalabel_rows(path: Path, image: str, labels: list[scalabel.Label]) -> Iterator[_Row]:
    for label in labels:
        if label.box2d is not None:
            if label.score is None:
                raise UserError(f"{path} has a box with no 'score' on {image}. Are these labels, not predictions?")
            x1, y1, x2, y2 = label.box2d.corners()
            yield image, label.category, x1, y1, x2 - x1, y2 - y1, label.score
