"""Boxes and captions that stay readable on dark frames and on bright ones."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmnight.datasets.images import Pixels

_FONT, _FONT_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.4
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_CAPTION_HEIGHT, _GAP = 22, 4


def class_colour(label: int) -> tuple[int, ...]:
    """Light colours whose hues step by the golden angle, so that neighbouring classes differ."""
    hue = np.array([[[round(label * 68.75) % 180, 150, 255]]], np.uint8)
    return tuple(cv2.cvtColor(hue, cv2.COLOR_HSV2BGR)[0, 0].tolist())


def draw_boxes(image: Pixels, boxes: np.ndarray, labels: Sequence[int], texts: Sequence[str]) -> Pixels:
    """A copy of the image with (N, 4) boxes, given as x, y, width, height, each under its text."""
    image = image.copy()
    for (x, y, width, height), label, text in zip(boxes.round().astype(int).tolist(), labels, texts, strict=True):
        colour = class_colour(label)
        cv2.rectangle(image, (x, y), (x + width, y + height), _BLACK, 3)
        cv2.rectangle(image, (x, y), (x + width, y + height), colour, 1)
        (wide, tall), descent = cv2.getTextSize(text, _FONT, _FONT_SIZE, 1)
        left, bottom = max(0, min(x, image.shape[1] - wide - 2)), max(y, tall + descent)
        cv2.rectangle(image, (left, bottom - tall - descent), (left + wide + 2, bottom), colour, -1)
        cv2.putText(image, text, (left + 1, bottom - descent), _FONT, _FONT_SIZE, _BLACK, 1, cv2.LINE_AA)
    return image


def contact_sheet(rows: Sequence[tuple[str, Sequence[Pixels]]]) -> Pixels:
    """Captioned rows of images, all of one size."""
    strips = []
    for caption, images in rows:
        strip = np.hstack([np.pad(image, ((_CAPTION_HEIGHT, _GAP), (_GAP, _GAP), (0, 0))) for image in images])
        cv2.putText(strip, caption, (_GAP, _CAPTION_HEIGHT - 6), _FONT, 0.5, _WHITE, 1, cv2.LINE_AA)
        strips.append(strip)
    return np.vstack(strips)
