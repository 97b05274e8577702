"""Keeping each rank's copy of a model equal to the others."""

import warnings
from typing import Any

import torch
from mmengine import dist
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


def replicated(module: nn.Module, find_unused_parameters: bool = False) -> nn.Module:
    """DDP, if there are several ranks. It averages the gradients of the weights that need them at this moment."""
    if dist.get_world_size() == 1:
        return module
    warnings.filterwarnings('ignore', '`broadcast_buffers` is deprecated')  # older releases lack its successor
    warnings.filterwarnings('ignore', 'Grad strides do not match')  # of 1x1 kernels, whose layouts are the same
    return MMDistributedDataParallel(module, broadcast_buffers=False, find_unused_parameters=find_unused_parameters)


def detector_of(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def replicate_anew(runner: Runner) -> None:
    """Call this after freezing or unfreezing. The old wrapper would wait for some gradients, and miss others."""
    if is_model_wrapper(runner.model):
        runner.model._remove_autograd_hooks()
        runner.model = runner.wrap_model(runner.cfg.get('model_wrapper_cfg'), runner.model.module)


def average_statistics(module: nn.Module) -> None:
    """Average the running statistics that each rank has just updated from its own images. SyncBN needs a GPU."""
    if dist.get_world_size() == 1:
        return
    norms = (m for m in module.modules() if isinstance(m, _BatchNorm) and not isinstance(m, nn.SyncBatchNorm))
    if statistics := [b for norm in norms if norm.training for b in norm.buffers() if b.is_floating_point()]:
        dist.all_reduce_params(statistics, op='mean')


class AllRows(torch.autograd.Function):
    """Every rank's (N, D) rows in order of rank, for layers that each rank then runs on the whole batch."""

    @staticmethod
    def forward(context: Any, rows: Tensor) -> Tensor:
        parts = [torch.empty_like(rows) for _ in range(dist.get_world_size())]
        torch.distributed.all_gather(parts, rows.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        rank, ranks = dist.get_dist_info()
        return gradients[0].chunk(ranks)[rank] * ranks  # DDP takes the mean of what should add up
