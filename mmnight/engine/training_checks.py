"""What must hold before a run starts, so that it trains what was asked for."""

import itertools
import logging
import math
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

import numpy as np
from mmdet.registry import DATASETS
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope

from mmnight.config.merging import Dict, nested_dicts
from mmnight.datasets.images import DamagedImageError
from mmnight.datasets.sampler import PositionSampler, seeded
from mmnight.engine.config_checks import build_hook
from mmnight.engine.hooks.stateful import StatefulHook
from mmnight.engine.inputs import Input
from mmnight.errors import UserError

_SAMPLES_TRIED = 8
_MOST_SIZE_RATIO = 2
log = logging.getLogger(__name__)


def require_time_to_act(config: Dict, training: Sequence[Input]) -> None:
    """Every method must act before the run ends."""
    loop, frames = config['train_cfg'], sum(len(item.frames) for item in training if item.uses_labels)
    epoch_iters = loop.get('epoch_iters') or math.ceil(frames / config['train_dataloader']['batch_size'])
    iters = loop.get('max_epochs', 0) * epoch_iters if loop['max_iters'] is None else loop['max_iters']
    with DefaultScope.overwrite_default_scope(config['default_scope']):
        for hook in map(build_hook, filter(None, config['custom_hooks'])):
            if isinstance(hook, StatefulHook):
                hook.check_length(iters, epoch_iters)
    for scheduler in nested_dicts(config['param_scheduler']):
        if scheduler.get('type') == 'LinearLR' and not scheduler.get('by_epoch') and scheduler.get('end', 0) > iters:
            message = "The learning rate's warm-up takes %d iterations, and the run %d. --iters N scales both."
            log.warning(message, scheduler['end'], iters)


def require_one_scale(config: Dict) -> None:
    """Run the training pipeline on a few frames. It must work, and show objects about as large as scoring does."""
    with DefaultScope.overwrite_default_scope(config['default_scope']):
        dataset = DATASETS.build(config['train_dataloader']['dataset'])
        scoring = Compose(config['val_dataloader']['dataset']['pipeline'])
    ratios = []
    for draw in itertools.islice(PositionSampler(dataset, seed=0), _SAMPLES_TRIED):
        try:
            with seeded(draw.seed):
                trained, scored = (steps(dataset.get_data_info(draw.sample)) for steps in (dataset.pipeline, scoring))
        except DamagedImageError:  # the run skips it too
            continue
        except UserError:
            raise
        except Exception as error:  # a transform can fail in any way
            raise UserError(
                f"The config's pipeline fails on a training frame. {type(error).__name__}: {error}"
            ) from None
        if trained is None:
            raise UserError('A step of the training pipeline rejects frames. Use transforms that keep every sample.')
        ratios.append(_scales(trained) / _scales(scored))
    # A crop changes the size and not the scale, and a second Resize hides the first one's scale.
    sizes = [median(column) for column in zip(*ratios, strict=True)]
    if sizes and min(abs(math.log(size)) for size in sizes) > math.log(_MOST_SIZE_RATIO):
        raise UserError(
            f'The training pipeline shows frames {sizes[0]:.2g} times as large as the scoring pipeline does. '
            'Set the size of both with pipeline.size, and add your own steps with pipeline.transforms.'
        )


def _scales(sample: Mapping[str, Any]) -> np.ndarray:
    """By how much the frame was last resized, and its long side."""
    return np.array([max(sample['data_samples'].get('scale_factor', (1,))), max(sample['inputs'].shape[-2:])])
