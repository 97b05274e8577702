"""YOLO with no YAML file, as Darknet, labelImg, CVAT and Label Studio lay it out: a text file names the classes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from mmnight.datasets.readers import per_image, yolo_labels
from mmnight.datasets.readers.base import Layout, Listing, head_of, read_json, read_text, split_of
from mmnight.datasets.readers.coco import Category
from mmnight.datasets.readers.yolo_labels import Columns
from mmnight.errors import UserError

FORMAT = yolo_labels.FORMAT
_NAMES = re.compile(r'(^|/)(_?classes|labels)\.txt$|\.(names|labels)$', re.IGNORECASE)
_LIST_SETTING = re.compile(r'^\s*(train|valid)\s*=.*?([^/\\\s=]+)\.txt', re.MULTILINE)


class _Notes(Struct):
    categories: list[Category]


def recognise(listing: Listing) -> Layout | None:
    root = listing.root
    names = list(filter(_NAMES.search, listing.ending_in('classes.txt', 'labels.txt', '.names', '.labels')))
    if not names:
        return None
    settings = listing.ending_in('obj.data')[:1]  # it often makes test.txt the validation list
    lists = [match.groups() for file in settings for match in _LIST_SETTING.finditer(read_text(root / file))]
    texts = [file for file in listing.ending_in('.txt') if file not in names]
    list_splits = {name.lower(): split_of(key) or key for key, name in reversed(lists)}
    frames = per_image.find_frames(listing, texts, yolo_labels.is_label_text, list_splits=list_splits)
    if frames is None:
        return None
    notes = [file for file in listing.ending_in('notes.json') if f'{file[:-10]}classes.txt' in names][:1]
    numbered = _numbered_classes(root / notes[0]) if notes else {}
    labels = frames.files | {*names, *settings, *(notes if numbered else ())}
    others = set(listing.files) - labels
    splits = {
        split: yolo_labels.split(root, split, _with_twins(found), _columns(root, names, split, numbered), others)
        for split, found in frames.splits.items()
    }
    return Layout(FORMAT, splits, labels)


def _with_twins(frames: Sequence[per_image.Frame]) -> list[per_image.Frame]:
    """`a.txt` labels both `a.jpg` and `a.png`, as it does under a `data.yaml`."""
    twins = (
        per_image.Frame(Path(frame.name).with_suffix(Path(twin).suffix).as_posix(), twin, frame.label)
        for frame in frames
        for twin in frame.twins
        if Path(twin).suffix != Path(frame.image).suffix
    )
    return [*frames, *twins]


def _columns(root: Path, files: Sequence[str], split: str, numbered: Mapping[int, str]) -> Columns:
    """The classes in the split's own folder, or else in all the files, which must then agree."""
    files = [file for file in files if split_of(file) == split] or files
    first, *others = ([line.strip() for line in read_text(root / f).splitlines() if line.strip()] for f in files)
    for file, names in zip(files[1:], others, strict=True):
        if names != first:
            raise UserError(f'{root / files[0]} and {root / file} list different classes. Keep the one that is right.')
    if not first:
        raise UserError(f'{root / files[0]} is empty. It must name the classes, one on each line.')
    return Columns(files[0], numbered if set(numbered.values()) == set(first) else dict(enumerate(first)))


def _numbered_classes(notes: Path) -> dict[int, str]:
    """Label Studio lets a project number its classes as it likes, and only its notes.json keeps those numbers."""
    if b'"categories"' not in head_of(notes):
        return {}
    categories = read_json(notes, _Notes, "Label Studio's notes").categories
    return dict(sorted((category.id, category.name) for category in categories))
