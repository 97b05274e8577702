"""`mmnight sample`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmnight.apis.findings import find
from mmnight.datasets.coco_writing import write_coco
from mmnight.datasets.readers import reading_once, split_format
from mmnight.datasets.records import Records
from mmnight.datasets.summary import read_sizes
from mmnight.datasets.variety import varied
from mmnight.errors import UserError
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.evidence import as_labels, unmatched
from mmnight.evaluation.lineage import group_runs
from mmnight.evaluation.stored_runs import StoredRun
from mmnight.storage import require_empty


@dataclass(frozen=True)
class Sample:
    drafts: Path  # the COCO file; the frames are in `images/` beside it
    frames: int
    boxes: int


@reading_once()
def sample(
    run: str | Path,
    out: str | Path,
    *,
    count: int = 200,
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
) -> Sample:
    """Write varied held-out frames of a run's unlabelled target, with draft boxes as COCO, for a labelling tool.

    The drafts are what the run or its starting weights found, so that neither is favoured where they go uncorrected.
    `source` and `targets` are as for `report`.
    """
    if count < 1:
        raise UserError(f'--count must be 1 or more, not {count}.')
    require_empty(folder := Path(out).expanduser(), '--out')
    stored = StoredRun.open(Path(run).expanduser())
    for domain in stored.domains.values():
        if folder.resolve().is_relative_to(split_format(domain.path)[1].resolve()):
            raise UserError(f'{folder} is inside {domain.path}, where training would find it. Give another --out.')
    if not any(map(stored.saw, stored.metrics)):
        raise UserError(f'{run} held out no unlabelled frames. A run of `night`, or on videos, does.')
    if not (evidence := find(group_runs([stored]), source, targets).evidence):
        raise UserError(f"Drafts need the held-out frames of {run}, and its starting weights' detections in start/.")

    frames, before, after = evidence[-1].frames, evidence[-1].baseline.detections, evidence[-1].others[0].detections
    drafts = as_labels(frames, Detections.joined([after, before.take(unmatched(frames, before, after))]))
    drafts = _on_images(drafts.keep_images(np.isin(np.arange(len(frames)), varied(frames.paths.tolist(), count))))
    for name, path in zip(drafts.names.tolist(), drafts.paths.tolist(), strict=True):
        (copy := folder / 'images' / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    write_coco(folder / 'drafts.json', drafts)
    return Sample(folder / 'drafts.json', len(drafts), len(drafts.boxes))


def _on_images(drafts: Records) -> Records:
    """In whole pixels. A detector whose pipeline pads its input may put boxes on the padding."""
    boxes = drafts.boxes.round().clip(0, np.tile(read_sizes(drafts), 2)[drafts.owners])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return replace(drafts, boxes=boxes, areas=areas).keep_boxes(areas > 0)
