"""How far a score differs from the baseline's, and how sure that is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

_TAIL = 0.025  # on each side of a 95% interval
_MANY_UNITS = 30  # with fewer, a percentile bootstrap is too sure
SMALLEST_CHANGE = 0.1  # that matters, in points: AP is published to one decimal


@dataclass(frozen=True)
class Difference:
    """In points, with its 95% interval."""

    change: float
    low: float
    high: float
    withheld: str | None = None  # why the data can support no verdict

    @property
    def negligible(self) -> bool:
        """Whether the change is sure but tiny, or its whole interval is tiny. It goes by the figures as printed."""
        size = abs(self.change) if self.low > 0 or self.high < 0 else max(-self.low, self.high)
        return self.withheld is None and round(size, 2) < SMALLEST_CHANGE

    @property
    def verdict(self) -> Literal['better', 'worse', 'cannot tell']:
        if self.withheld or self.negligible:
            return 'cannot tell'
        if self.low > 0:
            return 'better'
        return 'worse' if self.high < 0 else 'cannot tell'

    @property
    def conclusion(self) -> str:
        """The verdict, or the reason that there is none."""
        return self.withheld or ('too small to matter' if self.negligible else self.verdict)


def difference(scores: np.ndarray, baseline: np.ndarray, same_seeds: bool, units: float = np.inf) -> Difference:
    """Both have a row for each seed: its score on the real images, then on each of the same resamples of them.

    The bootstrap's percentile interval is stretched if few `units` were resampled, and widened by the seeds' margin.
    The two add in quadrature.
    """
    changes = scores.mean(axis=0) - baseline.mean(axis=0)
    low, high = np.nanquantile(changes[1:], [_TAIL, 1 - _TAIL])
    sides = [scores[:, 0] - baseline[:, 0]] if same_seeds else [scores[:, 0], baseline[:, 0]]
    half = (high - low) / 2
    widening = np.hypot(half * _small_sample_factor(units), _seed_margin(sides)) - half
    return Difference(float(changes[0]), float(low - widening), float(high + widening))


def _small_sample_factor(units: float) -> float:
    """A bootstrap's variance lacks Bessel's correction, and its tails are normal where they should be Student's."""
    if units >= _MANY_UNITS:
        return 1.0
    freedom = max(units - 1, 1)
    return float(np.sqrt(1 + 1 / freedom) * stdtrit(freedom, 1 - _TAIL) / ndtri(1 - _TAIL))


def _seed_margin(sides: list[np.ndarray]) -> float:
    """Half of Student's interval for one mean, or of Welch's for two. A side with one seed counts as exact."""
    varied = [side for side in sides if np.ptp(side) > 0]
    if not varied:
        return 0.0
    counts = np.array([len(side) for side in varied])
    variances = np.array([side.var(ddof=1) for side in varied]) / counts
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return float(stdtrit(freedom, 1 - _TAIL) * np.sqrt(variances.sum()))
