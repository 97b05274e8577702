"""A plain config as Python text. MMEngine formats it with yapf, which takes up to a minute over a long path."""

from collections.abc import Mapping
from keyword import iskeyword
from math import isfinite
from os import PathLike
from typing import Any

from mmengine.config import Config

from mmnight.upstream.templates import inert_literal

_WIDTH, _INDENT = 120, 4


class PlainConfig(Config):
    @property
    def pretty_text(self) -> str:
        return ''.join(f'{_text(f"{key} = ", value, 0)}\n' for key, value in sorted(self.to_dict().items()))


def _text(label: str, value: Any, indent: int | None) -> str:
    """On one line if that fits or `indent` is None, and else with a line for each item."""
    if isinstance(value, Mapping):
        named = all(map(_is_keyword_argument, value))
        opening, closing = ('dict(', ')') if named else '{}'
        items = [(f'{key}=' if named else f'{_literal(key)}: ', item) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        opening, closing = '[]' if isinstance(value, list) else '()'
        items = [('', item) for item in value]
    else:
        return label + _literal(value)
    comma = ',' if isinstance(value, tuple) and len(value) == 1 else ''
    line = label + opening + ', '.join(_text(*item, None) for item in items) + comma + closing
    if indent is None or indent + len(line) < _WIDTH:
        return line
    lines = (f'{" " * (indent + _INDENT)}{_text(*item, indent + _INDENT)},\n' for item in items)
    return f'{label}{opening}\n{"".join(lines)}{" " * indent}{closing}'


def _is_keyword_argument(key: object) -> bool:
    """Python rewrites some letters beyond ASCII in an identifier, and lets nothing be called `__debug__`."""
    return isinstance(key, str) and key.isascii() and key.isidentifier() and not iskeyword(key) and key != '__debug__'


def _literal(value: object) -> str:
    if isinstance(value, float) and not isfinite(value):
        return f"float('{value}')"
    return inert_literal(str(value) if isinstance(value, str | PathLike) else value)
