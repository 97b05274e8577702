"""`mmnight sample`."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmnight.apis.findings import scored_frames
from mmnight.datasets.coco_writing import write_coco
from mmnight.datasets.readers import reading_once, split_format
from mmnight.datasets.variety import varied
from mmnight.errors import UserError
from mmnight.evaluation.drafts import DRAFTS_FILE, as_drafts, pooled_evenly
from mmnight.evaluation.evidence import confident_detections
from mmnight.evaluation.lineage import group_runs
from mmnight.evaluation.protocols import domains_of, moved_paths
from mmnight.evaluation.stored_runs import StoredRun
from mmnight.evaluation.sufficiency import FEWEST_IMAGES, FEWEST_RIDES, count_rides
from mmnight.storage import require_empty

log = logging.getLogger(__name__)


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

    The drafts are what the run or its starting weights found, so that neither is favoured where a draft is kept.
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
        raise UserError(f'{run} held out no unlabelled frames, and its log says why. Those are what is drafted.')
    groups, names = group_runs([stored]), domains_of([stored])
    known = scored_frames(groups, moved_paths([stored], source, targets))
    usable = [name for name in names if all(g.saw(name) and g.scored(names[0]) for g in groups)]
    if not (usable := [name for name in usable if (known[name].paths != '').all()]):
        raise UserError(
            f"Drafts need the held-out frames of {run}, and its starting weights' detections in start/. "
            'If the frames have moved, give --target PATH.'
        )

    frames = known[usable[-1]]
    before, after = (confident_detections(group.runs[0], usable[-1], names[0], known) for group in groups)
    drafts = as_drafts(frames, pooled_evenly(frames, before, after))
    drafts = drafts.keep_images(np.isin(np.arange(len(frames)), varied(frames.paths.tolist(), count)))
    if len(drafts) < FEWEST_IMAGES or count_rides(drafts) < FEWEST_RIDES:
        log.warning(
            f'These are {len(drafts)} frames of {count_rides(drafts)} rides. Labelled, they give scores but no '
            f'verdict, which takes {FEWEST_IMAGES} of {FEWEST_RIDES}. Raise --count, or hold out more rides.'
        )
    for name, path in zip(drafts.names.tolist(), drafts.paths.tolist(), strict=True):
        (copy := folder / 'images' / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    write_coco(folder / DRAFTS_FILE, drafts)
    return Sample(folder / DRAFTS_FILE, len(drafts), len(drafts.boxes))
