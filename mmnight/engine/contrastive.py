"""Stage 2 as one object: query, key, Fisher and their own optimiser."""

from collections.abc import Mapping
from typing import Any

import torch
from mmengine.dist import get_world_size
from mmengine.registry import OPTIMIZERS
from torch import Tensor, nn

from mmnight.engine.precision import PrecisionOptimWrapper
from mmnight.engine.replicas import AllRows, average_statistics, replicated
from mmnight.methods.byol import Siamese, contrastive_loss, spread
from mmnight.methods.ewc import EWC


def trainable(module: nn.Module) -> list[Tensor]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


class ContrastiveLearner:
    """Trains a Siamese network on (1 - lambda) L_CL + lambda L_EWC, the unsupervised terms of eq. 2.

    Each rank encodes its own pairs and projects those of all, so the projectors normalise by the global batch.
    """

    def __init__(
        self,
        siamese: Siamese,
        optimizer: Mapping[str, Any],
        precision: str,
        ewc_lambda: float,
        key_momentum: float,
        symmetric: bool,
    ) -> None:
        if get_world_size() > 1:
            for branch in (siamese.query, siamese.key):
                branch.projector.register_forward_pre_hook(lambda _, features: AllRows.apply(*features))
        self.siamese = siamese
        self.embed = replicated(siamese)
        self.encoder = siamese.query.encoder
        self.ewc = EWC(trainable(self.encoder) if ewc_lambda else [])
        self.optim = PrecisionOptimWrapper(
            precision, optimizer=OPTIMIZERS.build({**optimizer, 'params': trainable(siamese)})
        )
        self.ewc_lambda = ewc_lambda
        self.key_momentum = key_momentum
        self.symmetric = symmetric

    def step(self, pairs: tuple[Tensor, Tensor] | None) -> dict[str, Tensor]:
        """One update from normalised (day, twin) images, or from EWC alone. Returns the values to log."""
        terms = {}
        if pairs is not None:
            day, twin = pairs
            with self.optim.optim_context(self.siamese):
                q, t = self.embed(day, twin)
                terms['loss_cl'] = contrastive_loss(q, t)
                if self.symmetric:
                    terms['loss_cl'] = (terms['loss_cl'] + contrastive_loss(*self.embed(twin, day))) / 2
            terms['spread'] = spread(t)
        if self.ewc_lambda:
            terms['loss_ewc'] = self.ewc(trainable(self.encoder))
        loss = (1 - self.ewc_lambda) * terms.get('loss_cl', 0) + self.ewc_lambda * terms.get('loss_ewc', 0)
        self.optim.update_params(loss)
        average_statistics(self.siamese)
        self.siamese.update_key(self.key_momentum)
        return dict(zip(terms, torch.stack([*terms.values()]).detach().cpu(), strict=True))

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).state_dict() for name in ('siamese', 'ewc', 'optim')}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, part in state.items():
            getattr(self, name).load_state_dict(part)
