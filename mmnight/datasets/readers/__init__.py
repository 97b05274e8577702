"""One reader per format, and the function that picks it.

A reader is a function from a `Listing` to a `Layout`, or to None if the files are not of its format. `per_split` and
`per_image` find the images and splits for the two families of formats, and `accounting` counts what is left over.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmnight.datasets.files import is_image
from mmnight.datasets.readers import bdd, coco, cvat, darknet, label_studio, labelme, unlabelled, voc, yolo
from mmnight.datasets.readers.accounting import account, require_labels_read
from mmnight.datasets.readers.base import DataSet, Layout, Listing, Split
from mmnight.datasets.readers.unlabelled import IMAGES, VIDEOS, Sampling
from mmnight.datasets.video import is_video
from mmnight.errors import UserError


class Reader(NamedTuple):
    formats: tuple[str, ...]  # the prefixes that choose it
    recognise: Callable[[Listing], Layout | None]
    gives_way: bool = False  # a tool's own files, which often lie beside the data set that was converted from them


READERS = (
    Reader((bdd.FORMAT,), bdd.recognise),
    Reader((voc.FORMAT, voc.IDD_FORMAT), voc.recognise),
    Reader((coco.FORMAT,), coco.recognise),
    Reader((yolo.FORMAT,), yolo.recognise),
    Reader((darknet.FORMAT,), darknet.recognise, gives_way=True),
    Reader((labelme.FORMAT,), labelme.recognise, gives_way=True),
    Reader((cvat.FORMAT,), cvat.recognise, gives_way=True),
    Reader((label_studio.FORMAT,), label_studio.recognise, gives_way=True),
)
FORMATS = (*dict.fromkeys(name for reader in READERS for name in reader.formats), IMAGES, VIDEOS)
_OPENED: ContextVar[dict[tuple[str, str | None, Sampling], DataSet]] = ContextVar('opened')


def split_format(path: str | Path) -> tuple[str | None, Path]:
    """'coco:data/mine' names a format as well as a path."""
    prefix, colon, rest = str(path).partition(':')
    return (prefix, Path(rest).expanduser()) if colon and prefix in FORMATS else (None, Path(path).expanduser())


@contextmanager
def reading_once() -> Iterator[None]:
    """Within this, each data set is listed and read once, however many checks, runs and hooks ask for it."""
    token = _OPENED.set({})
    try:
        yield
    finally:
        _OPENED.reset(token)


def open_dataset(path: str | Path, release: str | None = None, sampling: Sampling | None = None) -> DataSet:
    """Recognise a data set as downloaded, one label file, a video, or a folder of images and videos."""
    opened, key = _OPENED.get({}), (str(path), release, sampling or Sampling())
    if key not in opened:
        opened[key] = require_labels_read(survey(*key), split_format(path)[1])
    return opened[key]


def survey(path: str | Path, release: str | None = None, sampling: Sampling | None = None) -> DataSet:
    """The same for looking at: labels that no reader takes are counted, where `open_dataset` may refuse them."""
    wanted, path = split_format(path)
    if not path.exists():
        raise UserError(f'{path} does not exist.')
    listing = replace(Listing.of(path), release=release)
    if listing.is_file:
        layout = _unlabelled(listing, VIDEOS, sampling) or _labelled(listing, None) or bdd.recognise_file(listing)
    elif not (wanted or listing.images) and any(map(is_video, listing.files)):  # no labels here have their images
        layout = _unlabelled(listing, wanted, sampling)
    else:
        layout = _labelled(listing, wanted) or _unlabelled(listing, wanted, sampling)
    dataset = account(listing, layout or Layout('', {}), wanted)
    if layout is None:
        raise UserError(_why_nothing(path, listing, wanted, dataset))
    return dataset


def _labelled(listing: Listing, wanted: str | None) -> Layout | None:
    for gives_way in (False, True):
        readers = (r for r in READERS if r.gives_way == gives_way and (wanted is None or wanted in r.formats))
        found = [layout for reader in readers if (layout := reader.recognise(listing))]
        if len(found) > 1:
            root, formats = listing.root, ' and '.join(layout.format for layout in found)
            raise UserError(
                f'{root} holds labels in several formats: {formats}. Choose one, as {found[0].format}:{root}'
            )
        if found:
            return found[0]
    return None


def _unlabelled(listing: Listing, wanted: str | None, sampling: Sampling | None) -> Layout | None:
    kinds = [is_kind for kind, is_kind in ((IMAGES, is_image), (VIDEOS, is_video)) if wanted in (None, kind)]
    files = [file for file in listing.files if any(is_kind(file) for is_kind in kinds)]
    if frames := unlabelled.open_folder(listing.root, listing.files, wanted, sampling or Sampling()):
        splits = {name: Split(read) for name, read in frames.splits.items()}
        return Layout(frames.format, splits, unlabelled=files, footage=frames.footage)
    return None


def _why_nothing(path: Path, listing: Listing, wanted: str | None, dataset: DataSet) -> str:
    if listing.is_file:
        return f"{path} is not a .json, .xml or .yaml label file of a known format. Give the data set's folder."
    kinds = Counter(Path(file).suffix or 'other' for file in listing.files).most_common(5)
    found = ', '.join(f'{count} {kind}' for kind, count in kinds) or 'no'
    lacking = wanted if wanted in (IMAGES, VIDEOS) else f'{wanted or "images, no videos and no known"} labels'
    notes = ''.join(f' {kind.replace("_", " ").capitalize()}: {files[0]}.' for kind, files in dataset.problems.items())
    return f'{path} holds no {lacking}. It has {found} files.{notes}'
