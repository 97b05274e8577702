"""COCO's JSON, as the data set itself and labelling tools lay it out."""

import codecs
import mmap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import Struct

from mmnight.datasets.builder import RecordsBuilder, require_truth, with_paths
from mmnight.datasets.cache import cached
from mmnight.datasets.files import is_image
from mmnight.datasets.names import ImageIndex, class_key
from mmnight.datasets.readers.base import SPLITS, DataSet, folder_of, head_of, read_json, split_of
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.limits import MOST_JSON_MB, require_within

FORMAT = 'coco'
_MOST_FILES_OPENED = 200  # a folder with more holds a file per image, which COCO never does


class Image(Struct, gc=False):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class Category(Struct, gc=False):
    id: int
    name: str


class _Annotation(Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: bool | float | None = None
    score: float | None = None


class _Document(Struct):
    images: list[Image]
    annotations: list[_Annotation]
    categories: list[Category]


def is_coco(path: Path) -> bool:
    """Whether a JSON file has COCO's keys, without parsing it."""
    if not head_of(path).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b'{'):
        return False
    require_within(path, MOST_JSON_MB)
    with path.open('rb') as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return all(content.find(key) >= 0 for key in (b'"file_name"', b'"annotations"', b'"categories"'))


def open_folder(root: Path, files: Sequence[str]) -> DataSet | None:
    """A file's split is named in its own name or its folder's. A single file with no such name is all training."""
    candidates = [file for file in files if file.lower().endswith('.json')]
    instances = [file for file in candidates if file.lower().rpartition('/')[2].startswith('instances_')]
    if not any(map(split_of, instances)):  # such as CVAT's instances_default.json
        instances += [file for file in candidates if split_of(file)][:_MOST_FILES_OPENED] if instances else []
    found = [file for file in instances or candidates[:_MOST_FILES_OPENED] if is_coco(root / file)]
    if not found:
        return None
    labels: dict[str, list[str]] = defaultdict(list)
    for file in found:
        if split := split_of(file) or (not any(map(split_of, found)) and 'train'):
            labels[split].append(file)
    for split, names in labels.items():
        if len(names) > 1:
            raise UserError(
                f'{root} holds {len(names)} COCO files for the {split} split: {", ".join(names[:4])}. '
                "Keep one for each split, with 'train' or 'val' in its name."
            )
    images = [file for file in files if is_image(file)]
    return DataSet(FORMAT, {s: partial(_read, root, labels[s][0], images) for s in SPLITS if s in labels})


def open_file(path: Path) -> DataSet:
    """One label file, with no images. It is the validation split unless its name says otherwise."""
    return DataSet(FORMAT, {split_of(path.name) or 'val': partial(_read, path.parent, path.name, [])})


def _read(root: Path, labels: str, images: Sequence[str]) -> Records:
    """An image is looked for in the folders of its split first, since names may repeat across splits."""
    records = cached(root, labels, [labels], lambda: _parse(root / labels))
    folders = {folder: split_of(folder) == split_of(labels) for folder in set(map(folder_of, images))}
    near = [file for file in images if folders[folder_of(file)]]
    far = [file for file in images if not folders[folder_of(file)]]
    searches = [(files, ImageIndex(files)) for files in (near, far)]
    found = [
        next((files[place] for files, index in searches if (place := index.find(name)) is not None), '')
        for name in records.names.tolist()
    ]
    without_record = len(set(near) - set(found))
    return with_paths(records, [file and f'{root}/{file}' for file in found], image_without_record=without_record)


def _parse(path: Path) -> Records:
    document = read_json(path, _Document, 'COCO labels')
    categories = {category.id: category.name for category in sorted(document.categories, key=lambda c: c.id)}
    builder = RecordsBuilder(FORMAT, categories.values())
    annotations = defaultdict(list)
    for annotation in document.annotations:
        require_truth(annotation.score, path)
        annotations[str(annotation.image_id)].append(annotation)
    for key in ('id', 'file_name'):
        if len({str(getattr(image, key)) for image in document.images}) < len(document.images):
            raise UserError(f'{path} gives two images the same {key}. Keep one record for each image.')

    # In order of id, in which pycocotools breaks ties between scores.
    for image in sorted(document.images, key=lambda image: (isinstance(image.id, str), image.id)):
        size = round(image.width or 0), round(image.height or 0)
        builder.add_image(image.file_name.replace('\\', '/'), size, coco_id=str(image.id))
        for annotation in annotations.pop(str(image.id), ()):
            if annotation.category_id not in categories:
                raise UserError(f'{path} has a box of category_id {annotation.category_id}, which it does not list.')
            if not annotation.bbox:
                builder.problems['label_without_box'] += 1
                continue
            if len(annotation.bbox) != 4:
                raise UserError(f'{path} has a bbox on {image.file_name} that is not x, y, width, height.')
            x, y, width, height = annotation.bbox
            corners = x, y, x + width, y + height
            builder.add_box(categories[annotation.category_id], corners, bool(annotation.iscrowd), annotation.area)
    builder.problems['box_without_image'] = sum(map(len, annotations.values()))
    records = builder.build()
    ids = {class_key(name): number for number, name in reversed(categories.items())}
    return replace(records, class_ids={name: ids[class_key(name)] for name in records.classes})
