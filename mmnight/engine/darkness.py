"""Whether a run's data calls for synthetic night: only by day, and only on the way to a dark target."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress

from mmnight.config.merging import Dict, nested_dicts
from mmnight.datasets.images import DamagedImageError, read_image
from mmnight.datasets.night_synthesis import is_dark
from mmnight.engine.inputs import Input
from mmnight.errors import UserError

_FRAMES_LOOKED_AT = 50


def with_domains_to_darken(config: Dict, training: Sequence[Input], scored: Sequence[Input]) -> Dict:
    """Tell each `NightSynthesis` step its `domains`. With no target frames to look at, night is taken as meant."""
    config = copy.deepcopy(config)
    pipeline = nested_dicts(config['train_dataloader']['dataset']['pipeline'])
    steps = [step for step in pipeline if step.get('type') == 'NightSynthesis' and not step.get('always')]
    if not steps:
        return config
    labelled = [item for item in training if item.uses_labels]
    unlabelled = [item for item in training if not item.uses_labels]
    targets = unlabelled + labelled[1:] or [item for item in scored[1:] if len(item.frames)]
    by_day = [item.domain.name for item in labelled if not _is_mostly_dark(item)]
    domains = by_day if not targets or any(map(_is_mostly_dark, targets)) else []
    if not domains and len(training) == 1:
        cause = 'no target is dark' if by_day else f'the frames of {labelled[0].domain.name} are dark already'
        raise UserError(
            f'Synthetic night is all that this config adds, and it would do nothing: {cause}. '
            'Train another config, or force it with --cfg-options synthesis.always=True.'
        )
    for step in steps:
        step['domains'] = domains
    return config


def _is_mostly_dark(item: Input) -> bool:
    votes = []
    for path in item.frames.paths[:: math.ceil(len(item.frames) / _FRAMES_LOOKED_AT)].tolist():
        with suppress(DamagedImageError):
            votes.append(is_dark(read_image(path)))
    return 2 * sum(votes) > len(votes)
