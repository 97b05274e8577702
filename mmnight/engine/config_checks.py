"""Building a config's parts once before any training, so that a mistake in a late stage shows at once."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmdet.registry import HOOKS, LOOPS, PARAM_SCHEDULERS, TRANSFORMS
from mmengine.config import ConfigDict
from mmengine.logging import MMLogger
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DefaultScope
from mmengine.runner import LogProcessor, Runner
from torch import nn
from torch.utils.data import DataLoader

from mmnight.config.merging import Dict, keys_in
from mmnight.engine.hooks.stateful import StatefulHook
from mmnight.engine.ranks import own_share
from mmnight.errors import UserError, key_suggestion
from mmnight.models.building import build_model


def build_detector(plain: Dict) -> nn.Module:
    """The detector, with random weights. Checks the rest of what scoring needs too."""
    config = ConfigDict(copy.deepcopy(plain))
    _check_loader(config, 'val_dataloader')
    with _building(config, 'model'):
        return build_model(config.model)


def check_training(plain: Dict, detector: nn.Module) -> None:
    config = ConfigDict(copy.deepcopy(plain))
    _check_loader(config, 'train_dataloader')
    if config.train_dataloader.sampler.type != 'PositionSampler' or config.train_dataloader.get('batch_sampler'):
        raise UserError(
            'Exact resuming needs PositionSampler and no batch_sampler. Leave them unset in train_dataloader.'
        )
    own_share(config.train_dataloader.batch_size, 'train_dataloader.batch_size')
    with _building(config, 'train_cfg'):
        inspect.signature(LOOPS.get(config.train_cfg.pop('type'))).bind_partial(None, None, **config.train_cfg)
    with _building(config, 'logging and seed'):
        inspect.signature(Runner.set_randomness).bind_partial(None, **config.randomness)
        inspect.signature(LogProcessor).bind_partial(**config.log_processor)
    with _building(config, 'optim_wrapper'):
        wrapper = build_optim_wrapper(detector, config.optim_wrapper)
    with _building(config, 'param_scheduler'):
        schedulers = config.param_scheduler or []
        for scheduler in [schedulers] if isinstance(schedulers, dict) else schedulers:
            PARAM_SCHEDULERS.build(scheduler, default_args=dict(optimizer=wrapper, epoch_length=1))
    with _building(config, 'hooks'):
        for settings in filter(None, [*config.custom_hooks, *config.default_hooks.values()]):
            hook = build_hook(settings)
            if isinstance(hook, StatefulHook):
                hook.check(detector)


def build_hook(settings: Dict) -> Any:
    """Outside a runner, which would take its priority."""
    return HOOKS.build({key: value for key, value in settings.items() if key != 'priority'})


def _check_loader(config: ConfigDict, loader: str) -> None:
    if not isinstance(size := config[loader].batch_size, int) or size < 1:
        raise UserError(f'{loader}.batch_size must be a whole number of 1 or more, not {size!r}.')
    with _building(config, loader):
        inspect.signature(DataLoader.__init__).bind(None, **config[loader])
        for step in config[loader].dataset.pipeline:
            TRANSFORMS.build(step)


@contextmanager
def _building(config: ConfigDict, section: str) -> Iterator[None]:
    try:
        with DefaultScope.overwrite_default_scope(config.default_scope), _quiet():
            yield
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        cause = f'{type(error).__name__}: {str(error).rstrip(".")}.{key_suggestion(error, keys_in(config))}'
        raise UserError(f"The config's {section} cannot be built. {cause}") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """MMEngine would log every parameter's rate, into the previous run's log if there was one."""
    logger = MMLogger.get_current_instance()
    logger.disabled, before = True, logger.disabled
    try:
        yield
    finally:
        logger.disabled = before
