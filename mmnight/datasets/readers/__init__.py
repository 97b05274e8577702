"""One reader per format, and the function that picks it."""

from collections import Counter
from pathlib import Path

from mmnight.datasets.files import is_image, walk
from mmnight.datasets.readers import bdd
from mmnight.datasets.readers.base import DataSet
from mmnight.datasets.records import Records
from mmnight.errors import UserError

IMAGE_FOLDER = 'images'


def open_dataset(path: str | Path, release: str | None = None) -> DataSet:
    """Recognise a data set as downloaded, one label file, or a folder of images (all training, no labels)."""
    path = Path(path).expanduser()
    if path.is_file():
        return bdd.open_file(path)
    if not path.is_dir():
        raise UserError(f'{path} does not exist.')
    files = list(walk(path))
    if dataset := bdd.open_folder(path, files, release):
        return dataset
    if images := [file for file in files if is_image(file)]:
        records = Records.unlabelled(images, [f'{path}/{file}' for file in images])
        return DataSet(IMAGE_FOLDER, {'train': lambda: records})
    kinds = Counter(Path(file).suffix or 'other' for file in files).most_common(5)
    found = ', '.join(f'{count} {kind}' for kind, count in kinds) or 'no'
    raise UserError(f'{path} holds neither BDD100K labels nor images. It has {found} files.')
