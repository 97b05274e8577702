"""What every reader gives back, and how each reads JSON."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mmnight.datasets.records import Records
from mmnight.errors import UserError

SPLITS = ('train', 'val', 'test')


@dataclass(frozen=True)
class DataSet:
    """A recognised data set. A split's labels are parsed only when it is called."""

    format: str
    splits: dict[str, Callable[[], Records]]


def read_json(path: Path, schema: Any, what: str) -> Any:
    """Decode a file into the fields that `schema` names, skipping all others."""
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=schema, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f'{path} does not hold {what}: {error}.') from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f'{path} is not complete JSON in UTF-8: {error}.') from None
    except OSError as error:
        raise UserError(f'{path} cannot be read: {error.strerror}.') from None
