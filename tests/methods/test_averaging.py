import copy

import pytest
import torch
from torch import nn

from mmnight.methods.averaging import average_into
from tests.support import changed


def network(batches):
    module = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    for _ in range(batches):
        module(torch.randn(5, 3))
    return module


def test_weights_and_float_buffers_are_averaged_and_counters_copied():
    target, source = network(1), network(3)
    before = copy.deepcopy(target.state_dict())
    average_into(target, source, 0.85)
    for name, new in source.state_dict().items():
        expected = 0.85 * before[name] + 0.15 * new if new.is_floating_point() else new
        torch.testing.assert_close(target.state_dict()[name], expected)


@pytest.mark.parametrize('momentum', [0, 0.85, 0.99])
def test_a_copy_and_equal_tensors_are_exact(momentum):
    source = network(2)
    target = copy.deepcopy(source) if momentum else network(1)
    average_into(target, source, momentum)
    assert not changed(target.state_dict(), source.state_dict())
