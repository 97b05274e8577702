"""One small step of a detector that mmnight does not ship, to learn before any run whether it can take one."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from mmengine.model import revert_sync_batchnorm
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from mmnight.engine.fisher import forked_generators
from mmnight.engine.teacher import packed
from mmnight.errors import UserError
from mmnight.models.ignore_regions import mask_ignore_regions
from mmnight.upstream.collectives import alone
from mmnight.upstream.heads import supply_epoch

_SIDE = 256  # DETRs need more pixels than they have queries
_BOX = [40.0, 40, 140, 120]
_EVERYWHERE = [-1e4, -1e4, 1e4, 1e4]


def require_trainable(
    detector: nn.Module, origin: object, weights: Mapping[str, Tensor] | None = None, ignore_regions: bool = True
) -> None:
    """Refuse a detector that cannot predict or take a loss, or that would train ignore regions as background.

    Args:
        weights: To try it with. Some of a built detector's own, such as DINO's, are uninitialised memory.
        ignore_regions: Whether the run can have any.
    """
    model: Any = revert_sync_batchnorm(copy.deepcopy(detector))
    model.load_state_dict(weights or {}, strict=False)
    mask_ignore_regions(model)
    nn.Module.to(model, memory_format=torch.channels_last)  # as a run has it
    supply_epoch()
    kind = type(model).__name__
    try:
        with alone(), forked_generators():
            torch.manual_seed(0)
            _take_step(model)
            ignores = not ignore_regions or _ignores_regions(model)
    except Exception as error:  # a model can fail in any way
        cause = str(error) if isinstance(error, UserError) else f'{type(error).__name__}: {error}'
        raise UserError(f'{origin} cannot be the --model: its {kind} fails on images with boxes. {cause}') from None
    if not ignores:
        heads = ' and '.join(type(part).__name__ for name, part in model.named_children() if name.endswith('head'))
        raise UserError(
            f'{origin} cannot be the --model: its {heads or kind} would not ignore the ignore regions, which are '
            'crowd boxes, objects cut by a mosaic and uncertain pseudo-labels. Use another detector, or have its '
            "loss leave out the background in each sample's ignored_instances."
        )


@torch.no_grad()
def _take_step(model: Any) -> None:
    model.eval()
    model.test_step(_batch(([_BOX], [])))
    model.train()
    for norm in _batch_norms(model):
        norm.momentum = 1.0  # so that their statistics suit this picture from here on
    model(**model.data_preprocessor(_batch(([_BOX], []), ([_BOX], [])), True), mode='loss')


def _ignores_regions(model: Any) -> bool:
    """Whether a region stops the gradient of the background, and of nothing else.

    One picture is shown three times: in a region, in a region with a box, and with the box alone. The first must get
    no gradient, and the second some. The last two must differ, since SSD gives an image with no box none in any case.
    """
    model.requires_grad_(False)
    for norm in _batch_norms(model):
        norm.eval()  # or each image's gradient would reach the others
    batch = model.data_preprocessor(_batch(([], [_EVERYWHERE]), ([_BOX], [_EVERYWHERE]), ([_BOX], [])), True)
    features = [level.requires_grad_() for level in model.extract_feat(batch['inputs'])]
    model.extract_feat = lambda _inputs: tuple(level.clone() for level in features)
    model.parse_losses(model.loss(batch['inputs'], batch['data_samples']))[0].backward()
    region, both, box = torch.cat([level.grad[:3].flatten(1) for level in features if level.grad is not None], dim=1)
    return not region.any() and bool(both.any()) and not torch.equal(both, box)


def _batch_norms(model: nn.Module) -> list[_BatchNorm]:
    return [module for module in model.modules() if isinstance(module, _BatchNorm)]


def _batch(*labels: tuple[list[list[float]], list[list[float]]]) -> dict[str, Any]:
    """A picture of noise for each pair of boxes and ignore regions."""
    image, batch = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE, 3), np.uint8), []
    for own in labels:
        inputs, sample = packed(image)
        sample.gt_instances, sample.ignored_instances = (
            InstanceData(bboxes=torch.tensor(boxes).view(-1, 4), labels=torch.zeros(len(boxes), dtype=torch.long))
            for boxes in own
        )
        batch.append(sample)
    return dict(inputs=[inputs] * len(batch), data_samples=batch)
