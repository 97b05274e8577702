"""YOLO's `data.yaml`, with a text file of boxes for each image."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mmnight.datasets.builder import RecordsBuilder, unlabelled, with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.files import is_image, walk
from mmnight.datasets.images import DamagedImageError, image_size
from mmnight.datasets.names import ImageIndex, image_key
from mmnight.datasets.readers.base import DataSet, folder_of, head_of, read_text, read_yaml
from mmnight.datasets.records import Records
from mmnight.errors import UserError

FORMAT = 'yolo'
UNKNOWN_SIZE = (1, 1)
SUFFIXES = ('.yaml', '.yml')
_SPLIT_KEYS = {'train': ('train',), 'val': ('val', 'valid', 'validation'), 'test': ('test',)}
_NAMES_KEY = re.compile(rb'(^|[\r\n]|\xef\xbb\xbf)names\s*:')
_LARGEST_SHARE = 1.5  # a box may leave its image a little; beyond this its numbers are pixels


class _Frame(NamedTuple):
    """The paths of a frame's two files. Either may be missing, and is then empty."""

    image: str
    text: str


def open_folder(root: Path, files: Sequence[str]) -> DataSet | None:
    candidates = [file for file in files if file.lower().endswith(SUFFIXES)]
    found = [f for f in candidates if Path(f).stem.lower() == 'data' or _NAMES_KEY.search(head_of(root / f))]
    if len(found) > 1:
        raise UserError(f'{root} holds several YOLO data sets: {", ".join(found[:4])}. Give the path of one file.')
    return open_file(root / found[0]) if found else None


def open_file(path: Path) -> DataSet:
    settings = read_yaml(path)
    if not isinstance(settings, dict) or not isinstance(names := settings.get('names'), list | dict):
        raise UserError(f"{path} is not a YOLO data.yaml: it has no list of 'names'.")
    numbered = names if isinstance(names, dict) else dict(enumerate(names))
    if not all(str(number).isdecimal() and isinstance(name, str) for number, name in numbered.items()):
        raise UserError(f"The 'names' in {path} must be a list of class names, or map each number to one.")
    classes = dict(sorted((int(number), name) for number, name in numbered.items()))

    splits = {}
    for split, keys in _SPLIT_KEYS.items():
        entry: str | list[str] = next(
            (settings[key] for key in keys if settings.get(key) not in (None, '', 'null', '~')), []
        )
        places = [
            _locate(path, settings.get('path') or '', text) for text in ([entry] if isinstance(entry, str) else entry)
        ]
        if None in places and split != 'test':  # Roboflow names a test folder even when it exports none
            splits[split] = partial(_refuse, f"{path} has its {split} split at '{entry}', which does not exist.")
        elif any(places):
            splits[split] = partial(_read, path, split, [place for place in places if place], classes)
    if not splits:
        raise UserError(f"{path} names no 'train' or 'val' images.")
    return DataSet(FORMAT, splits)


def _refuse(message: str) -> Records:
    raise UserError(message)


def _locate(yaml_file: Path, base: str, entry: str) -> Path | None:
    """A split's folder or list: as written or, since that is often a path on another machine, by its end.

    A folder of images need not exist, if its labels do.
    """
    entry, base = entry.strip().replace('\\', '/'), base.strip().replace('\\', '/')
    parts = posixpath.normpath(entry).split('/')
    home = yaml_file.parent
    beside = [home.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] not in ('', '..')]
    as_written = [home / Path(base).expanduser() / entry, home / entry]
    specific = [path for path in beside if path.relative_to(home).parts != ('images',) or parts == ['images']]
    return next((path for path in [*as_written, *specific] if path.exists() or _labels_of(path).is_dir()), None)


def _labels_of(folder: Path) -> Path:
    """The folder of labels that mirrors a folder of images."""
    parts = [part.lower() for part in folder.parts]
    if 'images' not in parts:
        return folder
    place = len(parts) - 1 - parts[::-1].index('images')
    options = (Path(*folder.parts[:place], name, *folder.parts[place + 1 :]) for name in ('labels', 'Labels'))
    return next((option for option in options if option.is_dir()), folder)


