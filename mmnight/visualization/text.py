"""Text in any script, as pixels."""

import itertools
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from mmnight.datasets.images import Pixels
from mmnight.quoting import printable

Colour = tuple[int, ...]
_BUNDLED = Path(matplotlib.get_data_path())
_FONT = str(_BUNDLED / 'fonts/ttf/DejaVuSans.ttf')


def legible(text: str, stand_in: str) -> str:
    """The text, with `stand_in` for each run of characters that cannot be drawn."""
    font = _font_for(text := printable(text))
    runs = itertools.groupby(text, key=lambda character: _has(font, character))
    return ''.join(''.join(run) if drawn else stand_in for drawn, run in runs)


@lru_cache(maxsize=1024)
def render(text: str, size: int, ink: Colour, ground: Colour) -> Pixels:
    """One line with a small margin. Its height follows from `size` alone. The array is read-only."""
    font, margin = ImageFont.truetype(_font_for(text), size), round(size / 4)
    line = Image.new('RGB', (round(font.getlength(text)) + 2 * margin, round(size * 1.3)), ground)
    ImageDraw.Draw(line).text((margin, size), text, ink, font, anchor='ls')
    return np.asarray(line)


@lru_cache(maxsize=1024)
def _font_for(text: str) -> str:
    """DejaVu Sans, or else an installed font that has every character, as for Chinese or Bengali."""
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.style != 'normal', font.weight != 400))
    installed = (font.fname for font in fonts if not Path(font.fname).is_relative_to(_BUNDLED))
    return next((font for font in itertools.chain([_FONT], installed) if _has(font, text)), _FONT)


def _has(font: str, text: str) -> bool:
    face = font_manager.get_font(font)
    return all(face.get_char_index(ord(character)) for character in text)
