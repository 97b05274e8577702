"""What every reader gives back, and the plumbing that they share."""

import codecs
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from mmnight.datasets.records import Records
from mmnight.errors import UserError

SPLITS = ('train', 'val', 'test')
_SPLIT_WORD = re.compile(r'(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])')


@dataclass(frozen=True)
class DataSet:
    """A recognised data set. A split's labels are parsed only when it is called."""

    format: str
    splits: Mapping[str, Callable[[], Records]]


def split_of(path: str) -> str | None:
    """The split that a relative path names last: 'valid/a' and 'annotations/instances_val2017' give 'val'."""
    words = _SPLIT_WORD.findall(path.lower())
    return ''.join(words[-1]) if words else None


def folder_of(file: str) -> str:
    return file.rpartition('/')[0]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding='utf-8-sig')
    except UnicodeDecodeError:
        raise UserError(f'{path} is not text in UTF-8. Save it in that encoding.') from None


class _TextLoader(yaml.BaseLoader):
    """Every scalar stays text, so that a class may be called `no` or `1`. A repeated key would lose its first value."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for place, key in enumerate(keys) if key in keys[:place]]:
            raise yaml.YAMLError(f"it has the key '{repeated[0]}' twice.")
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(read_text(path), _TextLoader)
    except yaml.YAMLError as error:
        raise UserError(f'{path} is not valid YAML: {" ".join(str(error).split())}') from None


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
