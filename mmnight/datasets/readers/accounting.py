"""Every file under a data set's folder is used, or is counted under a reason. This holds beneath all the readers."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from mmnight.datasets.files import UNREADABLE_FOLDER, is_image
from mmnight.datasets.names import frame_key
from mmnight.datasets.readers import strays
from mmnight.datasets.readers.base import DataSet, FilesByReason, Layout, Listing, split_of
from mmnight.datasets.readers.unlabelled import IMAGES, VIDEOS
from mmnight.datasets.records import Records
from mmnight.errors import UserError

WITHOUT_RECORD = 'image_without_record'
# The files that count against a split, and what to do about them.
_ADVICE = {
    strays.LABELS: 'They look like labels. If they should be read, choose their format with a prefix such as coco:',
    strays.VIDEO: 'The folder is read for its labels. To train on its videos, give it as videos:PATH',
    strays.UNSUPPORTED_IMAGE: 'Convert them to JPEG or PNG',
    strays.UNSUPPORTED_VIDEO: 'Convert them to MP4',
    UNREADABLE_FOLDER: 'Check their permissions',
}
# What a user who chose a format with a prefix has left out on purpose.
_DECLINED = {strays.LABELS: 'other_labels', strays.VIDEO: 'other_video'}
_MOST_FILES_CHECKED = 50  # for damage, which takes parsing them
log = logging.getLogger(__name__)


def account(listing: Listing, layout: Layout, wanted: str | None) -> DataSet:
    """The data set, with the files that its reader left over counted as problems or as unused."""
    root = listing.root
    taken = {*layout.labels, *layout.unlabelled}.union(*layout.unused.values())
    taken.update(*(split.images for split in layout.splits.values()))
    left = [file for file in listing.files if file not in taken]
    reasons = _reasons(listing, layout, [file for file in left if not is_image(file)], wanted)
    problems = {reason: files for reason, files in reasons.items() if reason in _ADVICE}
    parsed = {name: cache(partial(_parse, split.read)) for name, split in layout.splits.items()}

    def unrecorded(images: Collection[str], first: str | None = None) -> list[str]:
        """Those that no split uses. Splits are parsed only while some image is in doubt."""
        paths = {f'{root}/{file}' for file in images}
        for name in sorted(parsed, key=lambda name: name != first):
            with suppress(UserError):  # it is reported when that split is asked for
                paths.difference_update(parsed[name]().paths.tolist() if paths else ())
        return sorted(path.removeprefix(f'{root}/') for path in paths)

    def read(name: str) -> Records:
        records = parsed[name]()
        counts = Counter({kind: len(_of_split(files, name, list(parsed))) for kind, files in problems.items()})
        counts[WITHOUT_RECORD] = len(unrecorded(layout.splits[name].images, name))
        counts[WITHOUT_RECORD] -= records.problems.get('duplicate_image', 0)
        return replace(records, problems=dict(Counter(records.problems) + +counts))

    def unused() -> FilesByReason:
        found = {reason: files for reason, files in reasons.items() if reason not in problems}
        found['other_image' if layout.unlabelled else WITHOUT_RECORD] = unrecorded(list(filter(is_image, left)))
        return {reason: files for reason, files in found.items() if files}

    splits = {name: cache(partial(read, name)) for name in parsed}
    return DataSet(layout.format, splits, layout.footage, len(layout.labels), problems, cache(unused))


def require_labels_read(dataset: DataSet, path: Path) -> DataSet:
    """Warn of the files that count as problems, and refuse images that would pass as unlabelled beside labels."""
    unread = dataset.problems.get(strays.LABELS, ())

    def refusal(files: Sequence[str]) -> UserError:
        return UserError(
            f'{path} has labels in a form that is not read: {examples(files)}. Export them as COCO, VOC or YOLO; YOLO '
            f'needs a classes.txt or a data.yaml. To use the images without labels, give images:{path}'
        )

    def read(name: str) -> Records:
        records = dataset.splits[name]()
        if records.release is None and (files := _of_split(unread, name, list(dataset.splits))):
            raise refusal(files)
        return records

    if unread and dataset.format == IMAGES:
        raise refusal(unread)
    for kind, files in dataset.problems.items():
        log.warning('%s: left out as %s: %s. %s.', path, kind.replace('_', ' '), examples(files), _ADVICE[kind])
    if dataset.format == VIDEOS:
        return dataset
    return replace(dataset, splits={name: partial(read, name) for name in dataset.splits})


def examples(files: Sequence[str]) -> str:
    return ', '.join(files[:3]) + (f' and {len(files) - 3:,} more' if len(files) > 3 else '')


def _parse(read: Callable[[], Records]) -> Records:
    try:
        return read()
    except OSError as error:
        raise UserError(f'{error.filename} cannot be read: {error.strerror}.') from None


def _of_split(files: Sequence[str], split: str, splits: Sequence[str]) -> list[str]:
    """A file counts against the split that its path names, or else against the first."""
    return [file for file in files if (named if (named := split_of(file)) in splits else splits[0]) == split]


def _reasons(listing: Listing, layout: Layout, files: Sequence[str], wanted: str | None) -> dict[str, list[str]]:
    """Why each file is left out. A damaged label file is an error if its split has no other labels."""
    reasons = defaultdict(list, {reason: list(found) for reason, found in listing.skipped.items()})
    for reason, found in layout.unused.items():
        reasons[reason] += found
    image_keys = cache(lambda: set(map(frame_key, listing.images)))
    labelled, checked = () if layout.unlabelled else layout.splits, 0
    for file in files:
        kind = strays.kind_of(listing.root, file, frame_key(file.rpartition('.')[0]) in image_keys())
        if wanted not in (IMAGES, VIDEOS) and strays.may_be_damaged_labels(file, kind):
            needed = (split_of(file) or next(iter(labelled), None)) not in labelled
            if (needed or kind != strays.LABELS) and (checked := checked + 1) <= _MOST_FILES_CHECKED:
                try:
                    strays.require_whole(listing.root / file)
                except UserError:
                    if needed:
                        raise
                    kind = strays.LABELS
        reasons[_DECLINED.get(kind, kind) if wanted else kind].append(file)
    return {reason: found for reason, found in reasons.items() if found}
