"""Making sure that no scored image is trained on."""

import hashlib
from collections.abc import Hashable, Sequence
from pathlib import Path

from mmnight.engine.inputs import Input
from mmnight.errors import UserError

_TAIL_BYTES = 512


def require_held_out(training: Sequence[Input], scored: Sequence[Input]) -> None:
    """Refuse to train on, or take a style from, any scored file or a copy of one under any name.

    Each fingerprint costs more than the last, and is taken only of the files that still match.
    """
    purposes = _purposes(training)
    suspects, held_out = list(purposes), list(_purposes(scored))
    for fingerprint in (_size, _tail, _content):
        trained, kept = ({file: fingerprint(Path(file)) for file in files} for files in (suspects, held_out))
        shared = set(trained.values()) & set(kept.values()) - {0}  # empty files are damaged, not copies
        suspects, held_out = ([file for file in marks if marks[file] in shared] for marks in (trained, kept))
    if suspects:
        original = next(file for file in held_out if kept[file] == trained[suspects[0]])
        raise UserError(
            f'{suspects[0]} ({purposes[suspects[0]]}) is the same image as {original}, which is scored '
            f'({len(suspects)} such). Keep validation frames out of the training images and the styles.'
        )


def _purposes(inputs: Sequence[Input]) -> dict[str, str]:
    """What each file is used for. A stand-in counts as its original too."""
    return {
        file: item.purpose
        for item in inputs
        for file in (*item.files.tolist(), *([] if item.labels is None else item.labels.paths.tolist()))
    }


def _size(file: Path) -> int:
    return file.stat().st_size


def _tail(file: Path) -> Hashable:
    with file.open('rb') as stream:
        stream.seek(max(0, (size := _size(file)) - _TAIL_BYTES))
        return size, stream.read()


def _content(file: Path) -> Hashable:
    return hashlib.sha256(file.read_bytes()).digest()
