"""Records as a COCO label file."""

import itertools
from pathlib import Path

import numpy as np

from mmnight.datasets.records import Records
from mmnight.datasets.summary import read_sizes
from mmnight.storage import write_json


def write_coco(path: Path, frames: Records) -> None:
    """Images, classes and boxes are numbered from 1. An image that can be read is given its file's size."""
    measured = read_sizes(frames)
    sizes = np.where(np.isnan(measured), frames.sizes, measured).astype(int).tolist()
    images = [
        dict(id=number, file_name=name, width=width, height=height)
        for number, name, (width, height) in zip(itertools.count(1), frames.names.tolist(), sizes)
    ]
    columns = (column.tolist() for column in (frames.owners + 1, frames.labels + 1, frames.boxes, frames.areas))
    annotations = [
        dict(id=n, image_id=owner, category_id=label, bbox=[x, y, right - x, bottom - y], area=area, iscrowd=int(crowd))
        for n, crowd, owner, label, (x, y, right, bottom), area in zip(itertools.count(1), frames.ignored, *columns)
    ]
    categories = [dict(id=label, name=name) for label, name in enumerate(frames.classes, start=1)]
    write_json(path, dict(images=images, annotations=annotations, categories=categories))
