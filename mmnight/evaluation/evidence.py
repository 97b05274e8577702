"""What can be said of a domain that has no labels: what each run finds there, and where two disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmnight.datasets.records import Records
from mmnight.evaluation.comparison import Comparison
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.lineage import Group
from mmnight.evaluation.matches import match
from mmnight.evaluation.mistakes import find_mistakes
from mmnight.evaluation.stored_runs import StoredRun


@dataclass(frozen=True)
class Sightings:
    """A group's lowest seed, at the threshold of its best F1 on the source."""

    group: Group
    min_score: float
    detections: Detections

    def per_frame(self, frames: Records) -> dict[str, float]:
        counts = np.bincount(self.detections.labels, minlength=len(frames.classes)) / len(frames)
        return dict(zip(frames.classes, counts.tolist(), strict=True))


@dataclass(frozen=True)
class Evidence:
    name: str  # the domain's
    frames: Records
    source_rates: dict[str, float]  # each class's labelled boxes per frame of the source
    baseline: Sightings
    others: list[Sightings]


def gather(name: str, frames: Records, source: Comparison) -> Evidence | None:
    """None unless the baseline and another group have both scored the source and looked at these frames."""
    found = []
    for entry in (entry for entry in source.entries if entry.group.saw(name)):
        every, least = entry.group.runs[0].detections(name, frames), entry.mistakes.min_score
        found.append(Sightings(entry.group, least, every.take(every.scores >= least)))
    if len(found) < 2 or source.baseline is None or found[0].group is not source.baseline.group:
        return None
    rates = {label: count / len(source.truth) for label, count in source.truth.box_counts().items()}
    return Evidence(name, frames, rates, found[0], found[1:])


def confident_detections(run: StoredRun, name: str, source: str, frames: Mapping[str, Records]) -> Detections:
    """What a run finds in a domain, at the threshold of its best F1 on the source."""
    scored, every = run.detections(source, frames[source]), run.detections(name, frames[name])
    return every.take(every.scores >= find_mistakes(frames[source], scored, match(frames[source], scored)).min_score)


def as_labels(frames: Records, detections: Detections) -> Records:
    own = detections.take(np.argsort(detections.owners, kind='stable'))
    corners = np.hstack([own.boxes[:, :2], own.boxes[:, :2] + own.boxes[:, 2:]])
    areas, ignored = own.boxes[:, 2:].prod(axis=1), np.zeros(len(corners), bool)
    return replace(frames, owners=own.owners, boxes=corners, areas=areas, labels=own.labels, ignored=ignored)


def unmatched(frames: Records, own: Detections, other: Detections) -> NDArray[np.bool_]:
    """Which of `own` have no partner among the others: one of their class, at an IoU of 0.5."""
    lonely = np.ones(len(own.scores), bool)
    if len(own.scores) and len(other.scores):
        for matches in match(as_labels(frames, other), own):
            lonely[matches.places[matches.hits[0]]] = False
    return lonely


def most_disputed(frames: Records, lonely_owners: Sequence[NDArray[np.int64]], count: int) -> list[int]:
    """The frames with the most boxes that only one side has, if they have any."""
    disputes = np.bincount(np.concatenate(lonely_owners), minlength=len(frames))
    return [frame for frame in np.argsort(-disputes, kind='stable')[:count].tolist() if disputes[frame]]
