"""The night images whose style the Fourier transform borrows."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from mmnight.datasets.domains import Styles, style_domain
from mmnight.datasets.images import DamageAllowance, Pixels, read_image, resize
from mmnight.errors import UserError
from mmnight.methods import fourier


@contextmanager
def _one_thread() -> Iterator[None]:
    """As in a loader worker. A matrix product's rounding depends on its threads, and a sample must not."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class StyleBank:
    """Restyles images after a random style image, and keeps the most recently used amplitude windows."""

    def __init__(self, styles: Styles, betas: float | Sequence[float], cache_mb: float = 128) -> None:
        self.betas = tuple(betas) if isinstance(betas, Sequence) else (betas,)
        if not self.betas or not all(0 <= beta <= 1 for beta in self.betas):
            raise UserError(f'betas must be one or more numbers from 0 to 1, not {betas}.')
        self.paths = style_domain(styles).require_frames(labelled=False).paths
        self.cached_bytes = 0
        self._capacity = cache_mb * 2**20
        self._cache: OrderedDict[tuple[int, int, int], torch.Tensor] = OrderedDict()
        self._damage = DamageAllowance(len(self.paths))

    def draw(self) -> tuple[int, float]:
        """A random style and beta."""
        return np.random.randint(len(self.paths)), self.betas[np.random.randint(len(self.betas))]

    def stylise(self, image: Pixels, style: int, beta: float) -> Pixels:
        height, width = image.shape[:2]
        pixels = torch.from_numpy(np.require(image, requirements=['C', 'W']))
        with _one_thread():
            amplitude = self._damage.first_readable(style, lambda index: self._amplitude(index, height, width))
            return fourier.stylise(pixels, amplitude, fourier.half_width(beta, height, width)).numpy()

    def _amplitude(self, style: int, height: int, width: int) -> torch.Tensor:
        key = style, height, width
        if key in self._cache:
            self._cache.move_to_end(key)
            return self._cache[key]
        pixels = torch.from_numpy(resize(read_image(str(self.paths[style])), width, height))
        amplitude = self._cache[key] = fourier.amplitude(pixels, fourier.half_width(max(self.betas), height, width))
        self.cached_bytes += amplitude.nbytes
        while self.cached_bytes > self._capacity:
            self.cached_bytes -= self._cache.popitem(last=False)[1].nbytes
        return amplitude
