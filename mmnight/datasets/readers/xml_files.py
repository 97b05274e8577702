"""Reading XML label files."""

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


def number(text: str | None, tag: str) -> float:
    try:
        return float(text or '')
    except ValueError:
        raise ValueError(f'<{tag}> is {text!r}, not a number') from None
