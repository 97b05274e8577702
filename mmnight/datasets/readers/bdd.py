"""BDD100K's folders, in any of the layouts in which it circulates."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mmnight.datasets.cache import cached
from mmnight.datasets.files import frame_key, is_image
from mmnight.datasets.readers import scalabel
from mmnight.datasets.readers.base import SPLITS, DataSet
from mmnight.datasets.records import Records
from mmnight.errors import UserError

FORMAT = 'bdd100k'

# The named splits, and the `timeofday` values that each holds.
TIMES_OF_DAY = {'day': ('daytime',), 'night': ('night',), 'night_dusk': ('night', 'dawn/dusk')}
# Work on day and night leaves out `train`, which has next to no boxes.
DAY_NIGHT_CLASSES = tuple(name for name in scalabel.CLASSES if name != 'train')

_LISTS = {
    '2018': re.compile(r'bdd100k_labels_images_(train|val)\.json'),
    'det_20': re.compile(r'det_(?:v2_)?(train|val)(?:_release)?\.json'),
}
_FRAME_FILE = re.compile(r'[0-9a-f]{8}-[0-9a-f]{8}\.json')
# Downloads for other tasks reuse frame names, under other splits.
_OTHER_TASKS = re.compile(r'(^|/)(10k|seg|track|(seg|box)_track_20|drivable(_maps)?|lane|(sem|ins|pan)_seg)/')
_SPLIT_FOLDER = re.compile(r'(?:.*/)?(train|val|test)/')


def open_folder(root: Path, files: Sequence[str], release: str | None = None) -> DataSet | None:
    """BDD100K, if its labels are among a folder's files. Of two releases, 2018 is read unless told otherwise."""
    files = [file for file in files if not _OTHER_TASKS.search(file.lower())]
    releases = _label_files(root, [file for file in files if file.lower().endswith('.json')])
    if not releases:
        return None
    release = str(release or min(releases))
    if release not in releases:
        raise UserError(f"{root} has no labels of release '{release}', only: {', '.join(releases)}.")

    images: dict[str | None, list[str]] = defaultdict(list)
    for file in filter(is_image, files):
        images[_split_of(file)].append(file)
    labels = releases[release]
    splits = {
        split: partial(_read, root, labels.get(split), release, images[split], images[None])
        for split in SPLITS
        if split in labels or images[split]
    }
    return DataSet(FORMAT, dict(splits))


def open_file(path: Path) -> DataSet:
    """One label file, with no images. It is the validation split unless its name or folder says otherwise."""
    listed = _as_list(path.name)
    release, split = listed or ('scalabel', _split_of(f'{path.parent.name}/') or 'val')
    return DataSet(FORMAT, {split: partial(_read, path.parent, [path], release, [], [])})


def _split_of(file: str) -> str | None:
    match = _SPLIT_FOLDER.match(file.lower())
    return match[1] if match else None


def _as_list(name: str) -> tuple[str, str] | None:
    """The release and split of a label list, from its file name."""
    for release, pattern in _LISTS.items():
        if match := pattern.fullmatch(name.lower()):
            return release, match[1]
    return None


def _label_files(root: Path, json_files: Sequence[str]) -> dict[str, dict[str, list[Path]]]:
    """The label files of each release and split. A 2018 list stands for the per-image files of its split."""
    releases: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    per_image: dict[str, list[Path]] = defaultdict(list)
    for file in json_files:
        name = file.rpartition('/')[2]
        if listed := _as_list(name):
            release, split = listed
            if split in releases[release]:
                raise UserError(
                    f'{root} holds two sets of {split} labels, {releases[release][split][0]} and '
                    f'{root / file}. Give the folder of one data set.'
                )
            releases[release][split] = [root / file]
        elif _FRAME_FILE.fullmatch(name.lower()) or ('100k/' in file.lower() and _split_of(file)):
            per_image[_split_of(file) or 'val'].append(root / file)
    for split, paths in per_image.items():
        releases['2018'].setdefault(split, paths)
    return releases


def _read(
    root: Path, labels: Sequence[Path] | None, release: str, images: Sequence[str], unsorted: Sequence[str]
) -> Records:
    """Join a split's labels to the images in its folder, or else to those that lie in no split's folder."""
    found = {frame_key(file): f'{root}/{file}' for file in reversed(images)}
    if labels is None:
        paths = sorted(found.values())
        return Records.unlabelled([path.rpartition('/')[2] for path in paths], paths)

    records = cached(labels, scalabel.parse)
    keys = [frame_key(name) for name in records.names.tolist()]
    problems = Counter(records.problems)
    problems['duplicate_image'] = len(images) - len(found)
    problems['image_without_record'] = len(found.keys() - keys)
    found = {frame_key(file): f'{root}/{file}' for file in reversed(unsorted)} | found
    paths_found = np.array([found.get(key, '') for key in keys], str)
    return replace(records, paths=paths_found, release=release, problems=dict(+problems))
