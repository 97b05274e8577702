from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from mmnight.datasets.sampler import PositionSampler


class TwoDomains(list):
    domain_sizes = (3, 5)


def test_domains_alternate_and_each_pass_holds_every_sample_once():
    samples = [draw.sample for draw in islice(PositionSampler(TwoDomains(), seed=1), 60)]
    first, second = samples[::2], samples[1::2]
    assert all(sorted(first[start : start + 3]) == [0, 1, 2] for start in range(0, 30, 3))
    assert all(sorted(second[start : start + 5]) == [3, 4, 5, 6, 7] for start in range(0, 30, 5))
    assert second[:5] != second[5:10]


@given(st.integers(0, 40), st.integers(0, 2**32 - 1))
def test_starting_late_gives_the_rest_of_the_same_draws(start, seed):
    sampler = PositionSampler(TwoDomains(), seed)
    whole = list(islice(sampler, 50))
    sampler.skip(start)
    assert list(islice(sampler, 50 - start)) == whole[start:]
