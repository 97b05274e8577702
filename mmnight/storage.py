"""Where caches live, and how every file is written: whole or not at all."""

import hashlib
import itertools
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mmnight.errors import UserError


def cache_dir(kind: str) -> Path:
    """The folder for one kind of cached file, under `MMNIGHT_CACHE`."""
    return Path(os.environ.get('MMNIGHT_CACHE') or '~/.cache/mmnight').expanduser() / kind


def digest(data: Any) -> str:
    """A stable 16-digit hash of plain data."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open('rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()[:16]


def first_free(path: Path) -> Path:
    """`a.png`, or else `a2.png`, `a3.png` and so on."""
    numbered = (path.with_stem(f'{path.stem}{number}') for number in itertools.count(2))
    return next(free for free in itertools.chain([path], numbered) if not free.exists())


def new_file(path: str | Path, *suffixes: str) -> Path:
    """What `--out` names, which must not exist."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in suffixes:
        raise UserError(f'--out needs a name that ends in {" or ".join(suffixes)}, not {path}.')
    if path.exists():
        raise UserError(f'{path} exists, and nothing is overwritten. Give another --out.')
    return path


def require_empty(folder: Path, flag: str) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f'{folder} is not an empty folder, and nothing is overwritten. Give another {flag}.')


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{path.name}.{uuid.uuid4().hex[:8]}.partial')
    try:
        with partial.open('wb') as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path) -> None:
    """Those that a killed process left. No other process may be writing there."""
    for partial in folder.rglob('.*.partial'):
        partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_json(path: Path, data: Any) -> None:
    write_bytes(path, json.dumps(data, indent=2).encode() + b'\n')
