"""The frames that changed most, with the truth, the baseline's detections and a run's."""

from typing import NamedTuple

import cv2
import numpy as np

from mmnight.datasets.images import Pixels, read_image, resize
from mmnight.datasets.records import Records
from mmnight.evaluation.detections import to_xywh
from mmnight.evaluation.mistakes import Mistakes, most_improved
from mmnight.visualization.drawing import class_colour, draw_boxes

_FRAMES_SHOWN, _LONGEST_SIDE = 3, 480
# Colour at full resolution, or thin lines turn grey.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
FALSE_MARK = 'x'


class Panel(NamedTuple):
    title: str
    counts: str
    jpeg: bytes


class Frame(NamedTuple):
    name: str
    panels: list[Panel]


def changed_frames(truth: Records, before: Mistakes, after: Mistakes) -> dict[str, list[Frame]]:
    chosen = {
        'improved': most_improved(before, after, _FRAMES_SHOWN),
        'worsened': most_improved(after, before, _FRAMES_SHOWN),
    }
    return {kind: [_frame(truth, image, before, after) for image in images] for kind, images in chosen.items()}


def css_colour(label: int) -> str:
    """The colour of a class's boxes."""
    return '#' + bytes(class_colour(label)[::-1]).hex()


def _frame(truth: Records, image: int, before: Mistakes, after: Mistakes) -> Frame:
    pixels = read_image(str(truth.paths[image]))
    own = (truth.owners == image) & ~truth.ignored
    picture = _picture(pixels, to_xywh(truth.boxes[own]), truth.labels[own], [''] * own.sum())
    panels = [Panel('Truth', f'{own.sum()} to find', picture)]
    for title, mistakes in (('Before', before), ('After', after)):
        own = mistakes.detections.owners == image
        marks = ['' if right else FALSE_MARK for right in mistakes.right[own]]
        picture = _picture(pixels, mistakes.detections.boxes[own], mistakes.detections.labels[own], marks)
        counts = f'{mistakes.found[image]} found, {mistakes.missed[image]} missed, {mistakes.false[image]} false'
        panels.append(Panel(title, counts, picture))
    return Frame(str(truth.names[image]), panels)


def _picture(pixels: Pixels, boxes: np.ndarray, labels: np.ndarray, texts: list[str]) -> bytes:
    scale = _LONGEST_SIDE / max(pixels.shape)
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    drawn = draw_boxes(resize(pixels, width, height), boxes * scale, labels.tolist(), texts)
    return cv2.imencode('.jpg', drawn, _JPEG)[1].tobytes()
