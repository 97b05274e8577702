"""`mmnight inspect`."""

from pathlib import Path
from typing import Any

from mmnight.datasets.readers import survey
from mmnight.datasets.summary import image_problems, summarise

_EXAMPLES = 5


def inspect(path: str | Path, *, release: str | None = None) -> dict[str, Any]:
    """A data set's `format` and label `release`, and under `splits` what each holds and what is wrong with it.

    It works on labels alone. Of the images that are there, only the headers are read. Videos are sampled into the
    cache, where training finds them, and described under `videos`. Files that are left out harmlessly are counted
    under `unused`, and `examples` names the first few files of each reason.
    """
    dataset = survey(path, release)
    report: dict[str, Any] = {'format': dataset.format, 'release': None, 'splits': {}}
    for split, read in dataset.splits.items():
        records = read()
        report['release'] = report['release'] or records.release
        report['splits'][split] = summarise(records)
        report['splits'][split]['problems'] |= image_problems(records)
    left_out = {**dataset.problems, **dataset.unused_files()}
    report['label_files'], report['unused'] = dataset.label_files, dataset.unused
    report['examples'] = {reason: list(files[:_EXAMPLES]) for reason, files in left_out.items()}
    return report | ({'videos': dataset.footage.summary()} if dataset.footage else {})
