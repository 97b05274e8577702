"""BDD100K's folders, in any of the layouts in which it circulates."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from mmnight.datasets.builder import unlabelled, with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.names import frame_key
from mmnight.datasets.readers import scalabel
from mmnight.datasets.readers.base import SPLITS, Layout, Listing, Split, folder_of, head_of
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
_MOST_FILES_OPENED = 20
_SPLIT_FOLDER = re.compile(r'(?:.*/)?(train|val|test)/')


def recognise(listing: Listing) -> Layout | None:
    """BDD100K, if its labels are among a folder's files. Of two releases, 2018 is read unless told otherwise."""
    root, json_files = listing.root, listing.ending_in('.json')
    releases = _label_files(root, [file for file in json_files if not _of_other_task(file)])
    if listing.is_file or not releases:
        return None
    release = listing.release or min(releases)
    if release not in releases:
        raise UserError(f"{root} has no labels of release '{release}', only: {', '.join(releases)}.")

    images: dict[str | None, list[str]] = defaultdict(list)
    for file in itertools.filterfalse(_of_other_task, listing.images):
        images[_split_of(file)].append(file)
    labels = releases[release]
    splits = {
        split: Split(partial(_read, root, labels.get(split), release, images[split], images[None]), images[split])
        for split in SPLITS
        if split in labels or images[split]
    }
    used = {file for files in labels.values() for file in files}
    spare = (file for file in json_files if file not in used and not _of_other_task(file))
    unused = dict(
        other_task=list(filter(_of_other_task, listing.files)),
        other_labels=[file for file in spare if _as_list(file) or _PER_IMAGE.search(file.lower())],
    )
    return Layout(FORMAT, splits, used, unused)


def recognise_file(listing: Listing) -> Layout | None:
    """One label file, with no images. It is the validation split unless its name or folder says otherwise."""
    if not listing.ending_in('.json'):
        return None
    release, split = _as_list(listing.files[0]) or ('scalabel', _split_of(f'{listing.root.name}/') or 'val')
    return Layout(FORMAT, {split: Split(partial(_read, listing.root, listing.files, release, [], []))}, listing.files)


def _of_other_task(file: str) -> bool:
    return _is_other_tasks_folder(folder_of(file))


@lru_cache(maxsize=4096)
def _is_other_tasks_folder(folder: str) -> bool:
    return bool(_OTHER_TASKS.search(f'{folder.lower()}/'))


def _split_of(file: str) -> str | None:
    match = _SPLIT_FOLDER.match(file.lower())
    return match[1] if match else None


def _as_list(file: str) -> tuple[str, str] | None:
    """The release and split of a label list, from its file name."""
    for release, pattern in _LISTS.items():
        if match := pattern.fullmatch(file.rpartition('/')[2].lower()):
            return release, match[1]
    return None


def _label_files(root: Path, json_files: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """The label files of each release and split. A 2018 list stands for the per-image files of its split."""
    releases: dict[str, dict[str, list[str]]] = defaultdict(dict)
    per_image: dict[str, list[str]] = defaultdict(list)
    for file in json_files:
        if listed := _as_list(file):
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
        # Other tools name their files after BDD100K's frames too.
        if any(b'"frames"' in head_of(root / file) for file in files[:_MOST_FILES_OPENED]):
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
    # Where a split has a folder, an image that it lacks is missing, whatever lies elsewhere under its name.
    found = own if own.keys() & keys else others
    return with_paths(records, [found.get(key, '') for key in keys], duplicate_image=len(images) - len(own))
