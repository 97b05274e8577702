"""YOLO as Ultralytics lays it out: a `data.yaml` names the classes, and each split's images."""

import math
import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mmnight.datasets.files import is_image, walk
from mmnight.datasets.names import image_key
from mmnight.datasets.readers import yolo_labels
from mmnight.datasets.readers.base import Layout, Listing, Split, folder_of, head_of, read_text, read_yaml
from mmnight.datasets.readers.pairing import Pairing, pair_keys
from mmnight.datasets.readers.per_image import Frame
from mmnight.datasets.readers.yolo_labels import FORMAT, Columns
from mmnight.datasets.records import Records
from mmnight.errors import UserError

_SPLIT_KEYS = {'train': ('train',), 'val': ('val', 'valid', 'validation'), 'test': ('test',)}
_NAMES_KEY = re.compile(rb'(^|[\r\n])names\s*:')


def recognise(listing: Listing) -> Layout | None:
    root, candidates = listing.root, listing.ending_in('.yaml', '.yml')
    found = [
        file
        for file in candidates
        if listing.is_file or Path(file).stem.lower() == 'data' or _NAMES_KEY.search(head_of(root / file))
    ]
    if len(found) > 1:
        raise UserError(f'{root} holds several YOLO data sets: {", ".join(found[:4])}. Give the path of one file.')
    return _layout(listing, found[0]) if found else None


def _layout(listing: Listing, yaml_file: str) -> Layout:
    root, path = listing.root, listing.root / yaml_file
    settings = read_yaml(path)
    columns = _columns(settings, path, yaml_file)
    entries = {split: _entries(settings, keys, path) for split, keys in _SPLIT_KEYS.items()}
    locate = partial(_locate, path.parent, str(settings.get('path') or ''))
    # Roboflow writes '../train/images' for a folder beside the file. Then no path of this file leaves its folder.
    confined = any(
        entry.startswith('../') and locate(entry, True) for listed in entries.values() for entry in listed[:1]
    )

    finder, frames, refusals = _Finder(root), {}, {}
    for split, listed in entries.items():
        places = [locate(entry, confined and entry.startswith('../')) for entry in listed]
        try:
            if None in places and split != 'test':  # Roboflow names a test folder even when it exports none
                raise UserError(
                    f"{path} has its {split} split at '{listed[places.index(None)]}', which does not exist."
                )
            if any(places):
                frames[split] = finder.frames([place for place in places if place])
        except UserError as error:
            refusals[split] = Split(partial(_refuse, str(error)))
    if not frames and not refusals:
        raise UserError(f"{path} names no 'train' or 'val' images.")
    labels = {yaml_file, *finder.lists, *(frame.label for found in frames.values() for frame in found if frame.label)}
    others = finder.seen.union(listing.files) - labels
    splits = {
        split: yolo_labels.split(root, split, found, columns, others) for split, found in frames.items()
    } | refusals
    return Layout(FORMAT, {split: splits[split] for split in _SPLIT_KEYS if split in splits}, labels)


def _columns(settings: Any, path: Path, origin: str) -> Columns:
    if not isinstance(settings, dict) or not isinstance(names := settings.get('names'), list | dict):
        raise UserError(f"{path} is not a YOLO data.yaml: it has no list of 'names'.")
    numbered = names if isinstance(names, dict) else dict(enumerate(names))
    if not all(str(number).isdecimal() and isinstance(name, str) for number, name in numbered.items()):
        raise UserError(f"The 'names' in {path} must be a list of class names, or map each number to one.")
    shape = settings.get('kpt_shape') or ['0']
    if not isinstance(shape, list) or not all(str(size).isdecimal() for size in shape):
        raise UserError(f"The 'kpt_shape' in {path} must be two numbers, such as [17, 3].")
    classes = dict(sorted((int(number), name) for number, name in numbered.items()))
    return Columns(origin, classes, math.prod(map(int, shape)))


def _entries(settings: Mapping[str, Any], keys: Sequence[str], path: Path) -> list[str]:
    entry: Any = next((settings[key] for key in keys if settings.get(key) not in (None, '', 'null', '~')), [])
    entries = entry if isinstance(entry, list) else [entry]
    if not all(isinstance(text, str) for text in entries):
        raise UserError(f"The '{keys[0]}' in {path} must be a path, or a list of paths.")
    return [text.strip().replace('\\', '/') for text in entries]


def _refuse(message: str) -> Records:
    raise UserError(message)


