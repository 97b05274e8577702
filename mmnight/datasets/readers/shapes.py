"""The upright box that encloses another shape. Angles are in degrees, clockwise on the screen."""

import math
from collections.abc import Iterable, Sequence

Corners = tuple[float, float, float, float]


def around_points(points: Iterable[Sequence[float]]) -> Corners:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def around_rotated(box: Sequence[float], angle: float, pivot: tuple[float, float] | None = None) -> Corners:
    """A box of x1, y1, x2, y2 that is turned about `pivot`, by default its centre."""
    x1, y1, x2, y2 = box
    x0, y0 = pivot or ((x1 + x2) / 2, (y1 + y2) / 2)
    cos, sin = _turn(angle)
    offsets = ((x - x0, y - y0) for x in (x1, x2) for y in (y1, y2))
    return around_points((x0 + x * cos - y * sin, y0 + x * sin + y * cos) for x, y in offsets)


def around_ellipse(x: float, y: float, radius_x: float, radius_y: float, angle: float = 0) -> Corners:
    cos, sin = _turn(angle)
    reach_x, reach_y = math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos)
    return x - reach_x, y - reach_y, x + reach_x, y + reach_y


def _turn(angle: float) -> tuple[float, float]:
    """Rounded, so that quarter turns are exact."""
    return round(math.cos(math.radians(angle)), 15), round(math.sin(math.radians(angle)), 15)
