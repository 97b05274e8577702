import numpy as np
import pytest
import torch

from mmnight.methods.looks import looks_of


def test_looks_are_the_means_the_slopes_and_the_covariances_root():
    torch.manual_seed(0)
    features = torch.einsum('dc,nchw->ndhw', torch.eye(6) + 0.2 * torch.randn(6, 6), torch.rand(2, 6, 9, 20))
    for own, looks in zip(features.numpy(), looks_of(features).numpy(), strict=True):
        values, vectors = np.linalg.eigh(np.cov(own.reshape(6, -1), bias=True))
        root = vectors * np.sqrt(values) @ vectors.T
        depths = np.arange(1, 10) / 5
        slopes = np.polyfit(depths, own.mean(axis=2).T, 1)[0] * depths.var()
        np.testing.assert_allclose(looks, [*own.mean(axis=(1, 2)), *slopes, *root[np.triu_indices(6)]], atol=1e-4)


@pytest.mark.parametrize('shape', [(64, 1, 1), (64, 2, 3), (256, 8, 8)])
@pytest.mark.parametrize('fill', [torch.zeros, torch.ones, torch.rand])
def test_blank_tiny_and_wide_features_give_finite_looks_of_one_length(shape, fill):
    looks = looks_of(100 * fill(1, *shape))
    assert looks.shape == (1, 2 * 64 + 64 * 65 // 2)
    assert looks.abs().max() <= 101
