"""What the formats with one label file for a whole split share: finding those files, and the images that they name."""

import itertools
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from mmnight.datasets.builder import with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.names import frame_key
from mmnight.datasets.readers.base import SPLITS, Layout, Listing, Split, folder_of, split_of
from mmnight.datasets.readers.pairing import Pairing
from mmnight.datasets.records import Records
from mmnight.errors import UserError

_MOST_FILES_OPENED = 200  # a folder with more holds a file per image


def label_files(listing: Listing, candidates: Sequence[str], is_labels: Callable[[Path], bool]) -> list[str]:
    """The candidates that pass the test. Of very many, those in the least crowded folders are tried."""
    if len(candidates) > _MOST_FILES_OPENED:
        crowds = Counter(map(folder_of, candidates))
        candidates = sorted(candidates, key=lambda file: crowds[folder_of(file)])[:_MOST_FILES_OPENED]
    return [file for file in candidates if is_labels(listing.root / file)]


def by_split(listing: Listing, files: Sequence[str], what: str) -> dict[str, str]:
    """A file's split is named in its own name or its folder's. One that names none counts only if it is alone."""
    labels: dict[str, list[str]] = defaultdict(list)
    for file in list(filter(split_of, files)) or files:
        labels[split_of(file) or listing.default_split].append(file)
    for split, names in labels.items():
        if len(names) > 1:
            raise UserError(
                f'{listing.root} holds {len(names)} {what} files for the {split} split: {", ".join(names[:4])}. '
                "Keep one for each split, with 'train' or 'val' in its name."
            )
    return {split: names[0] for split, names in labels.items()}


def layout(
    kind: str, listing: Listing, labels: Mapping[str, str], parse: Callable[[Path, str], Records]
) -> Layout | None:
    """`labels` has each split's file, and `parse(path, split)` gives records under the names in that file."""
    if not labels:
        return None
    root, images = listing.root, defaultdict[str | None, list[str]](list)
    for folder, files in itertools.groupby(listing.images, folder_of):
        images[split_of(folder)] += files

    @cache
    def records_of(split: str) -> Records:
        file = labels[split]
        records = cached(root, f'{kind} {split} {file}', [file], lambda: parse(root / file, split))
        if len(set(records.names.tolist())) < len(records):
            raise UserError(f'{root / file} gives two images the same file_name. Keep one record for each image.')
        return records

    def read(split: str) -> Records:
        def labelled_elsewhere() -> set[str]:
            return {frame_key(name) for other in labels if other != split for name in records_of(other).names.tolist()}

        names = records_of(split).names.tolist()
        named = split if len(labels) > 1 or split_of(labels[split]) else None
        found = _find_images(names, named, folder_of(labels[split]), images, cache(labelled_elsewhere))
        return with_paths(records_of(split), [f'{root}/{found[name]}' if name in found else '' for name in names])

    unsorted = images[None] if len(labels) == 1 else []
    splits = {split: Split(partial(read, split), images[split] + unsorted) for split in SPLITS if split in labels}
    return Layout(kind, splits, set(labels.values()))


def _find_images(
    names: Sequence[str],
    split: str | None,
    home: str,
    images: Mapping[str | None, Sequence[str]],
    labelled_elsewhere: Callable[[], set[str]],
) -> dict[str, str]:
    """The file of each name that has one. `home` is the label file's folder, and `images` go by their folders' splits.

    Names repeat across splits. So a split's images are in its own folders; or, if none is, in folders of no split;
    or else in another split's, unless that split's labels have the name too. A name that says where it is, is there.
    """
    own, unsorted = images.get(split, []) if split else [], images.get(None, [])
    foreign = [file for other, files in images.items() if other not in (split, None) for file in files]
    pairing = Pairing(names, _as_written(names, home, {*own, *unsorted, *foreign}))

    def may_be_in(pool: Sequence[str], any_folder: bool = False) -> list[str]:
        """The lost names that may be looked for in a pool."""
        if not pool or not (lost := pairing.lost()):
            return []
        if pool is own or split is None:
            return lost
        pointing = {name for name in lost if pool is foreign and split_of(name) not in (split, None)}
        if pairing.found and set(pool).isdisjoint(pairing.found.values()):
            return [name for name in lost if name in pointing]
        taken = labelled_elsewhere() if pool is foreign or any_folder else set()
        return [name for name in lost if name in pointing or frame_key(name) not in taken]

    for method in (pairing.by_path, pairing.by_spelling):
        for pool in (own, unsorted, foreign):
            method(may_be_in(pool), pool)
    for pool in (own, unsorted):
        pairing.by_base_name(may_be_in(pool, any_folder=True), pool)
    return pairing.found


def _as_written(names: Sequence[str], home: str, images: set[str]) -> dict[str, str]:
    """The names that are paths from the label file's folder, or from the data set's."""
    found = {name: name for name in names if '/' in name and name in images}
    if home:
        beside = ((name, posixpath.normpath(f'{home}/{name}') if './' in name else f'{home}/{name}') for name in names)
        found |= {name: path for name, path in beside if path in images}
    return found