def _frames(place: Path) -> dict[str, _Frame]:
    """The frames in a folder or a list, by their paths from that folder or from the list's."""
    folder = place.parent if place.is_file() else place
    images = [file for file in walk(folder) if is_image(file)]
    if place.is_file():
        images = _listed(place, images)
    texts = {
        posixpath.join(subfolder, f'{file.stem}.jpg'): str(file)
        for subfolder in {'', *map(folder_of, images)}
        for file in _labels_of(folder / subfolder).glob('[!.]*.[tT][xX][tT]')
        if file.stem.lower() not in ('classes', *_SPLIT_KEYS)
    }
    by_key = {image_key(name): text for name, text in texts.items()}
    frames = {image: _Frame(f'{folder}/{image}', by_key.get(image_key(image), '')) for image in images}
    found = set(map(image_key, images))
    without_image = {name: _Frame('', text) for name, text in texts.items() if image_key(name) not in found}
    return frames if place.is_file() else frames | without_image


def _listed(listing: Path, images: Sequence[str]) -> list[str]:
    index = ImageIndex(images)
    places = {line: index.find(line) for line in read_text(listing).splitlines() if line.strip()}
    if absent := [line for line, place in places.items() if place is None]:
        raise UserError(f'{listing} lists {len(absent)} images that are not under its folder, such as {absent[0]}.')
    return [images[place] for place in places.values() if place is not None]


def _read(yaml_file: Path, split: str, places: Sequence[Path], classes: Mapping[int, str]) -> Records:
    """As YOLO has it, an image with no label file is background, unless no image of the split has one."""
    frames: dict[str, _Frame] = {}
    for place in places:
        prefix = (
            f'{os.path.relpath(place.resolve(), os.path.commonpath([p.resolve() for p in places]))}/'
            if len(places) > 1
            else ''
        )
        frames |= {prefix + name: frame for name, frame in _frames(place).items()}
    frames = dict(sorted(frames.items(), key=lambda item: image_key(item[0])))
    paths = [frame.image for frame in frames.values()]
    if not any(frame.text for frame in frames.values()):
        return with_paths(unlabelled('', list(frames)), paths)
    files = [str(yaml_file), *(file for frame in frames.values() for file in frame if file)]
    return with_paths(cached(Path(), f'{yaml_file.absolute()} {split}', files, lambda: _parse(frames, classes)), paths)


def _parse(frames: Mapping[str, _Frame], classes: Mapping[int, str]) -> Records:
    """Boxes are shares of the image's size. Where that cannot be read they stay shares, and the size is 1x1."""
    builder = RecordsBuilder(FORMAT, classes.values())
    for name, (image, text) in frames.items():
        width, height = UNKNOWN_SIZE
        with suppress(DamagedImageError):
            width, height = image_size(image) if image else UNKNOWN_SIZE
        builder.add_image(name, (width, height))
        builder.problems['image_without_label_file'] += not text
        for number, line in enumerate(read_text(Path(text)).splitlines() if text else (), start=1):
            try:
                if box := _box(line, classes):
                    label, x1, y1, x2, y2 = box
                    builder.add_box(label, (x1 * width, y1 * height, x2 * width, y2 * height))
            except ValueError as error:
                raise UserError(f"{text}, line {number}: '{line.strip()[:80]}' {error}.") from None
    return builder.build()


def _box(line: str, classes: Mapping[int, str]) -> tuple[str, float, float, float, float] | None:
    """A line's class and corners, from a centre and size or from a polygon. None for a blank line or a comment."""
    line = line.partition('#')[0]
    fields = re.findall(r'[^\s;]+', line)
    if len(fields) < 5:  # commas separate the numbers; otherwise they are decimal
        fields = re.findall(r'[^\s;,]+', line)
    if not fields:
        return None
    try:
        label, *numbers = (float(field.rstrip(',').replace(',', '.')) for field in fields)
    except ValueError:
        raise ValueError('is not all numbers') from None
    if label not in classes:
        raise ValueError(f'has class {label:g}, which is not among the {len(classes)} names in the data.yaml')
    if len(numbers) > 4 and len(numbers) % 2 and 0 < numbers[-1] < 1:
        raise ValueError('is neither a box nor a polygon: it ends in a score, so these are predictions, not labels')
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError('is neither "class x y width height" nor a polygon')
    if max(map(abs, numbers)) > _LARGEST_SHARE:
        raise ValueError("is in pixels, and YOLO's numbers are shares of the image, from 0 to 1")
    if len(numbers) == 4:
        x, y, width, height = numbers
        return classes[int(label)], x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return classes[int(label)], min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
