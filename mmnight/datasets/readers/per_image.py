"""What the formats with a label file for each image share: pairing the two, and finding their splits.

A label file's path says which image it labels. The name that is written inside it is often wrong.
"""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmnight.datasets.builder import RecordsBuilder, unlabelled, with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.names import image_key
from mmnight.datasets.readers.base import SPLITS, Listing, Split, folder_of, head_of, read_text, split_of
from mmnight.datasets.readers.pairing import pair_keys
from mmnight.datasets.records import Records
from mmnight.errors import UserError

# The folders that keep images and labels apart. Without them, an image and its labels have the same path.
_KIND_FOLDER = re.compile(r'(?:^|(?<=/))(?:jpegimages|images|annotations|labels)/', re.IGNORECASE)
_LIST = re.compile(r'(.*?)(?:(?<![^/])imagesets/main/)?(?<![^/])(train|trainval|val|valid|validation|test)\.txt')
_MOST_FILES_OPENED = 20  # in telling whether a folder's files are labels


class Frame(NamedTuple):
    """An image and its label file. Either may be missing, and is then empty."""

    name: str
    image: str
    label: str
    twins: Sequence[str] = ()  # other images that the label file's path fits as well


class Frames(NamedTuple):
    splits: Mapping[str, Sequence[Frame]]
    files: set[str]  # the splits' label files and lists
    problems: Mapping[str, Mapping[str, int]]  # of each split's list


def find_frames(
    listing: Listing,
    candidates: Sequence[str],
    is_labels: Callable[[bytes], object],
    image_named: Callable[[Path], str] | None = None,
    list_splits: Mapping[str, str] | None = None,
) -> Frames | None:
    """Splits come from `train.txt` and `val.txt`, or else from folders. With neither, all is training.

    Args:
        candidates: The files that have the format's suffix.
        is_labels: Tells one of the format's files by its head.
        image_named: The image's path in a label file, for one whose own path fits no image.
        list_splits: The splits of lists that are not what their names say, by those names.
    """
    root = listing.root

    def has_labels(file: str) -> object:
        return is_labels(head_of(f'{root}/{file}'))

    if not any(map(has_labels, _spread(candidates))):
        return None
    images = defaultdict(list)
    for file in listing.images:
        images[_key(file)].append(file)
    # Reversed, so that a file under Annotations/ wins over a stray one beside its image.
    labels = {_key(file.rpartition('.')[0]): file for file in reversed(candidates)}
    for key in [key for key in labels if key not in images and not has_labels(labels[key])]:
        del labels[key]
    labels = _under_images_keys(labels, images)
    if image_named:
        _follow_written_names(labels, images, lambda file: image_named(root / file))
    likely = [file for key, file in labels.items() if key in images or _KIND_FOLDER.search(file) or listing.is_file]
    if not any(map(has_labels, _spread(likely))):
        return None

    base, lists = _lists(listing, labels, images)
    listed = _listed(root, base, lists, [*labels.keys() | images.keys()], list_splits or {})
    splits, problems = {}, {}
    for split, keys in (listed or _by_folder(labels, images, listing.default_split)).items():
        known = sorted({key for key in keys if key in labels or key in images})
        start = len(base if listed else f'{posixpath.commonpath(set(map(folder_of, known)))}/'.lstrip('/'))
        splits[split] = [_frame(labels.get(key, ''), images.get(key, ()), start) for key in known]
        distinct = len(set(keys))
        problems[split] = dict(duplicate_record=len(keys) - distinct, listed_without_files=distinct - len(known))
    files = {frame.label for frames in splits.values() for frame in frames if frame.label} | set(lists.values())
    return Frames({split: splits[split] for split in SPLITS if split in splits}, files, problems)


def splits_of(
    kind: str, root: Path, frames: Frames, add: Callable[[RecordsBuilder, str], None], classes: Sequence[str] = ()
) -> dict[str, Split]:
    """`add(builder, path)` adds one file's image, under the name written in it, and then its boxes."""

    def parse(files: Sequence[str]) -> Records:
        builder = RecordsBuilder(kind, classes)
        for file in files:
            add(builder, f'{root}/{file}')
        return builder.build()

    def split(name: str, members: Sequence[Frame]) -> Split:
        def read() -> Records:
            if not (labelled := [frame for frame in members if frame.label]):
                return unlabelled(root, [frame.image for frame in members])
            files = [frame.label for frame in labelled]
            records = cached(root, f'{kind} {name}', files, lambda: parse(files))
            labelled = list(map(_with_named_twin, labelled, records.names.tolist()))
            return with_paths(
                replace(records, names=np.array([frame.name for frame in labelled], str)),
                [frame.image and f'{root}/{frame.image}' for frame in labelled],
                duplicate_image=sum(len(frame.twins) for frame in labelled),
                **frames.problems[name],
            )

        return Split(read, [file for frame in members for file in (frame.image, *frame.twins) if file])

    return {name: split(name, members) for name, members in frames.splits.items()}


