"""What every reader gives back, and the plumbing that they share."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from mmnight.datasets.footage import Footage
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.limits import MOST_JSON_MB, MOST_TEXT_MB, MOST_YAML_MB, read_within

SPLITS = ('train', 'val', 'test')
_SPLIT_WORD = re.compile(r'(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])')


@dataclass(frozen=True)
class DataSet:
    """A recognised data set. A split's labels are parsed only when it is called."""

    format: str
    splits: Mapping[str, Callable[[], Records]]
    footage: Footage | None = None  # the videos that its frames came from


def split_of(path: str) -> str | None:
    """The split that a relative path names last: 'valid/a' and 'annotations/instances_val2017' give 'val'."""
    words = _SPLIT_WORD.findall(path.lower())
    return ''.join(words[-1]) if words else None


def folder_of(file: str) -> str:
    return file.rpartition('/')[0]


def head_of(path: Path) -> bytes:
    """Enough of a file to tell its kind."""
    with path.open('rb') as file:
        return file.read(1 << 20)


def read_text(path: Path, megabytes: int = MOST_TEXT_MB) -> str:
    try:
        return read_within(path, megabytes).decode('utf-8-sig')
    except UnicodeDecodeError:
        raise UserError(f'{path} is not text in UTF-8. Save it in that encoding.') from None


class _TextLoader(yaml.BaseLoader):
    """Every scalar stays text, so that a class may be called `no` or `1`. A repeated key would lose its first value."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if repeated := [key for key in keys if keys[key] > 1]:
            raise yaml.YAMLError(f"it has the key '{repeated[0]}' twice.")
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(read_text(path, MOST_YAML_MB), _TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f'{path} is not valid YAML: {" ".join(str(error).split())}') from None


def read_json(path: Path, schema: Any, what: str) -> Any:
    """Decode a file into the fields that `schema` names, skipping all others."""
    try:
        content = read_within(path, MOST_JSON_MB).removeprefix(codecs.BOM_UTF8)
        return msgspec.json.decode(content, type=schema, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f'{path} does not hold {what}: {error}.') from None
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise UserError(f'{path} is not complete JSON in UTF-8: {error}.') from None
    except OSError as error:
        raise UserError(f'{path} cannot be read: {error.strerror}.') from None
