"""The draft labels that `sample` writes, and how to tell that nobody has finished correcting them.

Drafts are a detector's own output, so a score against them measures only agreement with that detector.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.domains import Domain
from mmnight.datasets.names import find_renamed
from mmnight.datasets.records import Records
from mmnight.datasets.summary import read_sizes
from mmnight.evaluation.detections import Detections, to_xywh
from mmnight.evaluation.evidence import as_labels, unmatched
from mmnight.evaluation.sufficiency import Uncorrected

DRAFTS_FILE = 'drafts.json'
_SAME_BOX = 1.1  # pixels: labelling tools round corners, and some count them from 1
_MANY_UNTOUCHED, _MOST_UNTOUCHED = 1 / 3, 0.7  # of the frames
_MOST_EMPTIED = 1 / 3  # of the draft boxes
_SHORTEST_TAIL, _CHANCE = 0.1, 0.001  # of the frames; and how likely such a tail may be in finished work


def pooled(frames: Records, first: Detections, second: Detections) -> Detections:
    """What either found. Where both found an object, the box is the first one's."""
    return Detections.joined([first, second.take(unmatched(frames, second, first))])


def pooled_evenly(frames: Records, before: Detections, after: Detections) -> Detections:
    """The two take turns to be first, frame by frame: a draft that is kept fits its detector perfectly."""
    turns = pooled(frames, after, before), pooled(frames, before, after)
    return Detections.joined([boxes.take(boxes.owners % 2 == turn) for turn, boxes in enumerate(turns)])


def as_drafts(frames: Records, detections: Detections) -> Records:
    """In whole pixels, and on the image. A detector whose pipeline pads its input may put boxes on the padding."""
    drafts = as_labels(frames, detections)
    boxes = drafts.boxes.round().clip(0, np.tile(read_sizes(drafts), 2)[drafts.owners])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return replace(drafts, boxes=boxes, areas=areas).keep_boxes(areas > 0)


def read_drafts(path: Path, truth: Records) -> Records | None:
    """The file's boxes on the frames of `truth`. None if it was saved again, since it may then hold corrections."""
    try:
        if (text := path.read_text('utf-8')) != json.dumps(json.loads(text), indent=2) + '\n':
            return None
    except ValueError:
        return None
    drafts = Domain(str(path), split='val').records().with_classes(truth.classes)
    frame_of = np.full(len(drafts), -1)
    for frame, place in enumerate(find_renamed(truth.names.tolist(), drafts.names.tolist())):
        if place is not None:
            frame_of[place] = frame
    boxes = Detections(frame_of[drafts.owners], drafts.labels, to_xywh(drafts.boxes), np.ones(len(drafts.boxes)))
    return as_labels(truth, boxes.take(boxes.owners >= 0))


def find_uncorrected(truth: Records, candidates: Sequence[Records]) -> Uncorrected | None:
    """None if the labels look finished. Any of `candidates` may have been the drafts.

    Finished labels keep many drafts and have some empty frames, but scattered, and not as the rule.
    """
    if not (candidates := [drafts for drafts in candidates if len(drafts.boxes)]):
        return None
    labelled, drafted = (np.bincount(own.owners, minlength=len(truth)) for own in (truth, candidates[0]))
    kept = (labelled > 0) & np.any([_same_frames(truth, drafts) for drafts in candidates], axis=0)
    emptied, telling = (labelled == 0) & (drafted > 0), (labelled > 0) | (drafted > 0)
    states = {'still hold just the draft boxes': kept, 'have no boxes, though the detector finds some': emptied}
    found = ', and '.join(f'{own.sum()} of {len(truth)} frames {state}' for state, own in states.items() if own.any())
    untouched = kept | emptied
    if untouched[telling].mean() >= _MOST_UNTOUCHED or drafted[emptied].sum() > _MOST_EMPTIED * drafted.sum():
        return Uncorrected(untouched, found, unfinished=True)
    for order in (np.argsort(truth.names), np.arange(len(truth))):
        frames = order[telling[order]]
        for ordered, end in ((frames, 'up to'), (frames[::-1], 'from')):
            if length := _unlikely_run(untouched[ordered]):
                found += f', among them every frame {end} {truth.names[ordered[length - 1]]}'
                return Uncorrected(untouched, found, unfinished=True)
    return Uncorrected(untouched, found, unfinished=False) if untouched[telling].mean() >= _MANY_UNTOUCHED else None


def _same_frames(truth: Records, drafts: Records) -> NDArray[np.bool_]:
    """Where no box was added, removed, moved or renamed. A class that was dropped throughout is no correction."""
    drafts = drafts.keep_boxes(np.isin(drafts.labels, truth.labels))

    def same(frame: int) -> bool:
        ours, theirs = truth.rows(frame), drafts.rows(frame)
        near = np.abs(truth.boxes[ours, None] - drafts.boxes[theirs]).max(axis=2) <= _SAME_BOX
        pairs = near & (truth.labels[ours, None] == drafts.labels[theirs])
        return bool(pairs.any(axis=0).all() and pairs.any(axis=1).all())

    return np.array([same(frame) for frame in range(len(truth))])


def _unlikely_run(untouched: NDArray[np.bool_]) -> int:
    """The length of the run of untouched frames at the start, if chance hardly explains it: people label in order."""
    length = int(np.argmin(untouched))
    chance = np.prod((untouched.sum() - np.arange(length)) / (len(untouched) - np.arange(length)))
    return length if length >= _SHORTEST_TAIL * len(untouched) and chance < _CHANCE else 0
