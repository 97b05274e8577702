"""One small step of a detector that mmnight does not ship, to learn before any run whether it can take one."""

import copy
from typing import Any

import numpy as np
import torch
from mmengine.model import revert_sync_batchnorm
from mmengine.structures import InstanceData
from torch import nn

from mmnight.engine.fisher import forked_generators
from mmnight.engine.teacher import packed
from mmnight.errors import UserError
from mmnight.upstream.collectives import alone

_SIDE = 256  # DETRs need more pixels than they have queries


def require_trainable(detector: nn.Module, origin: object) -> None:
    model: Any = revert_sync_batchnorm(copy.deepcopy(detector))
    model.eval()
    inputs, sample = packed(np.full((_SIDE, _SIDE, 3), 100, np.uint8))
    sample.gt_instances = InstanceData(bboxes=torch.tensor([[40.0, 40, 140, 120]]), labels=torch.tensor([0]))
    try:
        with torch.no_grad(), alone(), forked_generators():
            model.test_step(dict(inputs=[inputs], data_samples=[sample.clone()]))
            model.train()
            model(**model.data_preprocessor(dict(inputs=[inputs] * 2, data_samples=[sample] * 2), True), mode='loss')
    except Exception as error:  # a model can fail in any way
        cause = str(error) if isinstance(error, UserError) else f'{type(error).__name__}: {error}'
        kind = type(model).__name__
        raise UserError(f'{origin} cannot be the --model: its {kind} fails on images with boxes. {cause}') from None
