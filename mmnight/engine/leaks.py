"""Keeping scored frames and training frames apart, by what they show.

Each function gives a config whose domains list the frames that they leave out, so every later reader agrees.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from mmnight.config.merging import Dict
from mmnight.datasets.copies import find_copies
from mmnight.datasets.domains import Domain
from mmnight.datasets.fingerprints import SIZE, fingerprints_of
from mmnight.datasets.footage import Footage
from mmnight.datasets.hold_out import find_labelled, without_drives_of
from mmnight.datasets.readers.unlabelled import Sampling
from mmnight.datasets.rides import ride_of
from mmnight.engine.history import History
from mmnight.engine.inputs import (
    Input,
    held_out_inputs,
    scored_inputs,
    training_inputs,
    with_scored_domains,
    with_training_domains,
)
from mmnight.errors import UserError

_MOST_TRAINED_ON = 0.01  # of a labelled set; with more copies than this, the rest is suspect too
log = logging.getLogger(__name__)


def training_on_every_frame(config: Dict) -> Dict:
    """Without the frames that an earlier run of this config left out of training."""
    return with_training_domains(config, lambda domain: dict(left_out=()) if domain.left_out else {})


def without_scored_frames(config: Dict, scored: Sequence[Input]) -> Dict:
    """A frame that is a copy of a scored one is not trained on, pseudo-labelled or used as a style."""
    parts = [item.fingerprints() for item in scored]
    prints = np.vstack([np.zeros((0, SIZE), np.uint8), *(own for own, _ in parts)])
    origins = [(item, frame) for item, (_, frames) in zip(scored, parts, strict=True) for frame in frames.tolist()]
    left_out = defaultdict[str, set[str]](set)
    for item in training_inputs(config):
        own, frames = item.fingerprints()
        matches = find_copies(own, prints)
        names = set(item.frames.names[frames[matches >= 0]].tolist())
        left_out[repr(item.domain)] |= _drives_of_other_targets(item, scored)
        if not names <= left_out[repr(item.domain)]:
            left_out[repr(item.domain)] |= names
            first = int(np.argmax(matches >= 0))
            other, frame = origins[matches[first]]
            message = '%s: %d left out, as copies of scored frames. For example, %s shows the same as %s.'
            log.info(message, item.purpose, len(names), item.origin_of(frames[first]), other.origin_of(frame))
    return with_training_domains(config, lambda domain: _leaving_out(domain, left_out[repr(domain)]))


def without_trained_frames(config: Dict, history: History, weights: object, earlier: Mapping[str, Dict]) -> Dict:
    """What the starting weights were trained on is not scored. A drive that they have met is not held out.

    Args:
        earlier: The fields of the domains of their own run, whose videos labelled frames may have been cut from.
    """
    if not history.complete:
        log.info('%s has no record of some or all of its training frames. Keep those out of what is scored.', weights)
    config = _without_trained_drives(config, history)
    left_out = defaultdict[str, set[str]](set)
    for item in scored_inputs(config):
        sources = [item.domain] * bool(item.domain.val)
        sources += [Domain.parse(earlier[item.domain.name])] if item.domain.name in earlier else []
        stills = [place for source in sources for place in _cut_from_trained_video(item, source, history)]
        if not (copies := np.union1d(_trained_on(item, history), np.array(stills, np.int64))).size:
            continue
        found = f'{len(copies)} of the {len(item.frames)} frames of {item.purpose}, such as {item.origin_of(copies[0])}'
        if item.frames.release is not None and len(copies) > _MOST_TRAINED_ON * len(item.frames):
            raise UserError(
                f'{weights} was trained on {found}, or on copies of them. Over {_MOST_TRAINED_ON:.0%} of a set '
                'cannot be left out of its score. Score other frames, from drives that it has not met.'
            )
        log.warning('%s was trained on %s, or on copies of them. They are not scored.', weights, found)
        left_out[repr(item.domain)] = set(item.frames.names[copies].tolist())
    return with_scored_domains(config, lambda domain: _leaving_out(domain, left_out[repr(domain)]))


def holding_out_only(config: Dict, held_out: Mapping[str, Sequence[str]]) -> Dict:
    """For weights of 0.5.0, which have no history. Their run's folder says what it held out; it trained on the rest."""
    met = {}
    for item in held_out_inputs(config):
        if names := held_out.get(item.domain.name):
            rides = set(map(ride_of, names)) - {''}
            every = item.domain.whole().frames().names.tolist()
            others = {name for name in every if ride_of(name) not in rides}.difference(names)
            met[item.domain.path] = item.domain.drives_of(others)
    return _with_drives_trained(config, met)


def _without_trained_drives(config: Dict, history: History) -> Dict:
    met = {}
    for item in held_out_inputs(config) if len(history.frames) else ():
        frames = item.domain.whole().frames()
        whole = replace(item, frames=frames, files=frames.paths)
        met[item.domain.path] = item.domain.drives_of(frames.names[_trained_on(whole, history)].tolist())
    return _with_drives_trained(config, met, history.held_out)


def _with_drives_trained(config: Dict, drives: Mapping[str, Sequence[str]], kept: Sequence[str] = ()) -> Dict:
    """`drives` are keys, by the path of their domain. `kept` are those that stay held out."""

    def noted(domain: Domain) -> Dict:
        if domain.path not in drives:
            return {}
        sampling = structs.asdict(domain.sampling)
        for key, more in dict(trained=drives[domain.path], kept=kept).items():
            sampling[key] = tuple(sorted({*sampling[key], *more}))
        return {} if Sampling(**sampling) == domain.sampling else dict(sampling=sampling)

    return with_scored_domains(with_training_domains(config, noted), noted)


def _cut_from_trained_video(item: Input, source: Domain, history: History) -> list[int]:
    """The places of labelled frames that lie in a stretch of video whose sampled frames were trained on."""
    if item.frames.release is None or len(history.frames) == 0 or not (footage := _footage_of(source)):
        return []
    frames, last_trained = source.whole().frames(), dict[str, float]()
    for name in frames.names[find_copies(fingerprints_of(frames.paths.tolist()), history.frames) >= 0].tolist():
        if origin := footage.origins.get(name):
            last_trained[origin.video] = origin.time
    found = find_labelled(item.frames, frames, footage) if last_trained else []
    origins = ([footage.origins[name] for name in own if name in footage.origins] for own in found)
    return [place for place, own in enumerate(origins) if any(at.time <= last_trained.get(at.video, -1) for at in own)]


def _footage_of(domain: Domain) -> Footage | None:
    with suppress(UserError):  # the folder that an earlier run read may hold anything by now
        return domain.footage()
    return None


def _drives_of_other_targets(item: Input, scored: Sequence[Input]) -> set[str]:
    """Labelled frames are given for one target, and may have been cut from another's videos."""
    labelled = [other.frames for other in scored if other.domain.val and other.domain.name != item.domain.name]
    if item.uses_labels or not labelled or not (footage := item.domain.footage()):
        return set()
    whole, names = item.domain.whole().frames(), set(item.frames.names.tolist())
    return names - set.intersection(
        *(set(without_drives_of(own, whole, footage, None).names.tolist()) for own in labelled)
    )


def _trained_on(item: Input, history: History) -> NDArray[np.int64]:
    """The places of the input's frames that are copies of any in the history."""
    if len(history.frames) == 0:
        return np.zeros(0, np.int64)
    prints, frames = item.fingerprints()
    return np.unique(frames[find_copies(prints, history.frames) >= 0])


def _leaving_out(domain: Domain, names: set[str]) -> Dict:
    return dict(left_out=tuple(sorted({*domain.left_out, *names}))) if names else {}
