"""A file that is valid after each piece that is added, so that a long job can stop at any time."""

from contextlib import suppress
from pathlib import Path


class GrowingFile:
    """Each piece is added whole or not at all. `ending` always comes last, as the bracket that closes a JSON list."""

    def __init__(self, path: Path, ending: bytes = b'') -> None:
        self._path, self._ending, self._size = path, ending, 0

    def append(self, piece: bytes) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._write(piece)
        except BaseException:
            with suppress(OSError):
                self._write(b'') if self._size else self._path.unlink()  # this needs no new space
            raise
        self._size += len(piece)

    def _write(self, piece: bytes) -> None:
        with self._path.open('r+b' if self._size else 'wb') as file:
            file.seek(self._size)
            file.write(piece + self._ending)
            file.truncate()
