"""One reader per format, and the function that picks it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from mmnight.datasets.files import walk
from mmnight.datasets.readers import bdd, coco, unlabelled, voc, yolo
from mmnight.datasets.readers.base import DataSet
from mmnight.datasets.readers.unlabelled import Sampling
from mmnight.errors import UserError

FORMATS = (bdd.FORMAT, voc.FORMAT, voc.IDD_FORMAT, coco.FORMAT, yolo.FORMAT, unlabelled.IMAGES, unlabelled.VIDEOS)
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
        data = _open(*key)
        opened[key] = replace(data, splits={split: cache(read) for split, read in data.splits.items()})
    return opened[key]


def _open(path: str | Path, release: str | None, sampling: Sampling) -> DataSet:
    wanted, path = split_format(path)
    if path.is_file():
        return unlabelled.open_folder(path.parent, [path.name], unlabelled.VIDEOS, sampling) or _open_file(path)
    if not path.is_dir():
        raise UserError(f'{path} does not exist.')
    files = list(walk(path))
    readers: dict[str, Callable[[Path, Sequence[str]], DataSet | None]] = {
        bdd.FORMAT: partial(bdd.open_folder, release=release),
        voc.IDD_FORMAT if wanted == voc.IDD_FORMAT else voc.FORMAT: voc.open_folder,
        coco.FORMAT: coco.open_folder,
        yolo.FORMAT: yolo.open_folder,
    }
    found = [data for name, reader in readers.items() if wanted in (None, name) and (data := reader(path, files))]
    if len(found) > 1:
        formats = ' and '.join(data.format for data in found)
        raise UserError(f'{path} holds labels in several formats: {formats}. Choose one, as {found[0].format}:{path}')
    if found:
        return found[0]
    if frames := unlabelled.open_folder(path, files, wanted, sampling):
        return frames
    kinds = Counter(Path(file).suffix or 'other' for file in files).most_common(5)
    listing = ', '.join(f'{count} {kind}' for kind, count in kinds) or 'no'
    lacking = (
        wanted
        if wanted in (unlabelled.IMAGES, unlabelled.VIDEOS)
        else f'{wanted or "images, no videos and no known"} labels'
    )
    raise UserError(f'{path} holds no {lacking}. It has {listing} files.')


def _open_file(path: Path) -> DataSet:
    if path.suffix.lower() in yolo.SUFFIXES:
        return yolo.open_file(path)
    if path.suffix.lower() != '.json':
        raise UserError(f"{path} is not a .json or .yaml label file. Give the data set's folder.")
    return coco.open_file(path) if coco.is_coco(path) else bdd.open_file(path)
