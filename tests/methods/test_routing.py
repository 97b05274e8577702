import pytest
import torch
from torch.distributions import MultivariateNormal

from mmnight.methods.routing import Steady, balanced_discriminant, discriminant, moments


def test_scores_differ_as_the_gaussians_log_likelihoods_do():
    torch.manual_seed(0)
    means, roots, points = torch.randn(3, 5) + 4, torch.randn(3, 5, 9), torch.randn(20, 5) + 4
    covariances = roots @ roots.mT
    pooled = covariances.mean(dim=0)
    expected = MultivariateNormal(means, pooled + 0.03 * pooled.diag().diag()).log_prob(points[:, None])
    weights, biases = discriminant(means, covariances, 0.03)
    torch.testing.assert_close((points @ weights.T + biases).softmax(1), expected.softmax(1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ('patience', 'winners', 'expected'),
    [(1, 'abacca', 'abacca'), (3, 'ababababab', 'a' * 10), (3, 'abbabbbaab', 'aaaaabbbbb'), (2, 'abcbcc', 'aaaaac')],
)
def test_a_domain_takes_over_only_with_a_lead(patience, winners, expected):
    assert ''.join(map(Steady(patience).follow, winners)) == expected


def test_balancing_routes_more_new_scenes_of_a_varied_domain():
    torch.manual_seed(0)

    def drawn(scenes):
        """A domain whose frames all differ a little, and one of scenes that differ much and have ten frames each."""
        varied = 0.35 + 1.5 * torch.randn(scenes, 1, 100) + 0.5 * torch.randn(scenes, 10, 100)
        return [0.5 * torch.randn(10 * scenes, 100), varied.flatten(0, 1)]

    def errors(weights, biases):
        return sum(((own @ weights.T + biases).argmax(1) != k).float().mean() for k, own in enumerate(new))

    known, new = drawn(40), drawn(400)
    plain = discriminant(*zip(*map(moments, known), strict=True), 0.5)
    assert errors(*balanced_discriminant(known)) < 0.85 * errors(*plain)
