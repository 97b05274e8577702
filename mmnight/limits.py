"""The largest inputs that are accepted. Each is well above real use, and is checked before the costly work."""

import os
from pathlib import Path

from mmnight.errors import UserError

MOST_PIXELS = 80_000_000  # an 8K frame has 33 million
MOST_BOXES_PER_IMAGE = 10_000
MOST_JSON_MB = 4000  # BDD100K's training labels take 1,450
MOST_FRAMES = 2_000_000  # that a label file may declare without listing them
MOST_XML_MB = 1000  # CVAT's, for a whole data set
MOST_TEXT_MB = 32  # one image's XML or YOLO file, or a split's list
MOST_YAML_MB = 1


def require_within(path: str | Path, megabytes: int) -> None:
    if (size := os.stat(path).st_size) > megabytes * 10**6:  # noqa: PTH116  (pathlib is slower)
        raise UserError(f'{path} takes {size / 10**6:,.0f} MB, and the limit for such a file is {megabytes:,} MB.')


def read_within(path: str | Path, megabytes: int) -> bytes:
    require_within(path, megabytes)
    with open(path, 'rb', buffering=0) as file:  # noqa: PTH123
        return file.readall()
