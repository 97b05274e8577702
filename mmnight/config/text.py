"""A plain config as Python text. MMEngine formats it with yapf, which takes up to a minute over a long path."""

from collections.abc import Mapping
from keyword import iskeyword
from math import isfinite
from typing import Any

from mmengine.config import Config

_WIDTH, _INDENT = 120, 4


class PlainConfig(Config):
    @property
    def pretty_text(self) -> str:
        return ''.join(f'{_text(f"{key} = ", value, 0)}\n' for key, value in sorted(self.to_dict().items()))


def _text(label: str, value: Any, indent: int | None) -> str:
    """On one line if that fits or `indent` is None, and else with a line for each item."""
    if isinstance(value, Mapping):
        named = all(isinstance(key, str) and key.isidentifier() and not iskeyword(key) for key in value)
        opening, closing = ('dict(', ')') if named else '{}'
        items = [(f'{key}=' if named else f'{key!r}: ', item) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        opening, closing = '[]' if isinstance(value, list) else '()'
        items = [('', item) for item in value]
    else:
        return f"{label}float('{value}')" if isinstance(value, float) and not isfinite(value) else f'{label}{value!r}'
    comma = ',' if isinstance(value, tuple) and len(value) == 1 else ''
    line = label + opening + ', '.join(_text(*item, None) for item in items) + comma + closing
    if indent is None or indent + len(line) < _WIDTH:
        return line
    lines = (f'{" " * (indent + _INDENT)}{_text(*item, indent + _INDENT)},\n' for item in items)
    return f'{label}{opening}\n{"".join(lines)}{" " * indent}{closing}'
