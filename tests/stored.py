"""Made-up labels, detections and run folders, whose right answers are known without any training."""

import json

import numpy as np
from mmengine.config import Config

from mmnight.datasets.builder import RecordsBuilder
from mmnight.datasets.domains import Domain
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.scores import score
from tests import formats
from tests.support import pycocotools_scores, write_json


def records(images, classes):
    """Each image is a list of (label, x, y, width, height), with True at the end for an ignore region."""
    builder = RecordsBuilder('made up', classes)
    for number, boxes in enumerate(images):
        builder.add_image(f'{number}.jpg')
        for label, x, y, width, height, *ignored in boxes:
            builder.add_box(classes[label], [x, y, x + width, y + height], any(ignored))
    return builder.build()


def rescored(truth, detections, copies):
    """pycocotools' scores on a data set that really holds each image `copies[image]` times."""
    drawn, boxes = np.repeat(np.arange(len(truth)), copies).tolist(), to_xywh(truth.boxes)
    annotations = [
        dict(image_id=new, category_id=int(truth.labels[n]), bbox=boxes[n].tolist(), iscrowd=int(truth.ignored[n]))
        for new, old in enumerate(drawn)
        for n in np.flatnonzero(truth.owners == old)
    ]
    results = [
        dict(image_id=new, category_id=int(label), bbox=box.tolist(), score=confidence)
        for new, old in enumerate(drawn)
        for found in [detections.take(detections.owners == old)]
        for label, box, confidence in zip(found.labels, found.boxes, found.scores, strict=True)
    ]
    return pycocotools_scores(range(len(drawn)), range(len(truth.classes)), annotations, results)


def write_data(root, classes=('car', 'bus'), seed=0, name='{ride:08x}-{frame:08x}.jpg', rides=8):
    """A COCO data set of rides of 3 frames, each with 4 boxes of the first two classes."""
    rng = np.random.default_rng(seed)
    scenes = [
        (
            name.format(ride=frame // 3, frame=frame),
            rng.integers(0, 60, (72, 128, 3), np.uint8),
            [
                (classes[n % 2], 30 * n + 4, y, 30 * n + 26, y + 20)
                for n, y in enumerate(rng.integers(50, size=4).tolist())
            ],
        )
        for frame in range(3 * rides)
    ]
    return formats.write_coco(root, {'val': scenes}, list(classes))


def write_scores(folder, data, skills, seed=0):
    """`metrics.json` and predictions of a detector that finds the share `skills[domain]` of the boxes."""
    metrics = {}
    for domain, skill in skills.items():
        truth, rng = Domain(str(data[domain]), domain, 'val').frames(), np.random.default_rng(seed)
        count = len(truth.boxes)
        astray = 15 * (rng.random((count, 1)) >= skill) * [0, 1, 0, 0]
        boxes = to_xywh(truth.boxes) + rng.uniform(-1, 1, (count, 4)) + astray
        detections = Detections(truth.owners, truth.labels, boxes, rng.random(count))
        detections.save(folder / 'predictions' / f'{domain}.json', truth)
        metrics[domain] = score(truth, detections, 'val')
    write_json(folder / 'metrics.json', metrics)


def write_run(folder, data, skills, seed=0, parent=None, method=None):
    """A finished run. Those of one `method` differ only in seed; by default each has its own."""
    write_scores(folder, data, skills, seed)
    domains = [dict(name=domain, path=str(data[domain]), split='val') for domain in skills]
    config = dict(val_dataloader=dict(dataset=dict(domains=domains)), work_dir=str(folder))
    Config(dict(config, load_from=parent and str(parent / 'model.pth'))).dump(folder / 'config.py')
    identity = {'model': method or folder.name, 'randomness': {'seed': seed}, 'starting weights': str(parent)}
    write_json(folder / 'run.json', {'format_version': 1, 'identity': identity})
    lines = [json.dumps({'loss': 1 / step, 'step': step}) + '\n' for step in (1, 2, 3)]
    formats.write_text(folder / '20200101_000000/vis_data/scalars.json', ''.join(lines))
    return folder
