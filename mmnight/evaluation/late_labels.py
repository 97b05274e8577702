"""Scoring what runs found in held-out frames against labels that were made afterwards."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from mmnight.datasets.frames import load_frames
from mmnight.datasets.names import find_renamed, match_classes
from mmnight.datasets.records import Records
from mmnight.datasets.summary import read_sizes
from mmnight.errors import UserError
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.scores import score
from mmnight.evaluation.stored_runs import StoredRun


def read_late_labels(run: StoredRun, name: str, frames: Records, path: str) -> tuple[Records, tuple[str, ...]]:
    """The labels under the names of the run's own `frames`, and the names of the frames that got none."""
    domain = structs.replace(run.domains[name], val=path)
    labelled = domain.require_frames(labelled=True)
    if unknown := [c for c in labelled.box_counts() if c not in match_classes(labelled.classes, frames.classes)]:
        raise UserError(
            f"{path} has boxes of the class '{unknown[0]}', and the detector has: {', '.join(frames.classes)}."
        )
    truth = load_frames(domain, {'classes': frames.classes})[0]
    places = find_renamed(truth.names.tolist(), frames.names.tolist())
    if None in places:
        raise UserError(
            f'{path} labels {truth.names[places.index(None)]}, which is not among the frames that were held '
            'out. Keep the names that `mmnight sample` gave, or score other frames with `mmnight test --target-val`.'
        )
    known = [place for place in places if place is not None]
    if (resized := np.flatnonzero((read_sizes(truth) != frames.sizes[known]).any(axis=1))).size:
        width, height = frames.sizes[known][resized[0]]
        raise UserError(
            f'{truth.paths[resized[0]]} was {width}x{height} when it was held out. Export it without resizing.'
        )
    truth = replace(truth, names=frames.names[known])
    return truth, tuple(sorted(set(frames.names.tolist()) - set(truth.names.tolist())))


def with_late_scores(group: Group, name: str, truth: Records, left_out: tuple[str, ...]) -> Group:
    """Nothing is written to the runs' folders."""

    def scored(run: StoredRun) -> StoredRun:
        run = replace(run, left_out={name: left_out})
        return replace(run, metrics=run.metrics | {name: score(truth, run.detections(name, truth), 'val')})

    return replace(group, runs=tuple(map(scored, group.runs))) if group.saw(name) else group
