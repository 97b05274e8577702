"""Finding the files of a data set."""

import logging
import os
from collections.abc import Callable, Iterator, Set
from pathlib import Path

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')
OUTPUT_MARKER = '.mmnight-output'  # in a folder that a command of ours wrote
HIDDEN, OWN_OUTPUT, UNREADABLE_FOLDER = 'hidden_file', 'mmnight_output', 'unreadable_folder'
_OUTPUT_SIGNS = ({OUTPUT_MARKER}, *({a, b} for a in ('run.json', 'metrics.json') for b in ('config.py', '.lock')))
log = logging.getLogger(__name__)


def walk(root: Path, skipped: Callable[[str, str], None] | None = None) -> Iterator[str]:
    """Every file under a folder, as a relative path with forward slashes, in a fixed order. Links are followed once.

    It passes over hidden files, the `__MACOSX` folders of zip archives, and subfolders that hold our own output.
    `skipped(reason, path)` is called for each such file, and for each folder that cannot be listed.
    """

    def relative(folder: str) -> str:
        return ''.join(f'{part}/' for part in Path(folder).relative_to(root).parts)

    def unreadable(error: OSError) -> None:
        if skipped:
            skipped(UNREADABLE_FOLDER, relative(error.filename) or './')
        elif isinstance(error, PermissionError):
            log.warning('%s cannot be listed, and is left out: %s.', error.filename, error.strerror)

    seen, reasons = set(), dict[str, str]()
    for folder, subfolders, files in os.walk(root, onerror=unreadable, followlinks=True):
        prefix = relative(folder)
        reason = reasons.pop(prefix, '') or (OWN_OUTPUT if prefix and _is_output(set(files)) else '')
        if reason:  # it is entered only to count its files, and none of its links is followed
            subfolders[:] = [name for name in subfolders if skipped and not Path(folder, name).is_symlink()]
        else:
            seen.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if (skipped or not _is_hidden(name)) and os.path.realpath(Path(folder, name)) not in seen
        )
        reasons |= {f'{prefix}{name}/': reason or (HIDDEN if _is_hidden(name) else '') for name in subfolders}
        for name in sorted(files):
            if not reason and name[0] != '.':
                yield prefix + name
            elif skipped:
                skipped(reason or HIDDEN, prefix + name)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def _is_hidden(folder: str) -> bool:
    return folder.startswith(('.', '__MACOSX'))


def _is_output(files: Set[str]) -> bool:
    return any(signs <= files for signs in _OUTPUT_SIGNS)
