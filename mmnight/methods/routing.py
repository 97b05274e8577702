"""Telling domains apart by each one's mean and covariance alone: linear discriminant analysis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import torch
from torch import Tensor

Name = TypeVar('Name')
_SHRINKAGE = 0.03  # of each variance, which is added to it
_LEAST_VARIANCE = 1e-6  # of their mean; some channels never fire


def discriminant(means: Sequence[Tensor], covariances: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """(K, D) weights and (K,) biases that give each of K domains its log-likelihood, up to a common term.

    The domains are Gaussians that share the mean of their covariances.
    """
    centres, pooled = torch.stack([*means]).double(), torch.stack([*covariances]).double().mean(dim=0)
    variances = pooled.diagonal()
    variances += _SHRINKAGE * variances + _LEAST_VARIANCE * variances.mean().clamp(min=_LEAST_VARIANCE)
    middle = centres.mean(dim=0)
    weights = torch.linalg.solve(pooled, (centres - middle).T).T
    return weights.float(), -(weights * (centres + middle)).sum(dim=1).float() / 2


@dataclass
class Steady(Generic[Name]):
    """A video's domain. Another takes over once it has won `patience` more frames than it has lost."""

    patience: int
    current: Name | None = None
    leads: Counter[Name] = field(default_factory=Counter)

    def follow(self, winner: Name) -> Name:
        self.leads = +Counter({name: lead - 1 for name, lead in self.leads.items()} | {winner: self.leads[winner] + 1})
        if self.current is None or self.leads[winner] >= self.patience:
            self.current = winner
        del self.leads[self.current]
        return self.current
