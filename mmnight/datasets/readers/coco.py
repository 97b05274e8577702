"""COCO's JSON, as the data set itself and labelling tools lay it out."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from mmnight.datasets.builder import RecordsBuilder, require_truth
from mmnight.datasets.names import class_key
from mmnight.datasets.readers import per_split, shapes
from mmnight.datasets.readers.base import Layout, Listing, head_of, mapped, read_json, split_of
from mmnight.datasets.readers.strays import SCORE
from mmnight.datasets.records import Records
from mmnight.errors import UserError

FORMAT = 'coco'


class Image(Struct, gc=False):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None


class Category(Struct, gc=False):
    id: int
    name: str
    supercategory: Any = None


class _Attributes(Struct, gc=False):
    """As CVAT writes them. Other tools put anything under these names."""

    occluded: Any = None
    rotation: Any = None  # degrees, about the box's centre
    score: Any = None


class _Annotation(Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: bool | float | None = None
    score: float | None = None
    confidence: float | str | None = None
    rotation: float | str | None = None
    attributes: _Attributes | list[Any] | str | None = None
    segmentation: Raw = Raw()


class _Document(Struct):
    images: list[Image]
    annotations: list[_Annotation]
    categories: list[Category]


def recognise(listing: Listing) -> Layout | None:
    """Where `instances_*.json` files name the splits, other JSON files are not looked at."""
    candidates = listing.ending_in('.json')
    instances = [file for file in candidates if file.lower().rpartition('/')[2].startswith('instances_')]
    if instances and not any(map(split_of, instances)):  # such as CVAT's instances_default.json
        instances += filter(split_of, candidates)
    found = per_split.label_files(listing, instances or candidates, _is_coco)
    if len(set(map(split_of, found))) < len(found):  # predictions may lie beside their labels
        found = [file for file in found if not SCORE.search(mapped(listing.root / file))] or found
    return per_split.layout(FORMAT, listing, per_split.by_split(listing, found, 'COCO'), _parse)


def _is_coco(path: Path) -> bool:
    """Whether a JSON file has COCO's keys, without parsing it."""
    if not head_of(path, 4096).startswith(b'{'):
        return False
    with mapped(path) as content:
        return all(content.find(key) >= 0 for key in (b'"file_name"', b'"annotations"', b'"categories"'))


def _parse(path: Path, split: str) -> Records:
    document = read_json(path, _Document, 'COCO labels')
    categories = _real_categories(document)
    builder = RecordsBuilder(FORMAT, categories.values())
    by_id: dict[str, list[_Annotation]] = defaultdict(list)
    for image_id, run in itertools.groupby(document.annotations, attrgetter('image_id')):
        by_id[str(image_id)] += run
    if len({str(image.id) for image in document.images}) < len(document.images):
        raise UserError(f'{path} gives two images the same id. Keep one record for each image.')
    all_crowds = all(annotation.iscrowd for annotation in document.annotations)

    # In order of id, in which pycocotools breaks ties between scores.
    for image in sorted(document.images, key=lambda image: (isinstance(image.id, str), image.id)):
        size = round(image.width or 0), round(image.height or 0)
        builder.add_image(image.file_name.replace('\\', '/'), size, coco_id=str(image.id))
        for annotation in by_id.pop(str(image.id), ()):
            if (name := categories.get(annotation.category_id)) is None:
                raise UserError(f'{path} has a box of category_id {annotation.category_id}, which it does not list.')
            if not annotation.bbox:
                builder.problems['label_without_box'] += 1
            elif len(annotation.bbox) != 4:
                raise UserError(f'{path} has a bbox on {image.file_name} that is not x, y, width, height.')
            else:
                _add_box(builder, name, annotation.bbox, annotation, all_crowds, path)
    builder.problems['box_without_image'] = sum(map(len, by_id.values()))
    records = builder.build()
    ids = {class_key(name): number for number, name in reversed(categories.items())}
    return replace(records, class_ids={name: ids[class_key(name)] for name in records.classes})


def _real_categories(document: _Document) -> dict[int, str]:
    """In order of id, without a parent of other categories that has no boxes, such as Roboflow lists first."""
    parents = {c.supercategory for c in document.categories if isinstance(c.supercategory, str)}
    spare = {c.id for c in document.categories if c.name in parents and c.supercategory != c.name}
    if spare:
        spare -= {annotation.category_id for annotation in document.annotations}
    return {c.id: c.name for c in sorted(document.categories, key=lambda c: c.id) if c.id not in spare}


def _add_box(
    builder: RecordsBuilder, name: str, bbox: Sequence[float], annotation: _Annotation, all_crowds: bool, path: Path
) -> None:
    x, y, width, height = bbox
    corners, area, crowd = (x, y, x + width, y + height), annotation.area, bool(annotation.iscrowd)
    score, rotation, from_cvat = annotation.score or annotation.confidence, annotation.rotation, False
    if isinstance(attributes := annotation.attributes, _Attributes):
        score, rotation = score or attributes.score, rotation or attributes.rotation
        from_cvat = attributes.occluded is not None
    if score and isinstance(score, int | float):
        require_truth(score, path)
    if rotation and isinstance(rotation, int | float):
        corners, area = shapes.around_rotated(corners, rotation), None
    # COCO keeps run-length masks for crowds, so CVAT marks every mask as one.
    if crowd and (all_crowds or (from_cvat and bytes(annotation.segmentation).startswith(b'{'))):
        builder.problems['crowd_read_as_object'] += 1
        crowd = False
    builder.add_box(name, corners, crowd, area)
