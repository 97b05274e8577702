"""Elastic weight consolidation (eq. 3), and the Fisher information that weights it."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


def diagonal_fisher(losses: Iterable[Tensor], parameters: Sequence[Tensor], images: int) -> list[Tensor]:
    """Each parameter's mean squared gradient over `images` losses of one image each, or these losses' share of it.

    Squaring a batch's gradient instead would let images cancel, and tie F to the batch size.
    No `.grad` is touched.
    """
    sums = [torch.zeros_like(parameter) for parameter in parameters]
    for loss in losses:
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        for total, gradient in zip(sums, gradients, strict=True):
            total.addcmul_(gradient, gradient)
    return [total / images for total in sums]


class EWC(nn.Module):
    """Remembers the burn-in weights and how much each one matters. F is zero until `set_fisher`."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        super().__init__()
        self.burn_in = nn.ParameterList(parameter.detach().clone() for parameter in parameters)
        self.fisher = nn.ParameterList(torch.zeros_like(parameter) for parameter in parameters)
        self.requires_grad_(False)

    def set_fisher(self, fisher: Sequence[Tensor]) -> None:
        for old, new in zip(self.fisher, fisher, strict=True):
            old.copy_(new)

    def forward(self, parameters: Sequence[Tensor]) -> Tensor:
        """Eq. 3: L_EWC = sum over p of F_p (theta_p - theta*_p)^2."""
        terms = zip(self.fisher, parameters, self.burn_in, strict=True)
        return torch.stack([(f * (theta - theta_star) ** 2).sum() for f, theta, theta_star in terms]).sum()
