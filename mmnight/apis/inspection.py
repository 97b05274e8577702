"""`mmnight inspect`."""

from pathlib import Path
from typing import Any

from mmnight.datasets.readers import open_dataset
from mmnight.datasets.summary import image_problems, summarise


def inspect(path: str | Path, *, release: str | None = None) -> dict[str, Any]:
    """A data set's `format` and label `release`, and under `splits` what each holds and what is wrong with it.

    It works on labels alone. Of the images that are there, only the headers are read. Videos are sampled into the
    cache, where training finds them, and described under `videos`.
    """
    dataset = open_dataset(path, release)
    report: dict[str, Any] = {'format': dataset.format, 'release': None, 'splits': {}}
    for split, read in dataset.splits.items():
        records = read()
        report['release'] = report['release'] or records.release
        report['splits'][split] = summarise(records)
        report['splits'][split]['problems'] |= image_problems(records)
    return report | ({'videos': dataset.footage.summary()} if dataset.footage else {})
