"""What every reader gives back, and the plumbing that they share."""

import codecs
import itertools
import mmap
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from mmnight.datasets.files import OWN_OUTPUT, is_image, walk
from mmnight.datasets.footage import Footage
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.limits import MOST_JSON_MB, MOST_TEXT_MB, MOST_YAML_MB, read_within, require_within

SPLITS = ('train', 'val', 'test')
_DRAFTS = 'drafts.json'  # the detections that `sample` writes for a person to correct
_SPLIT_WORD = re.compile(r'(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])')


FilesByReason = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class DataSet:
    """A recognised data set. A split's labels are parsed only when it is called."""

    format: str
    splits: Mapping[str, Callable[[], Records]]
    footage: Footage | None = None  # the videos that its frames came from
    label_files: int = 0  # those that are read, with their lists of images and classes
    problems: FilesByReason = field(default_factory=dict)  # files that are left out, and count against a split
    unused_files: Callable[[], FilesByReason] = dict  # those that are left out harmlessly

    @property
    def unused(self) -> dict[str, int]:
        """How many files are left out harmlessly, by reason."""
        return {reason: len(files) for reason, files in self.unused_files().items()}


@dataclass(frozen=True)
class Listing:
    """What a reader is given: the files under a folder, or the one file that the user named."""

    root: Path
    files: Sequence[str]
    skipped: FilesByReason = field(default_factory=dict)  # what `walk` passed over
    is_file: bool = False
    release: str | None = None  # the labels to read, where a format has several

    @classmethod
    def of(cls, path: Path) -> 'Listing':
        if not path.is_dir():
            return cls(path.parent, [path.name], is_file=True)
        skipped = defaultdict(list)
        files = list(walk(path, lambda reason, file: skipped[reason].append(file)))
        if _DRAFTS in files:
            files.remove(_DRAFTS)
            skipped[OWN_OUTPUT].append(_DRAFTS)
        return cls(path, files, dict(skipped))

    @cached_property
    def images(self) -> list[str]:
        return list(filter(is_image, self.files))

    @property
    def default_split(self) -> str:
        """The split of labels that name none."""
        return 'val' if self.is_file else 'train'

    def ending_in(self, *suffixes: str) -> list[str]:
        """The files that are not images and have one of these endings, in any letter case."""
        return [file for file in self._others if file.lower().endswith(suffixes)]

    @cached_property
    def _others(self) -> list[str]:
        return list(itertools.filterfalse(set(self.images).__contains__, self.files))


class Split(NamedTuple):
    read: Callable[[], Records]
    images: Collection[str] = ()  # those that should have a record in it


@dataclass(frozen=True)
class Layout:
    """What a reader gives back: its splits, and the files that it answers for."""

    format: str
    splits: Mapping[str, Split]
    labels: Collection[str] = ()  # the label files that it reads, with their lists of images and classes
    unused: FilesByReason = field(default_factory=dict)  # files of its format that it has no need of
    unlabelled: Collection[str] = ()  # images and videos that are used as they are
    footage: Footage | None = None


@lru_cache(maxsize=4096)
def split_of(path: str) -> str | None:
    """The split that a relative path names last: 'valid/a' and 'annotations/instances_val2017' give 'val'."""
    words = _SPLIT_WORD.findall(path.lower())
    return ''.join(words[-1]) if words else None


def folder_of(file: str) -> str:
    return file.rpartition('/')[0]


def head_of(path: str | Path, size: int = 1 << 20) -> bytes:
    """Enough of a file to tell its kind, whatever its encoding. It is empty if the file cannot be read."""
    try:
        with open(path, 'rb') as file:  # noqa: PTH123  (pathlib is slower)
            return file.read(size).replace(b'\0', b'').lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16 + b' \t\r\n')
    except OSError:
        return b''


def mapped(path: Path) -> mmap.mmap:
    """A label file that is not empty, for searching without loading it."""
    require_within(path, MOST_JSON_MB)
    with path.open('rb') as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def read_text(path: str | Path, megabytes: int = MOST_TEXT_MB) -> str:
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


def read_json(path: str | Path, schema: Any, what: str) -> Any:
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
