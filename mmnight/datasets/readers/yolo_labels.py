"""YOLO's text files of boxes, one for each image, whichever file names their classes and splits."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mmnight.datasets.builder import RecordsBuilder, unlabelled, with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.files import is_image
from mmnight.datasets.images import DamagedImageError, image_size
from mmnight.datasets.names import frame_key
from mmnight.datasets.readers import strays
from mmnight.datasets.readers.base import Split, read_text
from mmnight.datasets.readers.per_image import Frame
from mmnight.datasets.records import Records
from mmnight.errors import UserError

FORMAT = 'yolo'
UNKNOWN_SIZE = (1, 1)
_LARGEST_SHARE = 1.5  # a box may leave its image a little; beyond this its numbers are pixels
_FIRST_LINE = re.compile(rb'(#.*\s+)*\d+(\.0*)?([ \t,;]+[-+.\de]+){4}|\Z')


class Columns(NamedTuple):
    """What the numbers on a line mean."""

    origin: str  # the file that says so
    classes: Mapping[int, str]
    keypoints: int = 0  # how many numbers of key points follow a box


def is_label_text(head: bytes) -> bool:
    """An empty file is one: it labels an image with no objects."""
    return bool(_FIRST_LINE.match(head))


def split(root: Path, name: str, frames: Sequence[Frame], columns: Columns, others: Collection[str]) -> Split:
    """`others` are the files nearby that no split reads."""
    return Split(partial(_read, root, name, frames, columns, others), [frame.image for frame in frames if frame.image])


def _read(root: Path, name: str, frames: Sequence[Frame], columns: Columns, others: Collection[str]) -> Records:
    """As YOLO has it, an image with no label file is background, unless no image of the split has one.

    If a file of its name holds labels in another form or place, the image is left out.
    """
    if not any(frame.label for frame in frames):
        return with_paths(unlabelled('', [frame.name for frame in frames]), _paths(root, frames))
    bare = {frame_key(frame.image) for frame in frames if not frame.label}
    unread = set(_with_unread_labels(root, bare, others)) if bare else set()
    frames = [frame for frame in frames if frame.label or frame_key(frame.image) not in unread]
    files = [columns.origin, *(file for frame in frames for file in (frame.image, frame.label) if file)]
    records = cached(root, f'{name} {columns}', files, lambda: _parse(root, frames, columns))
    return with_paths(records, _paths(root, frames))


def _paths(root: Path, frames: Sequence[Frame]) -> list[str]:
    return [frame.image and f'{root}/{frame.image}' for frame in frames]


def _with_unread_labels(root: Path, keys: set[str], files: Iterable[str]) -> Iterable[str]:
    for file in files:
        key = frame_key(file.rpartition('.')[0])
        if key in keys and not is_image(file) and strays.kind_of(root, file, beside_image=True) == strays.LABELS:
            yield key


def _parse(root: Path, frames: Sequence[Frame], columns: Columns) -> Records:
    """Boxes are shares of the image's size. Where that cannot be read they stay shares, and the size is 1x1."""
    builder = RecordsBuilder(FORMAT, columns.classes.values())
    for name, image, label, _ in frames:
        try:
            width, height = image_size(f'{root}/{image}') if image else UNKNOWN_SIZE
        except DamagedImageError:
            width, height = UNKNOWN_SIZE
        builder.add_image(name, (width, height))
        if not label:
            builder.problems['image_without_label_file'] += bool(image)
            continue
        for number, line in enumerate(read_text(f'{root}/{label}').splitlines(), start=1):
            try:
                if box := _box(line, columns):
                    kind, x1, y1, x2, y2 = box
                    builder.add_box(kind, (x1 * width, y1 * height, x2 * width, y2 * height))
            except ValueError as error:
                raise UserError(f"{root}/{label}, line {number}: '{line.strip()[:80]}' {error}.") from None
    return builder.build()


def _box(line: str, columns: Columns) -> tuple[str, float, float, float, float] | None:
    """A line's class and corners, from a centre and size or from a polygon. None for a blank line or a comment."""
    if not (numbers := _numbers(line)):
        return None
    label = numbers.pop(0)
    if (name := columns.classes.get(label)) is None:  # type: ignore[call-overload]  # 1.0 finds 1
        raise ValueError(
            f'has class {label:g}, which is not among the {len(columns.classes)} names in {columns.origin}'
        )
    if len(numbers) != 4:
        numbers = _without_extras(numbers, columns.keypoints)
    if max(numbers) > _LARGEST_SHARE or min(numbers) < -_LARGEST_SHARE:
        raise ValueError("is in pixels, and YOLO's numbers are shares of the image, from 0 to 1")
    if len(numbers) == 4:
        x, y, width, height = numbers
        return name, x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return name, min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def _numbers(line: str) -> list[float]:
    fields = line.partition('#')[0].replace(';', ' ').split()
    if ',' in line:
        if len(fields) < 5:  # commas separate the numbers; otherwise they are decimal
            fields = ' '.join(fields).replace(',', ' ').split()
        fields = [field.rstrip(',').replace(',', '.') for field in fields]
    try:
        return list(map(float, fields))
    except ValueError:
        raise ValueError('is not all numbers') from None


def _without_extras(numbers: list[float], keypoints: int) -> list[float]:
    """A box or a polygon, without the key points and the track id that may follow it."""
    if keypoints and len(numbers) > 5:
        if len(numbers) < 4 + keypoints:
            raise ValueError(f"has too few numbers for a box and the {keypoints} that 'kpt_shape' asks for")
        shape, extras = numbers[:4], numbers[4 + keypoints :]
    elif len(numbers) % 3 == 1 and 2 in (flags := set(numbers[6::3])) and flags <= {0, 1, 2}:
        raise ValueError("has key points. Give their 'kpt_shape' in a data.yaml")
    elif len(numbers) % 2:
        shape, extras = numbers[:-1], numbers[-1:]
    elif len(numbers) > 4 and numbers[-1] > _LARGEST_SHARE and numbers[-1].is_integer() and 0 < numbers[-2] <= 1:
        shape, extras = numbers[:-2], numbers[-2:]  # a tracker's score and id
    else:
        shape, extras = numbers, []
    if len(shape) < 4 or len(extras) > 2:
        raise ValueError('is neither "class x y width height" nor a polygon')
    if not all(extra.is_integer() for extra in extras):
        raise ValueError('is neither a box nor a polygon: it ends in a score, so these are predictions, not labels')
    return shape
