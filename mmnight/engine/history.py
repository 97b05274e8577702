"""What a set of weights has been trained on, through its whole chain of parents."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from mmnight.datasets.fingerprints import SIZE, Fingerprints
from mmnight.engine.inputs import Input, held_out_inputs, training_inputs
from mmnight.models.building import own_domains

SHARED = ''  # the key of the source's head, or of the only one


@dataclass(frozen=True)
class History:
    """By default, that of weights that have met no frame."""

    frames: Fingerprints = field(default_factory=lambda: np.zeros((0, SIZE), np.uint8))
    complete: bool = True  # false if the chain has a stock checkpoint, or one of 0.5.0, whose frames are unknown
    untaught: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by head, classes that had no boxes
    held_out: Sequence[str] = ()  # the keys of the drives that were kept from it

    @classmethod
    def of(cls, meta: Mapping[str, Any]) -> 'History':
        if (stored := meta.get('trained_on')) is None:
            return cls(complete=False)
        return cls(stored['frames'].numpy(), stored['complete'], stored['untaught'], stored.get('held_out', ()))

    def to_meta(self) -> dict[str, Any]:
        untaught = {head: list(classes) for head, classes in self.untaught.items()}
        stored = dict(frames=torch.tensor(self.frames), complete=self.complete, untaught=untaught)
        return dict(trained_on=dict(stored, held_out=list(self.held_out)))

    def after(self, config: Mapping[str, Any]) -> 'History':
        """With one more run, of this config."""
        inputs, held_out = training_inputs(config), set(self.held_out)
        for item in held_out_inputs(config):
            held_out.update(item.domain.drives_of(item.frames.names.tolist()))
        frames = np.unique(np.vstack([self.frames, *(item.fingerprints()[0] for item in inputs)]), axis=0)
        return History(
            frames, self.complete, {**self.untaught, **classes_without_boxes(config, inputs)}, sorted(held_out)
        )


def classes_without_boxes(config: Mapping[str, Any], inputs: Iterable[Input]) -> dict[str, list[str]]:
    """For each head that the inputs' labels train."""
    lacking: dict[str, list[str]] = {}
    for item in (item for item in inputs if item.uses_labels):
        head, boxes = head_of(config, item.domain.name), item.frames.box_counts()
        lacking[head] = [name for name in lacking.get(head, item.frames.classes) if name not in boxes]
    return lacking


def head_of(config: Mapping[str, Any], domain: str) -> str:
    return domain if domain in own_domains(config['model'])[1:] else SHARED
