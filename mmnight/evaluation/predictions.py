"""Reading a predictions file from anywhere. Images and classes match by name or COCO id, never by position."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from mmnight.datasets.names import ImageIndex, match_classes
from mmnight.datasets.readers import coco, scalabel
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


class _Document(msgspec.Struct):
    """A Scalabel export, or a whole COCO file whose annotations have scores."""

    frames: list[_Entry] | None = None
    annotations: list[_Entry] | None = None
    images: list[coco.Image] = []
    categories: list[coco.Category] = []


def read_predictions(path: Path, truth: Records, other_domains: Sequence[str] = ()) -> Detections:
    """A prediction on an image outside `truth` is an error, unless the image is among those of `other_domains`.

    Those are left out, and so are classes outside `truth`.
    """
    predictions = list(_rows(path, truth))
    owners = _owners(path, dict.fromkeys(row[0] for row in predictions), truth, other_domains)
    predictions = [row for row in predictions if row[0] in owners]
    matches = match_classes({row[1] for row in predictions}, truth.classes)
    labels = {found: truth.classes.index(name) for found, name in matches.items()}
    rows = [(owners[image], labels[name], *numbers) for image, name, *numbers in predictions if name in labels]
    unscored = Counter(row[1] for row in predictions if row[1] not in labels)
    if unscored:
        listing = ', '.join(f'{name} ({count})' for name, count in unscored.most_common(10))
        if not rows:
            raise UserError(f'{path} predicts only {listing}, and the labels have: {", ".join(truth.classes)}.')
        log.warning('Predictions of these classes are not scored: %s. --classes can map labels onto them.', listing)
    detections = Detections.from_rows(rows)
    if not (np.isfinite(detections.boxes).all() and np.isfinite(detections.scores).all()):
        raise UserError(f'{path} holds a box or a score that is not a finite number.')
    return detections


def _owners(path: Path, images: Iterable[str], truth: Records, other_domains: Sequence[str]) -> dict[str, int]:
    """The place in `truth` of each image that the file names."""
    index, names, elsewhere = ImageIndex([*truth.names.tolist(), *other_domains]), dict[int, str](), []
    for image in images:
        if (owner := index.find(image)) is None:
            raise _unknown_image(path, image, truth)
        if owner >= len(truth):
            elsewhere.append(image)
        elif names.setdefault(owner, image) != image:
            raise UserError(
                f'{path} has predictions for {names[owner]} and for {image}, and both fit the labelled image '
                f'{truth.names[owner]}. Score one folder at a time.'
            )
    if elsewhere and not names:
        raise _unknown_image(path, elsewhere[0], truth)
    if elsewhere:
        log.info('Predictions for %d images of other domains are left out.', len(elsewhere))
    return {image: owner for owner, image in names.items()}


def _unknown_image(path: Path, image: str, truth: Records) -> UserError:
    return UserError(
        f'{path} has predictions for {image}, which is not among the {len(truth)} images to score. '
        'Check the labels, --split and --domain.'
    )


def _rows(path: Path, truth: Records) -> Iterator[_Row]:
    content = read_json(path, list[_Entry] | _Document, _WHAT)
    document = _Document(frames=content) if isinstance(content, list) else content
    entries = document.annotations if document.frames is None else document.frames
    if entries is None:
        raise UserError(f"{path} does not hold {_WHAT}: it is not a list, and has no 'frames' or 'annotations'.")
    images = {str(image.id): image.file_name for image in document.images}
    images = images or {own: name for own, name in zip(truth.ids.tolist(), truth.names.tolist(), strict=True) if own}
    categories: dict[int | None, str] = {category.id: category.name for category in document.categories}
    categories = categories or {number: name for name, number in truth.class_ids.items()}
    for entry in entries:
        if entry.name is not None and entry.bbox is None:
            yield from _scalabel_rows(path, entry.name, entry.labels or [])
            continue
        if entry.bbox is None or entry.score is None:
            raise UserError(f"{path} has a prediction with no 'bbox' or no 'score'.")
        image = entry.file_name or images.get(str(entry.image_id), entry.image_id)
        category = entry.category_name or categories.get(entry.category_id)
        if images and not isinstance(image, str):
            raise _unknown_image(path, f'image_id {image}', truth)
        if categories and category is None:
            raise UserError(f'{path} predicts category_id {entry.category_id}, which the labels do not have.')
        if not isinstance(image, str) or category is None:
            raise UserError(
                f'{path} gives images or classes by number alone, and these labels have no numbers to match. Add '
                "'file_name' and 'category_name' to each result, or give a whole COCO file with its 'images' "
                "and 'categories'."
            )
        x, y, width, height = entry.bbox
        yield image, category, x, y, width, height, entry.score


def _scalabel_rows(path: Path, image: str, labels: list[scalabel.Label]) -> Iterator[_Row]:
    for label in labels:
        if label.box2d is not None:
            if label.score is None:
                raise UserError(f"{path} has a box with no 'score' on {image}. Are these labels, not predictions?")
            x1, y1, x2, y2 = label.box2d.corners()
            yield image, label.category, x1, y1, x2 - x1, y2 - y1, label.score
