"""labelme's JSON files, one for each image, which AnyLabeling writes too."""

import math
import re
from collections import defaultdict
from pathlib import Path

from msgspec import Struct

from mmnight.datasets.builder import RecordsBuilder, require_truth
from mmnight.datasets.readers import per_image, shapes
from mmnight.datasets.readers.base import Layout, Listing, read_json

FORMAT = 'labelme'
_KEYS = re.compile(rb'"(shape_type|imagePath|imageData)"\s*:')
_WITHOUT_AREA = {'point', 'points', 'line', 'linestrip'}
_NOT_CLASSES = {'__ignore__', '_background_'}


class _Shape(Struct, gc=False):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None  # early versions have only polygons
    group_id: int | str | None = None
    difficult: bool | None = None
    score: float | None = None


class _Document(Struct, gc=False, rename='camel'):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def recognise(listing: Listing) -> Layout | None:
    frames = per_image.find_frames(
        listing, listing.ending_in('.json'), _KEYS.search, image_named=lambda path: _read(path).image_path or ''
    )
    return frames and Layout(FORMAT, per_image.splits_of(FORMAT, listing.root, frames, _add_file), frames.files)


def _read(path: str | Path) -> _Document:
    return read_json(path, _Document, 'labelme labels')


def _add_file(builder: RecordsBuilder, path: str) -> None:
    """Polygons of one label and group are the parts of one object."""
    document = _read(path)
    builder.add_image(document.image_path or '', (round(document.image_width or 0), round(document.image_height or 0)))
    groups = defaultdict(list)
    for shape in document.shapes:
        if shape.score is not None:
            require_truth(shape.score, path)
        points = shape.points
        if len(points) < 2 or shape.shape_type in _WITHOUT_AREA or shape.label in _NOT_CLASSES:
            builder.problems['label_without_box'] += 1
        elif shape.shape_type == 'circle':  # its centre, and a point on it
            radius = math.dist(*points[:2])
            builder.add_box(shape.label, shapes.around_ellipse(*points[0], radius, radius), bool(shape.difficult))
        elif shape.group_id is not None and shape.shape_type in ('polygon', None):
            groups[shape.label, shape.group_id].extend(points)
        else:
            corners = points[0] + points[1] if len(points) == 2 else shapes.around_points(points)
            builder.add_box(shape.label, corners, bool(shape.difficult))
    for (label, _), points in groups.items():
        builder.add_box(label, shapes.around_points(points))
