"""Time 1,000 resamples of COCO's AP on 4,000 generated images, each with 18 boxes and 100 detections."""

import time

import numpy as np

from mmnight.datasets.builder import RecordsBuilder
from mmnight.datasets.records import Records
from mmnight.evaluation.bootstrap import average_precision, draw_weights
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.matches import match

IMAGES, BOXES, DETECTIONS, CLASSES, RESAMPLES = 4000, 18, 100, 9, 1000


def generate() -> tuple[Records, Detections]:
    """Every detection is a shifted copy of a box, so that most boxes are found: hits are what takes time."""
    rng = np.random.default_rng(0)
    builder = RecordsBuilder('generated', [str(label) for label in range(CLASSES)])
    for image in range(IMAGES):
        builder.add_image(f'{image}.jpg', (1280, 720))
        for x, y, label in rng.integers(0, [1200, 640, CLASSES], (BOXES, 3)).tolist():
            builder.add_box(str(label), [x, y, x + 60, y + 60], False)
    truth = builder.build()
    owners = np.repeat(np.arange(IMAGES), DETECTIONS)
    copied = owners * BOXES + rng.integers(BOXES, size=len(owners))
    boxes = to_xywh(truth.boxes[copied]) + rng.normal(0, 5, (len(owners), 4))
    return truth, Detections(owners, truth.labels[copied], boxes, rng.random(len(owners)))


def main() -> None:
    truth, detections = generate()
    start = time.process_time()
    classes = match(truth, detections)
    matched = time.process_time()
    points = average_precision(classes, draw_weights(np.arange(IMAGES), RESAMPLES))
    print(f'matching: {matched - start:.1f} s of CPU')
    print(f'{RESAMPLES:,} resamples: {time.process_time() - matched:.1f} s of CPU (mean AP {points.mean():.1f})')


if __name__ == '__main__':
    main()
