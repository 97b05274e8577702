"""BDD100K's label files: the 2018 list, the 2018 per-image files, and det_20 (which is Scalabel's format)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from mmnight.datasets.builder import RecordsBuilder, require_truth
from mmnight.datasets.files import is_image
from mmnight.datasets.names import frame_key, name_in_2018
from mmnight.datasets.readers.base import read_json
from mmnight.datasets.readers.long_lists import read_in_blocks
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.limits import MOST_JSON_MB, require_within

CLASSES = ('person', 'rider', 'car', 'truck', 'bus', 'train', 'motor', 'bike', 'traffic light', 'traffic sign')
_IGNORE_REGIONS = {'other person': 'person', 'other vehicle': 'car', 'trailer': 'truck'}


class Box(Struct, gc=False):
    x1: float
    y1: float
    x2: float
    y2: float

    def corners(self) -> tuple[float, float, float, float]:
        """BDD100K's x2 and y2 are the last pixel inside the box: its width is x2 - x1 + 1."""
        return self.x1, self.y1, self.x2 + 1, self.y2 + 1


class LabelAttributes(Struct, gc=False):
    crowd: bool | None = None
    ignored: bool | None = None


class Label(Struct, gc=False):
    category: str
    box2d: Box | None = None
    attributes: LabelAttributes | None = None
    score: float | None = None


class FrameAttributes(Struct, gc=False):
    timeofday: str | None = None


class Frame(Struct, gc=False):
    name: str
    labels: list[Label] | None = None
    attributes: FrameAttributes | None = None


class _Moment(Frame, gc=False):
    name: str = ''
    objects: list[Label] | None = None


class _Document(Struct, gc=False):
    """With a name, a 2018 per-image file. Without, a Scalabel export, whose frames have the names."""

    frames: list[_Moment]
    name: str | None = None
    attributes: FrameAttributes | None = None


def _read_frames(path: Path) -> Sequence[Frame]:
    require_within(path, MOST_JSON_MB)
    content = read_in_blocks(path, Frame) or read_json(path, list[Frame] | _Document, 'BDD100K labels')
    if isinstance(content, list):
        return content
    if content.name is None:
        return content.frames
    return [Frame(content.name, content.frames[0].objects if content.frames else None, content.attributes)]


def _distinct_frames(files: Sequence[Path], problems: Counter[str]) -> Iterator[Frame]:
    """The frames in order of name, so that every layout gives the same records."""
    frames: dict[str, Frame] = {}
    for file in files:
        for frame in _read_frames(file):
            for label in frame.labels or ():
                if label.score is not None:
                    require_truth(label.score, file)
            first = frames.setdefault(frame_key(frame.name), frame)
            if first is not frame:
                if first.labels != frame.labels:
                    raise UserError(f'{file} labels {frame.name} a second time, differently. Keep one record.')
                problems['duplicate_record'] += 1
    return (frames[key] for key in sorted(frames))


def parse(files: Sequence[Path], release: str) -> Records:
    """The records in one list, or in many per-image files."""
    builder = RecordsBuilder(release, CLASSES)
    for frame in _distinct_frames(files, builder.problems):
        timeofday = ((frame.attributes and frame.attributes.timeofday) or 'undefined').strip().lower()
        builder.add_image(frame.name if is_image(frame.name) else f'{frame.name}.jpg', timeofday=timeofday)
        for label in frame.labels or ():
            name = name_in_2018(label.category)
            if label.box2d is not None:
                marked = label.attributes is not None and (label.attributes.crowd or label.attributes.ignored)
                ignored = bool(marked) or name in _IGNORE_REGIONS
                x1, y1, x2, y2 = label.box2d.corners()
                # The tool orders a box's corners, so one that is inside out has no area.
                builder.add_box(
                    _IGNORE_REGIONS.get(name, name), (x1, y1, x2 if x2 > x1 else x1, y2 if y2 > y1 else y1), ignored
                )
            elif name in CLASSES:  # lanes and drivable areas never have a box
                builder.problems['label_without_box'] += 1
    return builder.build()
