"""The frames that changed most, with any truth, the baseline's detections and a run's."""

from typing import NamedTuple

import cv2
import numpy as np

from mmnight.datasets.images import Pixels, read_image, resize
from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.evidence import most_disputed, unmatched
from mmnight.evaluation.mistakes import Mistakes, most_improved
from mmnight.visualization.drawing import class_colour, draw_boxes

_FRAMES_SHOWN, _LONGEST_SIDE = 3, 480
# Colour at full resolution, or thin lines turn grey.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 80, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
_LABELLED, _FOUND, _FALSE = 3, 4, 0  # yellow, cyan and red among the class colours
LABELLED_KEY = {'labelled': _LABELLED, 'found': _FOUND, 'false': _FALSE}
UNLABELLED_KEY = {'found by both': _FOUND, 'found by this one only': _LABELLED}


class Panel(NamedTuple):
    title: str
    counts: str
    jpeg: bytes


class Frame(NamedTuple):
    name: str
    panels: list[Panel]


def changed_frames(truth: Records, before: Mistakes, after: Mistakes) -> dict[str, list[Frame]]:
    chosen = {
        'Most improved': most_improved(before, after, _FRAMES_SHOWN),
        'Most worsened': most_improved(after, before, _FRAMES_SHOWN),
    }
    return {kind: [_frame(truth, image, before, after) for image in images] for kind, images in chosen.items()}


def unlabelled_frames(frames: Records, before: Detections, after: Detections) -> dict[str, list[Frame]]:
    sides = {'Before': (before, unmatched(frames, before, after)), 'After': (after, unmatched(frames, after, before))}
    chosen = {
        'Evenly spaced': np.unique(np.arange(1, 2 * _FRAMES_SHOWN, 2) * len(frames) // (2 * _FRAMES_SHOWN)).tolist(),
        'Largest disagreements': most_disputed(frames, [own.owners[odd] for own, odd in sides.values()], _FRAMES_SHOWN),
    }
    return {kind: [_unlabelled_frame(frames, image, sides) for image in images] for kind, images in chosen.items()}


def css_colour(colour: int) -> str:
    return '#' + bytes(class_colour(colour)[::-1]).hex()


def _unlabelled_frame(frames: Records, image: int, sides: dict[str, tuple[Detections, np.ndarray]]) -> Frame:
    pixels, panels = read_image(str(frames.paths[image])), []
    for title, (detections, lonely) in sides.items():
        shown, only = detections.take(own := detections.owners == image), lonely[own]
        names = np.array(frames.classes)[shown.labels]
        picture = _picture(pixels, shown.boxes, np.where(only, _LABELLED, _FOUND), names)
        panels.append(Panel(title, f'{len(only)} boxes, {only.sum()} only here', picture))
    return Frame(str(frames.names[image]), panels)


def _frame(truth: Records, image: int, before: Mistakes, after: Mistakes) -> Frame:
    pixels, names = read_image(str(truth.paths[image])), np.array(truth.classes)
    own = (truth.owners == image) & ~truth.ignored
    picture = _picture(pixels, to_xywh(truth.boxes[own]), np.full(own.sum(), _LABELLED), names[truth.labels[own]])
    panels = [Panel('Truth', f'{own.sum()} to find', picture)]
    for title, mistakes in (('Before', before), ('After', after)):
        own = mistakes.detections.owners == image
        shown = mistakes.detections.take(own)
        picture = _picture(pixels, shown.boxes, np.where(mistakes.right[own], _FOUND, _FALSE), names[shown.labels])
        counts = f'{mistakes.found[image]} found, {mistakes.missed[image]} missed, {mistakes.false[image]} false'
        panels.append(Panel(title, counts, picture))
    return Frame(str(truth.names[image]), panels)


def _picture(pixels: Pixels, boxes: np.ndarray, colours: np.ndarray, texts: np.ndarray) -> bytes:
    scale = _LONGEST_SIDE / max(pixels.shape)
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    drawn = draw_boxes(resize(pixels, width, height), boxes * scale, colours.tolist(), texts.tolist())
    return cv2.imencode('.jpg', drawn, _JPEG)[1].tobytes()
