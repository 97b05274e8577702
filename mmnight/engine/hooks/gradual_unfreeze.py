"""Gradual unfreezing: training a few components first, and more as each stage ends."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import msgspec
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import nn

from mmnight.engine.hooks.stateful import StatefulHook
from mmnight.engine.ranks import mean_over_ranks
from mmnight.engine.replicas import detector_of, replicate_anew
from mmnight.errors import UserError
from mmnight.methods.plateau import Plateau
from mmnight.models.paths import require_module, within


class PlateauRule(msgspec.Struct, forbid_unknown_fields=True):
    """The arguments of `Plateau`. The window is in iterations, and is one epoch by default."""

    window: int | None = None
    min_gain: float = 0.01
    patience: int = 1


class Stage(msgspec.Struct, forbid_unknown_fields=True):
    """The module paths that a stage adds, and when it ends: at the first that applies, counted from the run's start."""

    train: tuple[str, ...]
    end_epoch: float | None = None
    end_iter: int | None = None
    plateau: PlateauRule | None = None

    def ends(self) -> bool:
        return any(end is not None for end in (self.end_epoch, self.end_iter, self.plateau))

    def end_after(self, start: int, epoch_iters: int) -> int:
        """The iteration by which it has surely ended; or, with only a plateau, the first at which it can."""
        limits = [self.end_iter, None if self.end_epoch is None else math.ceil(self.end_epoch * epoch_iters)]
        soonest = start + (self.plateau.window or epoch_iters) * (self.plateau.patience + 1) if self.plateau else 0
        return max(start + 1, min((limit for limit in limits if limit is not None), default=soonest))


@HOOKS.register_module()
class GradualUnfreezeHook(StatefulHook):
    """Trains only what the stages so far have named. All else stays bit-identical, buffers included.

    Weights that the model's own config freezes, such as a ResNet's `frozen_stages`, stay frozen.

    Args:
        stages: The fields of a `Stage`, for each. The last has no end: it lasts as long as the run.
    """

    state_key = 'gradual_unfreeze'
    _plateau: Plateau | None

    def __init__(self, stages: Sequence[Mapping[str, Any]]) -> None:
        try:
            self.stages = msgspec.convert(stages, list[Stage])
        except msgspec.ValidationError as error:
            raise UserError(f'The stages of GradualUnfreezeHook are not valid: {error}.') from None
        if [stage.ends() for stage in self.stages] != [True] * (len(self.stages) - 1) + [False]:
            raise UserError('Each stage needs an end_epoch, an end_iter or a plateau, and the last stage none.')

    def check(self, model: nn.Module) -> None:
        """Refuse a path under which nothing could train."""
        for path in (path for stage in self.stages for path in stage.train):
            if not any(weight.requires_grad for weight in require_module(model, path, 'A stage').parameters()):
                raise UserError(f"A stage names '{path}', whose weights the model's own config freezes.")

    def check_length(self, iters: int, epoch_iters: int) -> None:
        super().check_length(iters, epoch_iters)
        start = 0
        for before, stage in pairwise(self.stages):
            if (start := before.end_after(start, epoch_iters)) >= iters:
                raise UserError(
                    f'{", ".join(stage.train)} might never train: the stage before may last until iteration {start}, '
                    f'and the run ends at {iters}. Shorten the run with --iters N, which scales the stages too, or '
                    'end that stage sooner.'
                )

    def before_train(self, runner: Runner) -> None:
        self.check(detector := detector_of(runner))
        self._weights = {name: weight for name, weight in detector.named_parameters() if weight.requires_grad}
        optimised = {weight for group in runner.optim_wrapper.optimizer.param_groups for weight in group['params']}
        for name, weight in self._weights.items():
            if weight not in optimised and self._is_trained(name, len(self.stages) - 1):
                raise UserError(f'A stage would unfreeze {name}, which is not in the optimiser.')
        self._epoch_iters = getattr(runner.train_loop, 'epoch_iters', None) or len(runner.train_dataloader)
        saved = self.resumed_state(runner)
        self._begin(runner, saved['stage'] if saved else 0)
        if saved and saved['plateau']:
            self._plateau = Plateau(**saved['plateau'])

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        for module in self._frozen_layers:  # the loop has put them back in training mode
            module.training = False

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        stage, done = self.stages[self.stage], runner.iter + 1
        if (
            (stage.end_iter is not None and done >= stage.end_iter)
            or (stage.end_epoch is not None and done >= stage.end_epoch * self._epoch_iters)
            or (self._plateau is not None and self._plateau.reached(_global_loss(outputs)))
        ):
            runner.logger.info(f'Stage {self.stage + 1} ended after iteration {done}')
            self._begin(runner, self.stage + 1)

    def after_train(self, runner: Runner) -> None:
        for weight in self._weights.values():
            weight.requires_grad_(True)

    def state_dict(self) -> dict[str, Any]:
        return {'stage': self.stage, 'plateau': self._plateau and asdict(self._plateau)}

    def _is_trained(self, name: str, stage: int) -> bool:
        return any(within(name, path) for earlier in self.stages[: stage + 1] for path in earlier.train)

    def _begin(self, runner: Runner, stage: int) -> None:
        self.stage, rule = stage, self.stages[stage].plateau
        self._plateau = Plateau(rule.window or self._epoch_iters, rule.min_gain, rule.patience) if rule else None
        detector_of(runner).train()
        for name, weight in self._weights.items():
            weight.requires_grad_(self._is_trained(name, stage))
        replicate_anew(runner)
        self._frozen_layers = [
            module
            for name, module in detector_of(runner).named_modules()
            if next(module.children(), None) is None and not self._is_trained(name, stage)
        ]
        count = sum(weight.numel() for weight in self._weights.values() if weight.requires_grad)
        paths = ', '.join(self.stages[stage].train)
        runner.logger.info(f'Stage {stage + 1} of {len(self.stages)} adds {paths}: {count:,} parameters train')


def _global_loss(outputs: Mapping[str, Any]) -> float:
    """Each rank must end a stage at the same iteration, and the stock loops give each its own loss."""
    return mean_over_ranks({'loss': outputs['loss'].item()})['loss']
