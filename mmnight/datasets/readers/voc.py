"""Pascal VOC's XML files, and IDD, which is written in them.

Only a file's path says which image it labels: `<filename>` and `<folder>` are often wrong.
"""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from mmnight.datasets.builder import RecordsBuilder, require_truth, unlabelled, with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.files import is_image
from mmnight.datasets.names import image_key
from mmnight.datasets.readers.base import SPLITS, DataSet, folder_of, head_of, read_text, split_of
from mmnight.datasets.records import Records
from mmnight.datasets.rides import IDD_CAMERAS
from mmnight.errors import UserError
from mmnight.limits import MOST_TEXT_MB, read_within

FORMAT, IDD_FORMAT = 'voc', 'idd'
IDD_CLASSES = (
    *('person', 'rider', 'car', 'truck', 'bus', 'motorcycle', 'bicycle', 'autorickshaw', 'animal'),
    *('traffic light', 'traffic sign', 'vehicle fallback', 'caravan', 'trailer', 'train'),
)

# The folders that keep images and labels apart. Without them, an image and its labels have the same path.
_KIND_FOLDER = re.compile(r'(?:^|(?<=/))(?:jpegimages|images|annotations|labels)/', re.IGNORECASE)
_LIST = re.compile(r'(.*?)(?:(?<![^/])imagesets/main/)?(?<![^/])(train|trainval|val|test)\.txt')
_CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')
_MOST_FILES_OPENED = 20  # in telling whether a folder's XML files are labels


class _Split(NamedTuple):
    base: str  # the folder that its frames' names start from
    frames: list[str]


def open_folder(root: Path, files: Sequence[str]) -> DataSet | None:
    """Splits come from `train.txt` and `val.txt`, or else from folders. With neither, all is training."""
    # Reversed, so that a file under Annotations/ wins over a stray one beside its image.
    labels = {_frame(file[:-4]): file for file in reversed(files) if file.lower().endswith('.xml')}
    images = {_frame(file): file for file in files if is_image(file)}
    likely = (file for frame, file in labels.items() if frame in images or _KIND_FOLDER.search(file))
    heads = (head_of(root / file) for file in itertools.islice(likely, _MOST_FILES_OPENED))
    if not any(b'<annotation' in head for head in heads):
        return None

    splits = _listed(root, files, labels) or _by_folder({**labels, **images})
    folders = {frame[len(base) :].partition('/')[0] for base, frames in splits.values() for frame in frames}
    kind = IDD_FORMAT if folders & set(map(str.lower, IDD_CAMERAS)) else FORMAT
    read = partial(_read, root, kind, labels, images)
    return DataSet(kind, {name: partial(read, name, splits[name]) for name in SPLITS if name in splits})


def _frame(file: str) -> str:
    return _KIND_FOLDER.sub('', image_key(file))


def _listed(root: Path, files: Sequence[str], labels: Mapping[str, str]) -> dict[str, _Split]:
    """`trainval` stands in for a missing `train`."""
    lists: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        if file.lower().endswith('.txt') and (match := _LIST.fullmatch(file.lower())):
            lists[match[1]][match[2]] = file
    bases = [base for base in lists if any(frame.startswith(base) for frame in labels)]
    if not bases:
        return {}
    if len(bases) > 1:
        raise UserError(f'{root} holds several VOC data sets, under {" and ".join(bases[:3])}. Give the folder of one.')
    (base,) = bases
    frames = {
        split: [base + _frame(line) for line in read_text(root / file).splitlines() if line.strip()]
        for split, file in lists[base].items()
    }
    if not any(frames.values()):
        raise UserError(f'{root / min(lists[base].values())} lists no images.')
    held_out = set(frames.get('val', ()))
    frames.setdefault('train', [frame for frame in frames.get('trainval', ()) if frame not in held_out])
    return {split: _Split(base, listed) for split, listed in frames.items() if listed}


def _by_folder(files: Mapping[str, str]) -> dict[str, _Split]:
    frames = defaultdict(list)
    for frame, file in files.items():
        frames[split_of(folder_of(file)) or 'train'].append(frame)
    bases = {split: posixpath.commonpath([folder_of(frame) for frame in frames[split]]) for split in frames}
    return {split: _Split(f'{bases[split]}/'.lstrip('/'), frames[split]) for split in frames}


def _read(
    root: Path, kind: str, labels: Mapping[str, str], images: Mapping[str, str], name: str, split: _Split
) -> Records:
    frames = sorted(set(split.frames))
    labelled = [frame for frame in frames if frame in labels]
    if not labelled:
        return unlabelled(root, [images[frame] for frame in frames if frame in images])

    files = [labels[frame] for frame in labelled]
    records = cached(root, f'{kind} {name}', files, lambda: _parse(root, kind, files))
    found = [images.get(frame, '') for frame in labelled]
    names = [
        _KIND_FOLDER.sub('', image or f'{file[:-4]}.jpg')[len(split.base) :]
        for image, file in zip(found, files, strict=True)
    ]
    return with_paths(
        replace(records, names=np.array(names, str)),
        [image and f'{root}/{image}' for image in found],
        duplicate_record=len(split.frames) - len(frames),
        image_without_record=len(frames) - len(labelled),
    )


def _parse(root: Path, kind: str, files: Sequence[str]) -> Records:
    builder = RecordsBuilder(kind, IDD_CLASSES if kind == IDD_FORMAT else ())
    for file in files:
        content = read_within(f'{root}/{file}', MOST_TEXT_MB)
        if b'<!ENTITY' in content.replace(b'\0', b''):  # in UTF-16 too
            raise UserError(f'{root / file} declares XML entities, which are never expanded. Remove its DOCTYPE.')
        try:
            _add(builder, ElementTree.fromstring(content), f'{root}/{file}')
        except ElementTree.ParseError as error:
            raise UserError(f'{root / file} is not complete XML: {error}.') from None
        except ValueError as error:
            raise UserError(f'{root / file} is not a VOC annotation: {error}.') from None
    return builder.build()


def _add(builder: RecordsBuilder, annotation: ElementTree.Element, path: str) -> None:
    """Corners are taken as written, by their names. A `difficult` object is an ignore region."""
    size = annotation.find('size')
    width, height = (0 if size is None else _number(size.findtext(side) or '0', side) for side in ('width', 'height'))
    builder.add_image('', (round(width), round(height)))
    for item in annotation.findall('object'):
        name, box = item.findtext('name'), item.find('bndbox')
        if not name:
            raise ValueError('an <object> has no <name>')
        if score := item.findtext('score') or item.findtext('confidence'):
            require_truth(_number(score, 'score'), path)
        if box is None:
            builder.problems['label_without_box'] += 1
            continue
        difficult = (item.findtext('difficult') or '').strip().lower() in ('1', 'true')
        builder.add_box(name, [_number(box.findtext(corner), corner) for corner in _CORNERS], difficult)


def _number(text: str | None, tag: str) -> float:
    try:
        return float(text or '')
    except ValueError:
        raise ValueError(f'<{tag}> is {text!r}, not a number') from None