def _spread(files: Sequence[str]) -> Sequence[str]:
    """A few from each end and from all between."""
    return [*files[:_MOST_FILES_OPENED], *files[:: -max(1, len(files) // _MOST_FILES_OPENED)]]


def _without_kind(file: str) -> str:
    folder, slash, name = file.rpartition('/')
    return _folder_without_kind(folder + slash) + name


@lru_cache(maxsize=4096)
def _folder_without_kind(folder: str) -> str:
    return _KIND_FOLDER.sub('', folder)


def _key(file: str) -> str:
    return _without_kind(image_key(file))


def _under_images_keys(labels: Mapping[str, str], images: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The label files, each under the key of its image if it has one. None takes an image from another split."""
    labels = dict(labels)
    if labels.keys() <= images.keys():
        return labels
    keys_of = defaultdict(list)
    for key in labels:
        keys_of[split_of(folder_of(key))].append(key)
    for split, keys in keys_of.items():
        own = set(keys)
        free = [
            key
            for key in images
            if (key in own or key not in labels) and (split is None or split_of(folder_of(key)) in (split, None))
        ]
        for key, image in pair_keys(keys, free).items():
            labels[image] = labels.pop(key)
    return labels


def _follow_written_names(labels: dict[str, str], images: Collection[str], image_named: Callable[[str], str]) -> None:
    """Move each label file that has no image to the one that it names, if that has no labels."""
    for key in sorted(labels.keys() - images):
        written = image_named(labels[key]).replace('\\', '/')
        image = _key(posixpath.normpath(posixpath.join(folder_of(labels[key]), written)))
        if image in images and image not in labels:
            labels[image] = labels.pop(key)


def _lists(listing: Listing, labels: Mapping[str, str], images: Mapping[str, object]) -> tuple[str, dict[str, str]]:
    """The folder that listed frames' names start from, and the lists by their names."""
    lists: dict[str, dict[str, str]] = defaultdict(dict)
    for file in listing.ending_in(*(f'{name}.txt' for name in (*SPLITS, 'valid', 'validation'))):
        if (match := _LIST.fullmatch(file.lower())) and not (
            labels.get(key := _key(file[:-4])) == file and key in images
        ):
            lists[match[1]][match[2]] = file
    bases = [base for base in lists if any(key.startswith(base) for key in labels)]
    if len(bases) > 1:
        where = ' and '.join(bases[:3])
        raise UserError(f'{listing.root} holds several data sets, under {where}. Give the folder of one.')
    return (bases[0], lists[bases[0]]) if bases else ('', {})


def _listed(
    root: Path, base: str, lists: Mapping[str, str], keys: Sequence[str], list_splits: Mapping[str, str]
) -> dict[str, list[str]]:
    """The keys in each split's list. `trainval` stands in for a missing `train`."""
    lines = {
        list_splits.get(name) or split_of(name) or name: [
            _key(line) for line in read_text(root / file).splitlines() if line.strip()
        ]
        for name, file in lists.items()
    }
    if lists and not any(lines.values()):
        raise UserError(f'{root / min(lists.values())} lists no images.')
    held_out = set(lines.get('val', ()))
    lines.setdefault('train', [line for line in lines.pop('trainval', ()) if line not in held_out])
    names = list(dict.fromkeys(itertools.chain(*lines.values())))
    found = pair_keys(names, [key[len(base) :] for key in keys if key.startswith(base)]) if names else {}
    return {split: [base + found.get(line, line) for line in listed] for split, listed in lines.items() if listed}


def _by_folder(labels: Mapping[str, str], images: Mapping[str, Sequence[str]], default: str) -> dict[str, list[str]]:
    splits = defaultdict(list)
    for key in labels.keys() | images.keys():
        splits[split_of(folder_of(key)) or split_of(folder_of(labels.get(key, ''))) or default].append(key)
    return splits


def _frame(label: str, images: Sequence[str], start: int) -> Frame:
    if len(images) > 1:  # the last, unless only another has the label file's letter case
        images = sorted(images, key=lambda image: Path(image).stem == Path(label).stem)
    image = images[-1] if images else ''
    return Frame(_without_kind(image or f'{label.rpartition(".")[0]}.jpg')[start:], image, label, images[:-1])


def _with_named_twin(frame: Frame, written: str) -> Frame:
    """Of `a.jpg` and `a.png`, the one that the label file names."""
    for twin in frame.twins:
        if (name := posixpath.basename(twin)) == posixpath.basename(written.replace('\\', '/')):
            return frame._replace(name=posixpath.join(folder_of(frame.name), name), image=twin)
    return frame