def _locate(home: Path, base: str, entry: str, confined: bool) -> Path | None:
    """A split's folder or list. A folder of images need not exist, if its labels do.

    Labelled images under that path in the YAML file's own folder come first, since a copied data set still names the
    original. Then comes the path as written, and then its end, since it is often a path on another machine.
    """
    parts = posixpath.normpath(entry).split('/')
    beside = [home.joinpath(*parts[start:]) for start in range(len(parts)) if parts[start] not in ('', '..')]
    specific = [path for path in beside if path.relative_to(home).parts != ('images',) or parts == ['images']]
    as_written = [home / Path(base.strip().replace('\\', '/')).expanduser() / entry, home / entry]
    inside = [path for path in as_written if not _relative(path, home).startswith('..')]
    own = [*inside, *([] if entry.startswith('/') else beside[:1])]
    labelled = [path for path in own if path.is_file() or _labels_of(path) != path]
    options = own if confined else [*labelled, *as_written, *specific]
    return next((path for path in options if path.exists() or _labels_of(path).is_dir()), None)


def _relative(path: Path, root: Path) -> str:
    """A path from `root`, which keeps the names of links below it."""
    relative = os.path.relpath(path, root)
    return Path(os.path.relpath(path.resolve(), root.resolve()) if relative.startswith('..') else relative).as_posix()


def _labels_of(folder: Path) -> Path:
    """The folder of labels that mirrors a folder of images."""
    parts = [part.lower() for part in folder.parts]
    if 'images' not in parts:
        return folder
    place = len(parts) - 1 - parts[::-1].index('images')
    options = (Path(*folder.parts[:place], name, *folder.parts[place + 1 :]) for name in ('labels', 'Labels'))
    return next((option for option in options if option.is_dir()), folder)


class _Finder:
    """Finds the frames of splits, with paths from `root`, and keeps the files that it has met."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.lists: set[str] = set()
        self.seen: set[str] = set()

    def frames(self, places: Sequence[Path]) -> list[Frame]:
        """Each is named by its path from the folder that `places` share."""
        common = os.path.commonpath([place.resolve() for place in places])
        frames: dict[str, Frame] = {}
        for place in places:
            prefix = f'{os.path.relpath(place.resolve(), common)}/' if len(places) > 1 else ''
            frames |= {prefix + name: Frame(prefix + name, *files) for name, files in self._at(place).items()}
        return [frames[name] for name in sorted(frames, key=image_key)]

    def _at(self, place: Path) -> dict[str, tuple[str, str]]:
        """The image and label file of each frame in a folder or a list, by its path from there."""
        is_list = place.is_file()
        folder = place.parent if is_list else place
        prefix, files = self._prefix(folder), list(walk(folder))
        self.seen.update(prefix + file for file in files if not is_image(file))
        images, absent = list(filter(is_image, files)), list[str]()
        if is_list:
            self.lists.add(prefix + place.name)
            images, absent = _listed(place, images)
        texts = self._texts(folder, {'', *map(folder_of, images)})
        keys = {image: image_key(image) for image in [*images, *absent]}
        pairs = pair_keys(list(texts), list(dict.fromkeys(keys.values())))
        labels = {key: texts[text][1] for text, key in pairs.items()}
        frames = {image: (prefix + image, labels.get(keys[image], '')) for image in images}
        frames |= {image: ('', labels.get(keys[image], '')) for image in absent}
        for name, file in [] if is_list else (texts[key] for key in texts if key not in pairs):
            if Path(file).stem.lower() not in _SPLIT_KEYS and yolo_labels.is_label_text(head_of(self.root / file)):
                frames[name] = ('', file)
        return frames

    def _texts(self, folder: Path, subfolders: set[str]) -> dict[str, tuple[str, str]]:
        """The text files that mirror these folders of images. By key, each one's frame name and path."""
        texts = {}
        for subfolder in sorted(subfolders):
            labels = _labels_of(folder / subfolder)
            prefix, start = self._prefix(labels), f'{subfolder}/'.lstrip('/')
            for file in sorted(os.listdir(labels)) if labels.is_dir() else ():  # noqa: PTH208  (pathlib is slower)
                if file.lower().endswith('.txt') and not file.startswith('.'):
                    texts[image_key(start + file[:-4])] = f'{start}{file[:-4]}.jpg', prefix + file
                elif not is_image(file):
                    self.seen.add(prefix + file)
        return texts

    def _prefix(self, folder: Path) -> str:
        return f'{_relative(folder, self.root)}/'.removeprefix('./')


def _listed(path: Path, images: Sequence[str]) -> tuple[list[str], list[str]]:
    """The images that a list names, and its lines that name none."""
    lines = list(
        dict.fromkeys(line.strip().replace('\\', '/') for line in read_text(path).splitlines() if line.strip())
    )
    pairing = Pairing(lines, {})
    for method in (pairing.by_path, pairing.by_spelling):
        method(pairing.lost(), images)
    if lines and not pairing.found:
        raise UserError(f'{path} lists {len(lines)} images that are not under its folder, such as {lines[0]}.')
    return list(pairing.found.values()), [line.removeprefix('./') for line in pairing.lost()]
