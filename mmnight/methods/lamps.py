"""Where the lamps of a street are at night, given its boxes by day.

Boxes are (N, 4) x1, y1, x2, y2. Each function returns (M, 6) lamps: x, y, radius, and peak blue, green and red light.
Light is linear, and the sensor saturates at 1, so a bright lamp of any colour has a white core.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.floating]

WHITE, SODIUM = (0.9, 1, 1), (0.2, 0.55, 1)
RED, AMBER, GREEN = (0.09, 0.09, 1), (0.15, 0.45, 1), (0.9, 1, 0.1)
_LIT_VEHICLES = 0.5  # the rest are parked
# Each signal's colour, its power, and how far below the middle of a tall box it may be; then how often each is lit.
_SIGNALS = np.array([(*RED, 8, -0.18), (*AMBER, 2, 0), (*GREEN, 5, 0.16), (*WHITE, 1.2, 0)])
_TALL_ODDS, _SQUAT_ODDS = (0.4, 0.08, 0.5, 0.02), (0.15, 0.35, 0.2, 0.3)


def log_uniform(rng: Generator, low: float, high: float, count: int = 1) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def vehicle_lamps(rng: Generator, boxes: Floats, width: int) -> Floats:
    """A pair of headlamps or tail lamps on each vehicle that is driving, unless a nearer one hides them."""
    x1, y1, x2, y2 = boxes.T
    count, height = len(boxes), y2 - y1
    face = np.minimum(x2 - x1, 1.25 * height)  # the rest of a long box is the side, which points at the horizon
    middle = np.where(x1 + x2 > width, x2 - face / 2, x1 + face / 2)
    spread, y = face * rng.uniform(0.28, 0.42, count), y1 + height * rng.uniform(0.4, 0.62, count)
    oncoming = rng.random(count) < 0.3
    radius = (0.5 + 0.16 * face**0.7) * rng.uniform(0.6, 1.3, count)
    light = np.where(oncoming[:, None], np.multiply(WHITE, 2), RED) * log_uniform(rng, 1, 12, count)[:, None]

    lamps = np.vstack([np.column_stack([middle + side * spread, y, radius, light]) for side in (-1, 1)])
    x, y, ground = lamps[:, :1], lamps[:, 1:2], np.tile(y2, 2)[:, None]
    hidden = ((x1 < x) & (x < x2) & (y1 < y) & (y < y2) & (y2 > ground)).any(axis=1)
    return lamps[np.tile(rng.random(count) < _LIT_VEHICLES, 2) & ~hidden]


def signal_lamps(rng: Generator, boxes: Floats) -> Floats:
    """A tall signal glows red at the top or green at the bottom. A squat one is more often for people on foot."""
    x1, y1, x2, y2 = boxes.T
    count, tall = len(boxes), y2 - y1 > 1.4 * (x2 - x1)
    kinds = np.where(tall, *(rng.choice(len(_SIGNALS), count, p=odds) for odds in (_TALL_ODDS, _SQUAT_ODDS)))
    colour, power, offset = _SIGNALS[kinds, :3], _SIGNALS[kinds, 3], _SIGNALS[kinds, 4]
    place = 0.5 + tall * offset * rng.random(count) + rng.normal(0, 0.04, count)
    radius = np.sqrt((x2 - x1) * (y2 - y1)) * rng.uniform(0.17, 0.3, count)
    light = colour * (power * log_uniform(rng, 0.25, 3, count))[:, None]
    return np.column_stack([(x1 + x2) / 2, y1 + (y2 - y1) * place, radius, light])


def street_lamps(rng: Generator, width: int, horizon: float) -> Floats:
    """Lights that are no object. They crowd and shrink towards the middle of the horizon."""
    count = int(rng.integers(6, 36))
    nearness = rng.random(count) ** 2.6
    x = width * (0.5 + rng.uniform(-1, 1, count) * (0.25 + 0.25 * nearness))
    y = horizon * (rng.uniform(0.85, 1.02, count) - 0.85 * nearness)
    radius = width / 640 * (0.9 + 3 * nearness) * rng.uniform(0.6, 1.5, count)
    return np.column_stack([x, y, radius, street_colours(rng, count) * log_uniform(rng, 0.5, 14, count)[:, None]])


def street_colours(rng: Generator, count: int) -> Floats:
    return np.array(WHITE) + np.subtract(SODIUM, WHITE) * rng.random((count, 1))
