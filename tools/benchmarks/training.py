"""Training iterations of the R50 configs at full size, data loading included, under each side's own runner."""

import itertools
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from plain_cl_ewc import PlainContrastiveHook
from stock import shared_start
from timing import OURS, Bench, apart, medians

from mmnight import apis
from mmnight.config.merging import Dict
from mmnight.datasets.domains import style_domain

CUDA = torch.cuda.is_available()
BATCH, WARM_UP, TIMED = (16, 8, 12) if CUDA else (4, 1, 3)
OPTIONS = {'train_dataloader.batch_size': BATCH, 'optim_wrapper.optimizer.lr': 1e-7}


class Timed(Exception):
    """Ends a run before it saves or scores."""


@HOOKS.register_module()
class ClockHook(Hook):
    priority = 'LOWEST'
    ends: list[float] = []  # noqa: RUF012  (a process times one run)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if CUDA:
            torch.cuda.synchronize()
        self.ends.append(time.perf_counter())
        if len(self.ends) == WARM_UP + TIMED:
            raise Timed

    @classmethod
    def seconds(cls) -> list[float]:
        return [end - start for start, end in itertools.pairwise(cls.ends[WARM_UP - 1 :])]


def yolof(bench: Bench) -> dict[str, float]:
    return _race(bench, 'day_only_bdd', 'day_only_bdd', {})


def cl_ewc_2w(bench: Bench) -> dict[str, float]:
    styles = style_domain(bench.source).require_frames(labelled=False).paths.tolist()
    hook = dict(type=PlainContrastiveHook.__name__, styles=styles, pairs=2 * BATCH)
    options = {'contrastive.pairs': 2 * BATCH, 'contrastive.fisher_images': 1}
    return _race(bench, 'day_only_bdd', 'cl_ewc_2w_bdd', dict(cfg_options=options), hooks=(hook,))


def faster_rcnn(bench: Bench) -> dict[str, float]:
    return _race(bench, 'faster_rcnn_bdd', 'faster_rcnn_bdd', {})


def head_only(bench: Bench) -> dict[str, float]:
    flags = dict(targets=[f'new={bench.source}'], cfg_options={'rates.head': (1e-7, 1e-7)})
    return _race(bench, 'faster_rcnn_bdd', 'domain_head_bdd2idd', flags, frozen=('backbone', 'neck', 'rpn_head'))


def _race(
    bench: Bench, model: str, config: str, flags: Dict, hooks: tuple[Dict, ...] = (), frozen: tuple[str, ...] = ()
) -> dict[str, float]:
    stock, weights = apart(partial(shared_start, bench, model, OPTIONS))
    stock.update(custom_hooks=[*hooks, dict(type='ClockHook')], work_dir=str(bench.folder / 'stock'))
    contenders = {'stock': partial(_stock, stock, frozen)}
    if CUDA:
        amp = dict(stock['optim_wrapper'], type='AmpOptimWrapper', loss_scale='dynamic')
        contenders['stock amp'] = partial(_stock, dict(stock, optim_wrapper=amp), frozen)
    for name, precision in ((OURS, 'auto'), (f'{OURS} fp32', 'fp32')):
        contenders[name] = partial(_ours, bench, config, weights, dict(flags, precision=precision))
    return medians(contenders)


def _stock(config: Dict, frozen: tuple[str, ...]) -> list[float]:
    plain = Config(dict(config, train_cfg=dict(type='IterBasedTrainLoop', max_iters=10**6), test_dataloader=None))
    runner = Runner.from_cfg(plain)
    for part in frozen:
        getattr(runner.model, part).requires_grad_(False)
    with suppress(Timed):
        runner.train()
    return ClockHook.seconds()


def _ours(bench: Bench, config: str, weights: Path, flags: Dict) -> list[float]:
    options = {**OPTIONS, 'custom_hooks': [dict(type='ClockHook')], 'train_cfg.val_at_start': False}
    options |= {'train_cfg.max_iters': 10**6, **flags.pop('cfg_options', {})}
    folder = bench.folder / flags['precision']
    with suppress(Timed):
        apis.train(config, source=bench.source, from_checkpoint=weights, work_dir=folder, cfg_options=options, **flags)
    return ClockHook.seconds()
