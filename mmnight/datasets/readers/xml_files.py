"""Reading XML label files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from mmnight.errors import UserError
from mmnight.limits import MOST_TEXT_MB, read_within


def read_xml(path: str | Path, megabytes: int = MOST_TEXT_MB) -> ElementTree.Element:
    content = read_within(path, megabytes)
    if b'<!ENTITY' in content.replace(b'\0', b''):  # in UTF-16 too
        raise UserError(f'{path} declares XML entities, which are never expanded. Remove its DOCTYPE.')
    try:
        return ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two: an encoding that it lacks
        raise UserError(f'{path} is not complete XML: {error}.') from None


def numbers(get: Callable[[str], str | None], tags: Sequence[str]) -> list[float]:
    """`get` is an element's `findtext`, for its children, or its `get`, for its attributes."""
    try:
        return list(map(float, map(get, tags)))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return [number(get(tag), tag) for tag in tags]  # it names the one at fault


def number(text: str | None, tag: str) -> float:
    try:
        return float(text or '')
    except ValueError:
        raise ValueError(f'<{tag}> is {text!r}, not a number') from None
