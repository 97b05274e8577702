"""Boxes and captions that stay readable on dark frames and on bright ones."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from mmnight.datasets.images import Pixels
from mmnight.visualization.text import Colour, legible, render

LEAST_SCORE_DRAWN = 0.3
_BLACK, _WHITE, _SHEET = (0, 0, 0), (240, 240, 240), (44, 40, 38)
_DARKEST, _GAP = 85, 4


@cache
def class_colour(label: int) -> Colour:
    """Light colours whose hues step by the golden angle, so that neighbouring classes differ."""
    hue = np.array([[[round(label * 68.75) % 180, 200, 255]]], np.uint8)
    colour = cv2.cvtColor(hue, cv2.COLOR_HSV2BGR)
    darkness = 255 - cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY).item()  # blues and reds need more white
    return tuple(round(255 - (255 - value) * min(1, _DARKEST / darkness)) for value in colour[0, 0].tolist())


def draw_detections(
    image: Pixels, boxes: np.ndarray, labels: np.ndarray, scores: np.ndarray, classes: Sequence[str], min_score: float
) -> Pixels:
    """`draw_boxes` for those of at least `min_score`, each with its class and score, the surest on top."""
    shown = [index for index in np.argsort(-scores, kind='stable') if scores[index] >= min_score]
    texts = [f'{classes[labels[index]]} {scores[index]:.0%}' for index in shown]
    return draw_boxes(image, boxes[shown], labels[shown].tolist(), texts)


def draw_boxes(image: Pixels, boxes: np.ndarray, labels: Sequence[int], texts: Sequence[str]) -> Pixels:
    """A copy of the image with (N, 4) boxes, given as x, y, width, height. Lines and text grow with the image.

    A box's text goes above or below it. Where both would hide an earlier text or a small box, it is left out.
    A name that no installed font can draw becomes `#` and its label.
    """
    image = image.copy()
    side = max(image.shape[:2])
    line, size = round(1 + side / 1100), max(10, round(side / 90))
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).round().astype(int)
    drawn = list(zip(corners.tolist(), labels, texts, strict=True))
    for (x1, y1, x2, y2), _, _ in drawn:
        cv2.rectangle(image, (x1 - line, y1 - line), (x2 + line, y2 + line), _BLACK, 1)
    for (x1, y1, x2, y2), label, _ in reversed(drawn):
        for out in range(line):
            cv2.rectangle(image, (x1 - out, y1 - out), (x2 + out, y2 + out), class_colour(label), 1)

    taken = [box for box, _, _ in drawn if box[3] - box[1] < 2 * size]
    for (x1, y1, _, y2), label, text in drawn:
        tag = render(legible(text, f'#{label}'), size, _BLACK, class_colour(label))[: len(image), : image.shape[1]]
        height, width = tag.shape[:2]
        left = np.clip(x1 - line + 1, 0, image.shape[1] - width)
        tops = np.clip([y1 - line + 1 - height, y2 + line], 0, len(image) - height) if text else ()
        for top in tops:
            if not any(_overlap([left, top, left + width, top + height], other) for other in taken):
                image[top : top + height, left : left + width] = tag
                taken.append([left, top, left + width, top + height])
                break
    return image


def _overlap(first: Sequence[int], second: Sequence[int]) -> bool:
    return all(first[axis] < second[axis + 2] and second[axis] < first[axis + 2] for axis in (0, 1))


def contact_sheet(rows: Sequence[tuple[str, Sequence[Pixels]]]) -> Pixels:
    """Captioned rows of images. Every column is as wide as the widest image."""
    column = max(image.shape[1] for _, images in rows for image in images) + _GAP
    size = max(14, column * max(len(images) for _, images in rows) // 100)
    placed, top = [], 0
    for caption, images in rows:
        text = render(legible(caption, '?'), size, _WHITE, _SHEET)
        placed.append((text, top + 2 * _GAP, _GAP))
        top += len(text) + 3 * _GAP
        placed += [(image, top, 2 * _GAP + place * column) for place, image in enumerate(images)]
        top += max(len(image) for image in images)
    width = max(left + image.shape[1] for image, _, left in placed)
    sheet = np.full((top + 2 * _GAP, width + 2 * _GAP, 3), _SHEET, np.uint8)
    for image, top, left in placed:
        sheet[top : top + len(image), left : left + image.shape[1]] = image
    return sheet
