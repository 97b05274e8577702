import pytest
import torch
from torch.distributions import MultivariateNormal

from mmnight.methods.routing import Steady, discriminant


def test_scores_differ_as_the_gaussians_log_likelihoods_do():
    torch.manual_seed(0)
    means, roots, points = torch.randn(3, 5) + 4, torch.randn(3, 5, 9), torch.randn(20, 5) + 4
    covariances = roots @ roots.mT
    pooled = covariances.mean(dim=0)
    expected = MultivariateNormal(means, pooled + 0.03 * pooled.diag().diag()).log_prob(points[:, None])
    weights, biases = discriminant(means, covariances)
    torch.testing.assert_close((points @ weights.T + biases).softmax(1), expected.softmax(1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ('patience', 'winners', 'expected'),
    [(1, 'abacca', 'abacca'), (3, 'ababababab', 'a' * 10), (3, 'abbabbbaab', 'aaaaabbbbb'), (2, 'abcbcc', 'aaaaac')],
)
def test_a_domain_takes_over_only_with_a_lead(patience, winners, expected):
    assert ''.join(map(Steady(patience).follow, winners)) == expected
