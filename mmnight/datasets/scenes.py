"""The demo's road scenes, drawn by day and by night."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from mmnight.datasets.images import Pixels

Box = tuple[int, int, int, int]
Colour = Sequence[float] | np.ndarray

# For each class: its share of the objects, its width and height when nearest in scene heights, and whether it
# stands on the road.
_KINDS = {
    'car': (0.36, 0.40, 0.30, True),
    'truck': (0.14, 0.42, 0.52, True),
    'person': (0.18, 0.15, 0.38, False),
    'traffic light': (0.16, 0.13, 0.28, False),
    'traffic sign': (0.16, 0.20, 0.20, False),
}
_HORIZON = 0.45
_RED, _AMBER, _GREEN = (40, 40, 240), (30, 190, 250), (110, 230, 60)
_DARK, _GLASS, _WHITE = (30, 30, 30), (90, 70, 50), (240, 240, 240)


@dataclass
class _Canvas:
    """Surfaces and lamps are kept apart, since night dims only the surfaces."""

    surfaces: np.ndarray
    lamps: np.ndarray
    boxes: list[tuple[str, Box]] = field(default_factory=list)

    def paint(self, box: Box, part: Sequence[float], colour: Colour, oval: bool = False, lit: bool = False) -> None:
        """Fill a part of a box, given as shares of its width and height: left, top, right, bottom."""
        x, y = np.interp(part[::2], (0, 1), box[::2]), np.interp(part[1::2], (0, 1), box[1::2])
        for layer, value in ((self.surfaces, colour), (self.lamps, colour if lit else (0, 0, 0))):
            value = tuple(map(float, value))
            if oval:
                axes = round(np.ptp(x) / 2), round(np.ptp(y) / 2)
                cv2.ellipse(layer, (round(x.mean()), round(y.mean())), axes, 0, 0, 360, value, -1, cv2.LINE_AA)
            else:
                cv2.rectangle(layer, (round(x[0]), round(y[0])), (round(x[1]), round(y[1])), value, -1)


def draw_scene(rng: np.random.Generator, night: bool, width: int, height: int) -> tuple[Pixels, list[tuple[str, Box]]]:
    """An image, and each object's class and box. A box includes its last row and column, as in BDD100K."""
    canvas = _Canvas(*np.zeros((2, height, width, 3), np.uint8))
    _street(canvas, rng)
    for nearness in np.sort(rng.uniform(0.45, 1, rng.integers(4, 9))):
        _place(canvas, rng, nearness)

    image = canvas.surfaces * rng.uniform(0.9 if night else 0.55, 1.1)
    if night:
        headlights = np.linspace(0.6, 1.3, height)[:, None, None] * rng.uniform(0.22, 0.4) * (1.15, 0.95, 0.9)
        image = image * headlights + canvas.lamps * 0.7 + cv2.GaussianBlur(canvas.lamps, (0, 0), height / 60)
    image += rng.standard_normal((height, width, 1), np.float32) * (4 if night else 2)
    return image.clip(0, 255).astype(np.uint8), canvas.boxes


def _street(canvas: _Canvas, rng: np.random.Generator) -> None:
    height, width = canvas.surfaces.shape[:2]
    whole, horizon = (0, 0, width, height), round(height * _HORIZON)
    canvas.paint(whole, (0, 0, 1, _HORIZON), rng.uniform((215, 180, 130), (250, 215, 190)))
    canvas.paint(whole, (0, _HORIZON, 1, 1), rng.uniform((80, 125, 95), (120, 160, 130)))
    for left in rng.uniform(0, 1, 9):
        building = (left, rng.uniform(0.12, 0.38), left + rng.uniform(0.05, 0.14), _HORIZON)
        canvas.paint(whole, building, rng.uniform(120, 190) + rng.uniform(-12, 12, 3))
    far = round(width * rng.uniform(0.42, 0.58))
    road = [(far - width // 12, horizon), (far + width // 12, horizon), (width * 1.15, height), (-width * 0.15, height)]
    cv2.fillPoly(canvas.surfaces, [np.array(road, np.int32)], (rng.uniform(85, 115),) * 3, cv2.LINE_AA)
    for near in (width * 0.3, width * 0.7):
        points = np.linspace((far, horizon), (near, height), 9).astype(int).tolist()
        for start, end in zip(points[1::2], points[2::2], strict=True):
            cv2.line(canvas.surfaces, start, end, _WHITE, 2, cv2.LINE_AA)


def _place(canvas: _Canvas, rng: np.random.Generator, nearness: float) -> None:
    """Add one object, unless it would touch another."""
    height, width = canvas.surfaces.shape[:2]
    name = str(rng.choice(list(_KINDS), p=[kind[0] for kind in _KINDS.values()]))
    _, wide, tall, on_road = _KINDS[name]
    wide, tall = wide * height * nearness, tall * height * nearness
    side = rng.uniform(-0.33, 0.33) if on_road else rng.choice([-1, 1]) * rng.uniform(0.33, 0.46)
    centre, ground = width * (0.5 + side * nearness**0.5), height * (_HORIZON + 0.52 * nearness**2)
    bottom = ground - height * 0.35 * nearness * name.startswith('traffic')
    box = round(centre - wide / 2), round(bottom - tall), round(centre + wide / 2), round(bottom)
    touches = any(box[0] < o[2] and o[0] < box[2] and box[1] < o[3] and o[1] < ground for _, o in canvas.boxes)
    if touches or min(box) < 0 or box[2] >= width:
        return
    canvas.paint((box[0], box[3], box[2], round(ground)), (0.45, 0, 0.55, 1), (70, 70, 70))  # its pole, if any
    _paint_object(canvas, name, box, rng.uniform(40, 235, 3).tolist(), int(rng.integers(3)))
    canvas.boxes.append((name, box))


def _paint_object(canvas: _Canvas, name: str, box: Box, colour: Colour, variant: int) -> None:
    if name == 'person':
        canvas.paint(box, (0.2, 0, 0.8, 0.22), (140, 170, 215), oval=True)
        canvas.paint(box, (0, 0.22, 1, 0.6), colour)
        for left in (0.12, 0.56):
            canvas.paint(box, (left, 0.6, left + 0.32, 1), _GLASS)
    elif name == 'traffic light':
        canvas.paint(box, (0, 0, 1, 1), _DARK)
        for place, lamp in enumerate((_RED, _AMBER, _GREEN)):
            part, on = (0.2, 0.05 + place * 0.31, 0.8, 0.33 + place * 0.31), place == variant
            canvas.paint(box, part, lamp if on else (70, 70, 70), oval=True, lit=on)
    elif name == 'traffic sign':
        canvas.paint(box, (0, 0, 1, 1), (_RED, (200, 90, 20), _AMBER)[variant], oval=True)
        canvas.paint(box, (0.2, 0.4, 0.8, 0.6), _WHITE)
    else:
        if name == 'car':
            canvas.paint(box, (0.14, 0, 0.86, 0.45), colour)
            canvas.paint(box, (0.2, 0.08, 0.8, 0.38), _GLASS)
        canvas.paint(box, (0, 0.42 if name == 'car' else 0, 1, 0.85), colour)
        if name == 'truck':
            canvas.paint(box, (0.49, 0.04, 0.51, 0.68), _DARK)
        for left in (0.06, 0.76):
            canvas.paint(box, (left, 0.85, left + 0.18, 1), _DARK)
            canvas.paint(box, (left, 0.62, left + 0.18, 0.74), _RED, lit=True)
