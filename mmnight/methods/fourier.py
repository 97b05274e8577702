"""Fourier style (eq. 4): keep an image's phase, and take its low-frequency amplitude from another.

Only a window of frequencies -b..b changes, so no full FFT is needed. The result is the image plus the
inverse transform of the change, and down the columns both transforms are thin matrix products. A real
image's spectrum is symmetric, so the vertical frequencies 0..b are enough.

Images are uint8 tensors of shape (H, W, C). Windows are (vertical frequency, horizontal frequency, C).
"""

import math
from functools import lru_cache

import torch
from torch import Tensor

# Rows go through in strips whose fp32 copy stays in a core's cache; a whole fp32 frame would not.
_STRIP_VALUES = 1 << 18
# Below this share of the mean's amplitude a coefficient is fp32 rounding, and has no phase to keep.
_ROUNDING = 1e-7


def half_width(beta: float, height: int, width: int) -> int:
    """b, in cycles per image: 7 for beta = 0.01 at 720p."""
    return math.floor(beta * min(height, width))


def amplitude(style: Tensor, b: int) -> Tensor:
    """All that `stylise` needs of a style image, for any half-width up to b."""
    return _spectrum(style, b).abs()


def stylise(image: Tensor, style_amplitude: Tensor, b: int) -> Tensor:
    """Eq. 4, rounded and clipped to uint8. The style must have had the image's size."""
    spectrum = _spectrum(image, b)
    wanted = style_amplitude[: len(spectrum), _signed_frequencies(b, image.shape[1])]
    found = spectrum.abs()
    phase = torch.where(found > _ROUNDING * found[0, 0], spectrum / found, 1)
    return _add_inverse(image, wanted * phase - spectrum, b)


def _signed_frequencies(b: int, size: int) -> list[int]:
    """0, 1, ..., b, -b, ..., -1: the FFT's order, in which they also index any wider window."""
    return [*range(min(b, size // 2) + 1), *range(-min(b, (size - 1) // 2), 0)]


@lru_cache(maxsize=32)
def _column_basis(height: int, b: int) -> Tensor:
    """The real parts, then the imaginary parts, of the DFT's first rows: (2(b + 1), H)."""
    frequencies = torch.arange(min(b, height // 2) + 1, dtype=torch.float64)
    angles = torch.outer(frequencies, torch.arange(height, dtype=torch.float64)) * (-2 * math.pi / height)
    return torch.cat([angles.cos(), angles.sin()]).float()


def _strips(image: Tensor) -> list[slice]:
    step = max(1, _STRIP_VALUES // image[0].numel())
    return [slice(top, top + step) for top in range(0, len(image), step)]


def _spectrum(image: Tensor, b: int) -> Tensor:
    height, width, channels = image.shape
    basis, rows = _column_basis(height, b), image.flatten(1)
    columns = torch.zeros(len(basis), width * channels)
    for strip in _strips(image):
        columns.addmm_(basis[:, strip], rows[strip].float())
    real, imaginary = columns.view(2, -1, width, channels)
    return torch.fft.fft(torch.complex(real, imaginary), dim=1)[:, _signed_frequencies(b, width)]


def _add_inverse(image: Tensor, change: Tensor, b: int) -> Tensor:
    height, width, channels = image.shape
    padded = change.new_zeros(len(change), width, channels)
    padded[:, _signed_frequencies(b, width)] = change / height
    padded[1 : (height + 1) // 2] *= 2  # these rows stand for their negative frequencies too
    across = torch.fft.ifft(padded, dim=1)
    columns = torch.cat([across.real, across.imag]).flatten(1)
    columns[0] += 0.5  # the constant term, so that casting rounds

    basis, rows = _column_basis(height, b), image.flatten(1)
    result = torch.empty_like(rows)
    for strip in _strips(image):
        pixels = rows[strip].float().addmm_(basis[:, strip].T, columns).clamp_(0, 255)
        result[strip] = pixels.short()  # two vectorised casts are faster than one straight to uint8
    return result.view(image.shape)
