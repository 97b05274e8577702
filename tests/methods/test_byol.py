import pytest
import torch
from torch import nn

from mmnight.methods.byol import Siamese, contrastive_loss, spread


def test_the_loss_is_the_squared_distance_between_unit_vectors():
    q, t = torch.randn(2, 6, 8)
    distance = (q / q.norm(dim=1, keepdim=True) - t / t.norm(dim=1, keepdim=True)).square().sum(dim=1).mean()
    torch.testing.assert_close(contrastive_loss(q, t), distance)


def test_spread_tells_collapse_from_variety():
    assert spread(torch.randn(500, 32)) == pytest.approx(1, abs=0.02)
    assert spread(torch.rand(500, 1).add(1) * torch.randn(32)) == pytest.approx(0, abs=1e-5)


def test_the_layers_have_the_papers_sizes_and_the_key_gets_no_gradient():
    siamese = Siamese(nn.Conv2d(3, 512, 1), 512, 512, 128, encoder_batch_stats=False)
    layers = [*siamese.query.projector, *siamese.predictor]
    sizes = [(layer.in_features, layer.out_features) for layer in layers if isinstance(layer, nn.Linear)]
    assert sizes == [(512, 512), (512, 128), (128, 512), (512, 128)]
    contrastive_loss(*siamese(*torch.randn(2, 4, 3, 5, 5))).backward()
    assert all((weight.grad is None) == name.startswith('key.') for name, weight in siamese.named_parameters())
