"""Time NightSynthesis on one core, in turns with the nearest that albumentations has."""

import argparse
import os
import statistics
import time
from typing import Any

import cv2
import numpy as np

from mmnight.datasets.images import read_image, resize
from mmnight.datasets.night_synthesis import NightSynthesis
from mmnight.datasets.readers import open_dataset

IMAGES, SIZES = 60, ((640, 360), (1280, 720))


def peer() -> Any:
    """Exposure, uneven light, a colour cast, one flare, blur and sensor noise. It draws no lamps on objects."""
    os.environ['NO_ALBUMENTATIONS_UPDATE'] = '1'  # it would ask the network for its latest version
    import albumentations as a

    kinds = a.RandomGamma, a.Illumination, a.PlanckianJitter, a.RandomSunFlare, a.GaussianBlur, a.ShotNoise
    return a.Compose([kind(p=1) for kind in kinds], seed=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--source', metavar='PATH', required=True, help='a labelled data set')
    frames = open_dataset(parser.parse_args().source).splits['train']()
    ours, theirs = NightSynthesis(frames.classes, prob=1), peer()
    calls: dict[str, Any] = dict(mmnight=ours, albumentations=lambda results: theirs(image=results['img']))
    cv2.setNumThreads(1)
    np.random.seed(0)
    for width, height in SIZES:
        times: dict[str, list[float]] = {name: [] for name in calls}
        for index in np.flatnonzero(frames.paths != '')[:IMAGES]:
            image, rows = read_image(str(frames.paths[index])), frames.rows(index)
            boxes = frames.boxes[rows] * np.tile([width / image.shape[1], height / image.shape[0]], 2)
            for name, call in calls.items():
                results = dict(img=resize(image, width, height), gt_bboxes=boxes, gt_bboxes_labels=frames.labels[rows])
                start = time.perf_counter()
                call(results)
                times[name].append(1000 * (time.perf_counter() - start))
        print(
            f'{width}x{height}', *(f'{name}: {statistics.median(own):.1f} ms' for name, own in times.items()), sep='  '
        )


if __name__ == '__main__':
    main()
