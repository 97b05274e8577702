"""BDD100K's folders, in any of the layouts in which it circulates."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mmnight.datasets.builder import unlabelled, with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.files import is_image
from mmnight.datasets.names import frame_key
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
_PER_IMAGE = re.compile(r'(^|/)([0-9a-f]{8}-[0-9a-f]{8}|100k/(train|val|test)/[^_].*)\.json$')
# Downloads for other tasks reuse frame names, under other splits.
_OTHER_TASKS = re.compile(r'(^|/)(10k|seg|track|(seg|box)_track_20|drivable(_maps)?|lane|(sem|ins|pan)_seg)/')
_SPLIT_FOLDER = re.compile(r'(?:.*/)?(train|val|test)/')


def open_folder(root: Path, files: Sequence[str], release: str | None = None) -> DataSet | None:
    """BDD100K, if its labels are among a folder's files. Of two releases, 2018 is read unless told otherwise."""
    files = [file for file in files if not _OTHER_TASKS.search(file.lower())]
    releases = _label_files(root, [file for file in files if file.lower().endswith('.json')])
    if not releases:
        return None
    release = release or min(releases)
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
    return DataSet(FORMAT, splits)


def open_file(path: Path) -> DataSet:
    """One label file, with no images. It is the validation split unless its name or folder says otherwise."""
    release, split = _as_list(path.name) or ('scalabel', _split_of(f'{path.parent.name}/') or 'val')
    return DataSet(FORMAT, {split: partial(_read, path.parent, [path.name], release, [], [])})


def _split_of(file: str) -> str | None:
    match = _SPLIT_FOLDER.match(file.lower())
    return match[1] if match else None


def _as_list(name: str) -> tuple[str, str] | None:
    """The release and split of a label list, from its file name."""
    for release, pattern in _LISTS.items():
        if match := pattern.fullmatch(name.lower()):
            return release, match[1]
    return None


def _label_files(root: Path, json_files: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """The label files of each release and split. A 2018 list stands for the per-image files of its split."""
    releases: dict[str, dict[str, list[str]]] = defaultdict(dict)
    per_image: dict[str, list[str]] = defaultdict(list)
    for file in json_files:
        if listed := _as_list(file.rpartition('/')[2]):
            release, split = listed
            if split in releases[release]:
                raise UserError(
                    f'{root} holds two sets of {split} labels, {releases[release][split][0]} and {file}. '
                    'Give the folder of one data set.'
                )
            releases[release][split] = [file]
        elif _PER_IMAGE.search(file.lower()):
            per_image[_split_of(file) or 'val'].append(file)
    for split, files in per_image.items():
        releases['2018'].setdefault(split, files)
    return releases


def _read(
    root: Path, labels: Sequence[str] | None, release: str, images: Sequence[str], unsorted: Sequence[str]
) -> Records:
    """Join a split's labels to the images in its folder, or else to those that lie in no split's folder."""
    if labels is None:
        return unlabelled(root, images)
    records = cached(root, labels[0], labels, lambda: scalabel.parse([root / file for file in labels], release))
    keys = [frame_key(name) for name in records.names.tolist()]
    own, others = ({frame_key(file): f'{root}/{file}' for file in reversed(files)} for files in (images, unsorted))
    return with_paths(
        records,
        [own.get(key) or others.get(key, '') for key in keys],
        duplicate_image=len(images) - len(own),
        image_without_record=len(own.keys() - keys),
    )
