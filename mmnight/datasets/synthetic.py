"""Drawn scenes, saved as a data set in BDD100K's 2018 layout."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from mmnight.datasets.scenes import draw_scene
from mmnight.storage import write_json


def write_scenes(root: Path, counts: Mapping[str, tuple[int, int]], width: int = 448, height: int = 256) -> None:
    """Write the same scenes every time. `counts` gives each split's day and night frames.

    A split whose labels exist is complete, since they are written last, and is left alone.
    """
    for number, (split, (day, night)) in enumerate(counts.items()):
        labels, images = root / f'labels/bdd100k_labels_images_{split}.json', root / 'images/100k' / split
        if labels.exists():
            continue
        images.mkdir(parents=True, exist_ok=True)
        frames = []
        for index, timeofday in enumerate(['daytime'] * day + ['night'] * night):
            image, boxes = draw_scene(np.random.default_rng([number, index]), timeofday == 'night', width, height)
            name = f'{number:02x}{index:06x}-00000000.jpg'  # each scene is a ride of its own
            (images / name).write_bytes(cv2.imencode('.jpg', image)[1].tobytes())
            objects = [
                {'category': kind, 'box2d': dict(zip(('x1', 'y1', 'x2', 'y2'), box, strict=True))}
                for kind, box in boxes
            ]
            frames.append({'name': name, 'attributes': {'timeofday': timeofday}, 'labels': objects})
        write_json(labels, frames)
