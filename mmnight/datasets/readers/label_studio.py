"""Label Studio's own JSON: a list of tasks. Its COCO, VOC and YOLO exports go to those readers."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field

from mmnight.datasets.builder import RecordsBuilder
from mmnight.datasets.files import is_image
from mmnight.datasets.readers import per_split, shapes
from mmnight.datasets.readers.base import Layout, Listing, head_of, read_json
from mmnight.datasets.records import Records
from mmnight.errors import UserError

FORMAT = 'label-studio'


class _Region(Struct, gc=False):
    """Lengths are percentages of the image's width or height."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radius_x: float | None = field(default=None, name='radiusX')
    radius_y: float | None = field(default=None, name='radiusY')
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    rectanglelabels: list[str] | None = None
    polygonlabels: list[str] | None = None
    ellipselabels: list[str] | None = None
    brushlabels: list[str] | None = None
    keypointlabels: list[str] | None = None
    labels: list[str] | None = None


class _Result(Struct, gc=False):
    type: str = ''
    value: _Region | None = None
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(Struct, gc=False):
    result: list[_Result] = []
    was_cancelled: bool | None = None


class _Task(Struct, gc=False):
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def recognise(listing: Listing) -> Layout | None:
    found = per_split.label_files(listing, listing.ending_in('.json'), _holds_tasks)
    return per_split.layout(FORMAT, listing, per_split.by_split(listing, found, 'Label Studio'), _parse)


def _holds_tasks(path: Path) -> bool:
    if not head_of(path, 4096).startswith(b'['):
        return False
    head = head_of(path)
    return all(key in head for key in (b'"data"', b'"annotations"', b'"result"'))


def _parse(path: Path, split: str) -> Records:
    """A task's last submitted annotation counts. Its `predictions` never do, and a task with none has no record."""
    builder, tasks = RecordsBuilder(FORMAT), read_json(path, list[_Task], 'Label Studio tasks')
    submitted = [(task, done[-1]) for task in tasks if (done := [a for a in task.annotations if not a.was_cancelled])]
    if not submitted:
        raise UserError(f'{path} has no submitted annotation, and predictions are not labels. Review its tasks first.')
    for task, annotation in submitted:
        sizes = ((result.original_width, result.original_height or 0) for result in annotation.result)
        width, height = next(((width, height) for width, height in sizes if width), (0, 0))
        builder.add_image(name := _image_of(task, path), (round(width), round(height)))
        for result in annotation.result:
            if (region := result.value) is None or not (labels := _labels_of(region)):
                continue  # a relation, a choice, or a shape whose labels are in a result of their own
            if not width:
                raise UserError(f'{path} gives no original_width for {name}, and its boxes are percentages of that.')
            if corners := _corners(region, width / 100, height / 100):
                builder.add_box(labels[0], corners)
            else:
                builder.problems['label_without_box'] += 1
    return builder.build()


def _image_of(task: _Task, path: Path) -> str:
    for value in task.data.values():
        if isinstance(value, str) and (is_image(value) or is_image(value.partition('?')[0])):
            return value if is_image(value) else value.partition('?')[0]
    raise UserError(f'{path} has a task whose data names no image: {str(task.data)[:80]}.')


def _labels_of(region: _Region) -> list[str] | None:
    with_area = region.rectanglelabels or region.polygonlabels or region.ellipselabels
    return with_area or region.labels or region.brushlabels or region.keypointlabels


def _corners(region: _Region, scale_x: float, scale_y: float) -> shapes.Corners | None:
    if region.points:
        return shapes.around_points((x * scale_x, y * scale_y) for x, y in region.points)
    if region.x is None or region.y is None:
        return None
    x, y, angle = region.x * scale_x, region.y * scale_y, region.rotation or 0
    if region.radius_x is not None and region.radius_y is not None:
        return shapes.around_ellipse(x, y, region.radius_x * scale_x, region.radius_y * scale_y, angle)
    if region.width is None or region.height is None:
        return None
    box = x, y, x + region.width * scale_x, y + region.height * scale_y
    return shapes.around_rotated(box, angle, pivot=(x, y)) if angle else box
