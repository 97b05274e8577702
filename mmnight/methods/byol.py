"""The Siamese network of stage 2, and its contrastive loss."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from mmnight.methods.averaging import average_into


def contrastive_loss(q: Tensor, t: Tensor) -> Tensor:
    """L_CL = 2 - 2 cos(q, t), averaged over (N, D) embeddings."""
    return (2 - 2 * functional.cosine_similarity(q.float(), t.float())).mean()


def spread(embeddings: Tensor) -> Tensor:
    """How far (N, D) embeddings differ in direction: about 1 if at random, 0 if they have collapsed."""
    return functional.normalize(embeddings.detach().float()).var(dim=0).sum().sqrt()


def pool(features: Tensor | Sequence[Tensor]) -> Tensor:
    """Average (N, C, H, W) features over space, and over the levels if they are a pyramid: (N, C)."""
    levels = [features] if isinstance(features, Tensor) else features
    channels_last = (level.permute(0, 2, 3, 1) for level in levels)  # and so is the gradient, as the encoder needs
    return torch.stack([level.mean(dim=(1, 2), dtype=torch.float32) for level in channels_last]).mean(dim=0)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Branch(nn.Module):
    """Encoder, average pool and projector.

    With several `parts`, the encoder holds one part's activations at a time. The gradient is the same.
    """

    parts = 1

    def __init__(self, encoder: nn.Module, projector: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.projector = projector

    def forward(self, images: Tensor) -> Tensor:
        if self.parts == 1:
            return self.projector(self._features(images))
        parts = images.chunk(self.parts)
        return self.projector(torch.cat([checkpoint(self._features, part, use_reentrant=False) for part in parts]))

    def _features(self, images: Tensor) -> Tensor:
        return pool(self.encoder(images))


class Siamese(nn.Module):
    """A query branch with its predictor, and a key branch that follows it. Both start from `encoder`.

    Projectors and predictor normalise by the batch. The encoders do too only if `encoder_batch_stats`;
    otherwise they use the detector's running statistics, which a batch of dark images would upset.
    """

    def __init__(
        self, encoder: nn.Module, channels: int, hidden: int, embedding: int, encoder_batch_stats: bool
    ) -> None:
        super().__init__()
        self.query = Branch(copy.deepcopy(encoder), _mlp(channels, hidden, embedding))
        self.predictor = _mlp(embedding, hidden, embedding)
        self.key = copy.deepcopy(self.query).requires_grad_(False)
        for branch in (self.query, self.key):
            branch.encoder.train(encoder_batch_stats)

    def forward(self, anchors: Tensor, positives: Tensor) -> tuple[Tensor, Tensor]:
        """The query embeddings q of the anchors, and the target embeddings t of the positives."""
        with torch.no_grad():
            t = self.key(positives)
        return self.predictor(self.query(anchors)), t

    def update_key(self, momentum: float) -> None:
        """Eq. 1."""
        average_into(self.key, self.query, momentum)
