"""Turning a day image into a night one, with no night image to copy from.

Light adds and multiplies in linear space, which is taken as the square of a pixel's value.
"""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mmnight.methods.lamps import Floats, log_uniform, signal_lamps, street_colours, street_lamps, vehicle_lamps

_LINEAR = np.linspace(0, 1, 256, dtype=np.float32) ** 2
_COARSE = 8  # smooth light is worked out at one pixel in so many, each way
_REACH = 6  # radii, beyond which a lamp's glare is left to the bloom


def nightfall(
    rng: Generator, image: NDArray[np.uint8], vehicles: Floats, signals: Floats, signs: Floats
) -> NDArray[np.uint8]:
    """The (H, W, 3) BGR image at night. Nothing moves, so its boxes still hold.

    Args:
        vehicles: (N, 4) boxes that get a pair of lamps.
        signals: Those that glow.
        signs: Those that reflect.
    """
    height, width = image.shape[:2]
    horizon = float(np.median(vehicles[:, 1::2])) if len(vehicles) else height / 2
    on_objects = vehicle_lamps(rng, vehicles, width), signal_lamps(rng, signals)
    lamps = np.vstack([*on_objects, street_lamps(rng, width, horizon)])
    bloom = _bloom(lamps, -(-height // _COARSE), -(-width // _COARSE))

    light = _uneven_light(rng, len(bloom), bloom.shape[1], horizon / _COARSE) + 5 * bloom
    harsh = (_LINEAR / 0.3) ** np.float32(rng.uniform(1, 1.7)) * 0.3  # few lamps give deep shadows and hard glints
    scene = np.asarray(cv2.LUT(_without_sky(image, horizon), harsh), np.float32)
    scene *= cv2.resize(light, (width, height))
    for x1, y1, x2, y2 in signs.round().clip(0).astype(int):
        scene[y1:y2, x1:x2] += log_uniform(rng, 0.03, 2) * _LINEAR[image[y1:y2, x1:x2]]
    haze = (log_uniform(rng, 2e-4, 5e-3) * rng.uniform(0.7, 1.3, 3)).astype(np.float32)
    scene += cv2.resize(bloom * np.float32(rng.uniform(0.03, 0.3)) + haze, (width, height))
    halo = float(log_uniform(rng, 0.04, 0.4)[0])
    for lamp in lamps:
        _shine(scene, lamp, halo)
    return _photograph(rng, scene)


def _without_sky(image: NDArray[np.uint8], horizon: float) -> NDArray[np.uint8]:
    """The brightest blue above the horizon is sky, which gives no light at night."""
    above = image[: max(1, int(horizon))]
    blue = cv2.dilate(above[..., 0], np.ones((3, 3), np.uint8))
    sky = max(120.0, float(np.percentile(blue[::_COARSE, ::_COARSE], 85)))
    kept = np.interp(np.arange(256), (0.55 * sky, 0.85 * sky), (255, 25)).astype(np.uint8)
    dimmed = cv2.multiply(above, cv2.cvtColor(cv2.LUT(blue, kept), cv2.COLOR_GRAY2BGR), scale=1 / 255)
    return np.vstack([dimmed, image[len(above) :]])


def _uneven_light(rng: Generator, height: int, width: int, horizon: float) -> NDArray[np.float32]:
    """Patchy street light of one colour, strongest along the horizon, and the pool of the camera's own headlamps."""
    y, x = (np.arange(height)[:, None] - horizon) / height, np.linspace(-0.5, 0.5, width)
    broad, fine = (cv2.resize(rng.normal(0, 1, shape), (width, height)) for shape in ((5, 8), (15, 28)))
    shops = 5 * np.exp(1.3 * fine - ((y + 0.03) / 0.1) ** 2)
    street = log_uniform(rng, 0.012, 0.25) * np.exp(broad - 3 * x**2) * (np.exp(3 * np.minimum(y, 0)) + shops)
    pool = log_uniform(rng, 0.05, 0.7) * np.exp(-((x / 0.22) ** 2) - ((y - 0.2) / 0.14) ** 2)
    return (street[..., None] * street_colours(rng, 1) ** 0.7 + pool[..., None] * (0.7, 0.85, 1)).astype(np.float32)


def _bloom(lamps: Floats, height: int, width: int) -> NDArray[np.float32]:
    """The lamps' light as the lens and the air scatter it, at the coarse size."""
    x, y, radius = lamps[:, :3].T / _COARSE
    glow = np.zeros((height, width, 3), np.float32)
    places = y.clip(0, height - 1).astype(int), x.clip(0, width - 1).astype(int)
    np.add.at(glow, places, lamps[:, 3:] * radius[:, None] ** 2)
    return np.asarray(cv2.GaussianBlur(glow, (0, 0), width / 48), np.float32)


def _shine(scene: NDArray[np.float32], lamp: Floats, halo: float) -> None:
    """Add a lamp's core, and the glare that a wet or dirty windscreen spreads around it."""
    x, y, radius = lamp[0], lamp[1], max(lamp[2], 0.5)
    rows, columns = (
        np.arange(max(0, int(centre - _REACH * radius)), min(size, int(centre + _REACH * radius) + 1), dtype=np.float32)
        for centre, size in zip((y, x), scene.shape, strict=False)
    )
    if rows.size and columns.size:
        distance = ((rows[:, None] + 0.5 - y) ** 2 + (columns + 0.5 - x) ** 2) / radius**2
        glare = np.exp(-distance) + halo * np.maximum(0, 1 / (1 + distance) - 1 / (1 + _REACH**2))
        scene[int(rows[0]) : int(rows[-1]) + 1, int(columns[0]) : int(columns[-1]) + 1] += glare[..., None] * lamp[3:]


def _photograph(rng: Generator, scene: NDArray[np.float32]) -> NDArray[np.uint8]:
    """A long exposure's blur, and shot noise, which has one strength everywhere once the square root is taken."""
    height, width = scene.shape[:2]
    pixels = cv2.GaussianBlur(cv2.convertScaleAbs(cv2.sqrt(scene), alpha=255), (3, 3), rng.uniform(0.1, 0.6))
    grain = rng.integers(0, 256, (-(-height // 2), -(-width // 2), 3), np.uint8)
    strength = rng.uniform(0, 8)  # grey levels, from darkest to brightest
    noisy = cv2.addWeighted(pixels, 1, cv2.resize(grain, (width, height)), strength / 255, -strength / 2)
    return np.asarray(noisy, np.uint8)
