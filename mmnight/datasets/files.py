"""Finding the files of a data set."""

import os
from collections.abc import Iterator
from pathlib import Path

IMAGE_SUFFIXES = ('.jpg', '.jpeg', '.png', '.bmp', '.webp', '.tif', '.tiff')


def walk(root: Path) -> Iterator[str]:
    """Every file under a folder, as a relative path with forward slashes, in a fixed order.

    Links are followed once. Hidden files and the `__MACOSX` folders of zip archives are passed over.
    """
    seen = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(('.', '__MACOSX')) and os.path.realpath(Path(folder, name)) not in seen
        )
        prefix = ''.join(f'{part}/' for part in Path(folder).relative_to(root).parts)
        yield from (prefix + name for name in sorted(files) if not name.startswith('.'))


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)
