"""`mmnight inspect`."""

from pathlib import Path
from typing import Any

from mmnight.datasets.copies import find_copies
from mmnight.datasets.fingerprints import fingerprints_of
from mmnight.datasets.readers import survey
from mmnight.datasets.readers.base import DataSet
from mmnight.datasets.summary import image_problems, summarise

_EXAMPLES = 5


def inspect(path: str | Path, *, release: str | None = None) -> dict[str, Any]:
    """A data set's `format` and label `release`, and under `splits` what each holds and what is wrong with it.

    It works on labels alone. Images that are there are read once, to find damage and copies of validation frames.
    Videos are sampled into the cache, where training finds them, and described under `videos`. Files that are left out
    harmlessly are counted under `unused`, and `examples` names the first few files of each reason.
    """
    dataset = survey(path, release)
    report: dict[str, Any] = {'format': dataset.format, 'release': None, 'splits': {}}
    for split, read in dataset.splits.items():
        records = read()
        report['release'] = report['release'] or records.release
        report['splits'][split] = summarise(records)
        report['splits'][split]['problems'] |= image_problems(records)
    left_out = {**dataset.problems, **dataset.unused_files()}
    if copies := _also_in_val(dataset):
        problems, left_out['also_in_val'] = report['splits']['train']['problems'], copies
        problems['also_in_val'] = problems.get('also_in_val', 0) + len(copies)
    report['label_files'], report['unused'] = dataset.label_files, dataset.unused
    report['examples'] = {reason: list(files[:_EXAMPLES]) for reason, files in left_out.items()}
    return report | ({'videos': dataset.footage.summary()} if dataset.footage else {})


def _also_in_val(dataset: DataSet) -> list[str]:
    """The names of the training frames that show the same picture as a validation frame."""
    if not {'train', 'val'} <= dataset.splits.keys():
        return []
    train, val = (dataset.splits[split]() for split in ('train', 'val'))
    return train.names[find_copies(*(fingerprints_of(own.paths.tolist()) for own in (train, val))) >= 0].tolist()
