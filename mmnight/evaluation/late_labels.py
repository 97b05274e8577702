"""Scoring what runs found in held-out frames against labels that were made afterwards."""

import statistics
from dataclasses import replace

import numpy as np
from msgspec import structs

from mmnight.datasets.frames import load_frames
from mmnight.datasets.names import find_renamed, match_classes
from mmnight.datasets.records import Records
from mmnight.datasets.summary import read_sizes
from mmnight.errors import UserError
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.pictures import find_pictures, require_same_pictures
from mmnight.evaluation.scores import score
from mmnight.evaluation.stored_runs import StoredRun


def read_late_labels(run: StoredRun, name: str, frames: Records, path: str) -> Records:
    """The labels under the names of the run's own `frames`. An image is found by its name, or else by what it shows."""
    domain = structs.replace(run.domains[name], val=path)
    labelled = domain.require_frames(labelled=True)
    if unknown := [c for c in labelled.box_counts() if c not in match_classes(labelled.classes, frames.classes)]:
        raise UserError(
            f"{path} has boxes of the class '{unknown[0]}', and the detector has: {', '.join(frames.classes)}."
        )
    truth = load_frames(domain, {'classes': frames.classes})[0]
    places = find_renamed(truth.names.tolist(), frames.names.tolist())
    if None in places:
        shown = find_pictures(run.path, name, truth, frames)
        places = [by_content if place is None else place for place, by_content in zip(places, shown, strict=True)]
    if None in places:
        raise UserError(
            f'{path} labels {truth.names[places.index(None)]}, which is not among the frames that were held '
            'out. Label those that `mmnight sample` gave, or score others with `mmnight test --target-val`.'
        )
    known = [place for place in places if place is not None]
    if (resized := np.flatnonzero((read_sizes(truth) != frames.sizes[known]).any(axis=1))).size:
        width, height = frames.sizes[known][resized[0]]
        raise UserError(
            f'{truth.paths[resized[0]]} was {width}x{height} when it was held out. Export it without resizing.'
        )
    if len(set(known)) < len(known):
        raise UserError(f'{path} labels the frame {frames.names[statistics.mode(known)]} twice. Keep one of them.')
    truth = replace(truth, names=frames.names[known])
    require_same_pictures(run.path, name, truth)
    return truth


def with_late_scores(group: Group, name: str, truth: Records) -> Group:
    """Nothing is written to the runs' folders."""

    def scored(run: StoredRun) -> StoredRun:
        return replace(run, metrics=run.metrics | {name: score(truth, run.detections(name, truth), 'val')})

    return replace(group, runs=tuple(map(scored, group.runs))) if group.saw(name) else group
