"""Telling domains apart by linear discriminant analysis, and steadying the choice."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import torch
from torch import Tensor

_SHRINKAGE = 0.5
_LEAST_VARIANCE = 1e-6  # of their mean; some channels never fire
_FOLDS, _LEAST_ROWS = 5, 25
_SOFTNESS = 0.15  # of the scores' spread: the width over which a choice goes from wrong to right
_OFFSETS, _SWEEPS = torch.linspace(-4, 4, 161), 3  # in those widths


def moments(rows: Tensor) -> tuple[Tensor, Tensor]:
    return rows.mean(dim=0), rows.T.cov(correction=0)


def discriminant(means: Sequence[Tensor], covariances: Sequence[Tensor], shrinkage: float) -> tuple[Tensor, Tensor]:
    """(K, D) weights and (K,) biases that give each of K domains its log-likelihood, up to a common term.

    The domains are Gaussians that share the mean of their covariances. Each variance grows by `shrinkage` of itself.
    """
    centres, pooled = torch.stack([*means]).double(), reduce(torch.add, covariances).double() / len(means)
    variances = pooled.diagonal()
    variances += shrinkage * variances + _LEAST_VARIANCE * variances.mean().clamp(min=_LEAST_VARIANCE)
    middle = centres.mean(dim=0)
    weights = torch.linalg.solve(pooled, (centres - middle).T).T
    return weights.float(), -(weights * (centres + middle)).sum(dim=1).float() / 2


def balanced_discriminant(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The discriminant of each domain's rows, with the biases that route most rows right when they are held out.

    A varied domain's new scenes lie farther from its mean than its known ones, so the plain biases send them astray.
    Rows are held out in runs, since neighbouring frames look alike.
    """
    weights, biases = _fit(rows)
    if min(map(len, rows)) < _LEAST_ROWS:
        return weights, biases
    runs, folds = [own.tensor_split(_FOLDS) for own in rows], []
    for fold in range(_FOLDS):
        fitted = _fit([torch.cat(own[:fold] + own[fold + 1 :]) for own in runs])
        folds.append([torch.nn.functional.linear(own[fold], *fitted) for own in runs])
    return weights, biases + _best_offsets([torch.cat(own) for own in zip(*folds, strict=True)])


def _fit(rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    means, covariances = zip(*map(moments, rows), strict=True)
    return discriminant(means, covariances, _SHRINKAGE)


def _best_offsets(scores: Sequence[Tensor]) -> Tensor:
    """For each domain's (N, K) scores, so that the mean of the domains' accuracies is highest. One moves at a time."""
    width, offsets = _SOFTNESS * torch.cat([*scores]).std().clamp(min=_LEAST_VARIANCE), torch.zeros(len(scores))
    for direction in torch.eye(len(scores)).repeat(_SWEEPS, 1):
        trials = offsets + _OFFSETS[:, None] * direction
        right = ((own[:, None] / width + trials).softmax(dim=2)[..., k].mean(dim=0) for k, own in enumerate(scores))
        offsets = trials[reduce(torch.add, right).argmax()]
    return offsets * width


@dataclass
class Steady[Name]:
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
