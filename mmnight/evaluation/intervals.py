"""How far a score differs from the baseline's, and how sure that is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

_TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Difference:
    """In points, with its 95% interval."""

    change: float
    low: float
    high: float

    @property
    def verdict(self) -> Literal['better', 'worse', 'cannot tell']:
        if self.low > 0:
            return 'better'
        return 'worse' if self.high < 0 else 'cannot tell'


def difference(scores: np.ndarray, baseline: np.ndarray, same_seeds: bool) -> Difference:
    """Both have a row for each seed: its score on the real images, then on each of the same resamples of them.

    The bootstrap's percentile interval is widened by the seeds' margin. The two add in quadrature.
    """
    changes = scores.mean(axis=0) - baseline.mean(axis=0)
    low, high = np.nanquantile(changes[1:], [_TAIL, 1 - _TAIL])
    sides = [scores[:, 0] - baseline[:, 0]] if same_seeds else [scores[:, 0], baseline[:, 0]]
    widening = np.hypot((high - low) / 2, _seed_margin(sides)) - (high - low) / 2
    return Difference(float(changes[0]), float(low - widening), float(high + widening))


def _seed_margin(sides: list[np.ndarray]) -> float:
    """Half of Student's interval for one mean, or of Welch's for two. A side with one seed counts as exact."""
    varied = [side for side in sides if np.ptp(side) > 0]
    if not varied:
        return 0.0
    counts = np.array([len(side) for side in varied])
    variances = np.array([side.var(ddof=1) for side in varied]) / counts
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return float(stdtrit(freedom, 1 - _TAIL) * np.sqrt(variances.sum()))
