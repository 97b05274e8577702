import numpy as np
import pytest
from scipy import stats

from mmnight.evaluation.bootstrap import draw_weights
from mmnight.evaluation.intervals import difference

OURS, THEIRS = [11.0, 12.5, 13.1], [10.2, 11.4, 12.4]


def rows(scores, noise=(0, 0)):
    """A row for each seed: its score, then that plus each resample's noise."""
    return np.add.outer(scores, [0, *noise])


@pytest.mark.parametrize(
    ('baseline', 'same_seeds', 'oracle', 'verdict'),
    [
        (THEIRS, True, stats.ttest_rel(OURS, THEIRS), 'better'),
        (THEIRS[:2], False, stats.ttest_ind(OURS, THEIRS[:2], equal_var=False), 'cannot tell'),
        ([20.0], False, stats.ttest_1samp(np.subtract(OURS, 20), 0), 'worse'),
    ],
)
def test_the_seeds_alone_give_students_interval(baseline, same_seeds, oracle, verdict):
    found = difference(rows(OURS), rows(baseline), same_seeds)
    assert (found.low, found.high) == pytest.approx(oracle.confidence_interval())
    assert found.verdict == verdict


def test_noise_that_both_runs_share_cancels():
    noise = np.random.default_rng(0).normal(0, 5, 1000)
    found = difference(rows([10.1], noise), rows([10], noise), same_seeds=True)
    assert (found.low, found.high, found.verdict) == (pytest.approx(0.1), pytest.approx(0.1), 'better')


@pytest.mark.parametrize('seed_spread', [0, 0.3, 1, 3])
def test_intervals_hold_the_true_change_at_least_95_times_in_100(seed_spread):
    rng = np.random.default_rng(0)
    verdicts = [
        difference(
            rows(rng.normal() + rng.normal(0, seed_spread, 3), rng.normal(size=1000)), rows([0], [0] * 1000), False
        ).verdict
        for _ in range(600)
    ]
    assert 0.93 < verdicts.count('cannot tell') / len(verdicts) < 0.999


@pytest.mark.parametrize('rides', [3, 5, 10, 20])
def test_intervals_over_few_rides_hold_the_true_change_as_often(rides):
    rng = np.random.default_rng(0)
    weights = np.vstack([np.ones(rides), draw_weights(np.arange(rides), 500)]) / rides
    found = [
        difference((weights @ rng.normal(0, 9, rides))[None], np.zeros((1, 501)), True, rides) for _ in range(2000)
    ]
    assert 0.93 < np.mean([change.low < 0 < change.high for change in found]) < 0.965
