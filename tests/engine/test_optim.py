from contextlib import nullcontext
from functools import partial

import pytest
import torch
from mmdet.models import ResNet
from mmengine.optim import LinearLR, build_optim_wrapper
from torch import nn

from mmnight.engine.optim.stepping import groups_merged
from mmnight.errors import UserError
from mmnight.plugin import TriangularLR
from tests.support import cyclic_rates


def wrapper(**paramwise_cfg):
    parts = dict(backbone=ResNet(18, base_channels=4, frozen_stages=1), head=nn.Linear(1, 1), head2=nn.Linear(1, 1))
    model = nn.ModuleDict(parts)
    settings = dict(
        constructor='PerLayerLRConstructor', optimizer=dict(type='SGD', lr=1.0), paramwise_cfg=paramwise_cfg
    )
    return model, build_optim_wrapper(model, settings)


def test_rates_go_by_whole_module_path_and_depth_and_frozen_weights_are_included():
    model, built = wrapper(
        rates={'head': 0.5, 'backbone': 0.16, 'backbone.layer4.1': 0.3}, depth_decay={'backbone': 0.5}
    )
    rate = {weight: group['lr'] for group in built.optimizer.param_groups for weight in group['params']}
    rates = {name.removesuffix('.weight'): rate[weight] for name, weight in model.named_parameters()}
    expected = {'head': 0.5, 'head2': 1, 'backbone.layer4.1.conv1': 0.3, 'backbone.layer4.0.bn1': 0.16}
    expected |= {
        'backbone.layer3.0.conv1': 0.08,
        'backbone.layer1.1.conv2': 0.02,
        'backbone.bn1': 0.01,
        'backbone.conv1': 0.01,
    }
    assert {name: rates[name] for name in expected} == expected
    logged = built.get_lr()
    assert len(logged) == len(built.optimizer.param_groups)
    assert (logged['head_lr'], logged['default_lr'], logged['backbone.layer3_lr']) == ([0.5], [1], [0.08])


def test_a_path_that_matches_nothing_is_an_error():
    with pytest.raises(UserError, match=r"'backbone\.layer5'.*Did you mean"):
        wrapper(rates={'backbone.layer5': 0.1})
    with pytest.raises(UserError, match="peak for 'neck'"):
        TriangularLR(wrapper()[1], {'neck': 1}, half_cycle=2)


def trace(built, schedulers, steps):
    rates = []
    for _ in range(steps):
        rates.append([group['lr'] for group in built.optimizer.param_groups])
        built.step()
        for scheduler in schedulers:
            scheduler.step()
    return torch.tensor(rates, dtype=torch.float64)


def test_every_group_equals_torchs_cyclic_lr_across_a_resume():
    def build():
        _, built = wrapper(rates={'head': 1e-3, 'backbone': 1e-4}, depth_decay={'backbone': 0.5})
        return built, TriangularLR(built, {'head': 6e-3, 'backbone': 6e-3}, half_cycle=7)

    (first, scheduler), (second, resumed) = build(), build()
    lows = [group['lr'] for group in first.optimizer.param_groups]
    ratios = [{'head': 6, 'backbone': 60, 'default': 1}[group['component']] for group in first.optimizer.param_groups]
    before = trace(first, [scheduler], 10)
    second.load_state_dict(first.state_dict())
    resumed.load_state_dict(scheduler.state_dict())
    expected = [cyclic_rates(low, low * ratio, 7, 3000) for low, ratio in zip(lows, ratios, strict=True)]
    rates = torch.cat([before, trace(second, [resumed], 2990)])
    torch.testing.assert_close(rates.T, torch.tensor(expected, dtype=torch.float64), rtol=1e-9, atol=0)


def test_a_warm_up_multiplies_the_cycle():
    _, built = wrapper()
    schedulers = [LinearLR(built, start_factor=0.2, end=5, by_epoch=False), TriangularLR(built, 3.0, half_cycle=3)]
    expected = [rate * min(1, 0.2 + 0.2 * step) for step, rate in enumerate(cyclic_rates(1.0, 3.0, 3, 12))]
    assert trace(built, schedulers, 12)[:, 0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize('kind', [partial(torch.optim.SGD, momentum=0.9), torch.optim.AdamW, torch.optim.RMSprop])
def test_merged_steps_equal_plain_ones_while_weights_join_and_rates_differ(kind):
    def trained(context):
        torch.manual_seed(0)
        weights = [torch.randn(4, 3, 3, 3).to(memory_format=torch.channels_last).requires_grad_() for _ in range(4)]
        optimizer = kind([dict(params=[w], lr=0.1 if n else 0.01) for n, w in enumerate(weights)], weight_decay=0.1)
        for step in range(5):
            optimizer.zero_grad()
            sum((weight * torch.randn(3)).sin().sum() for weight in weights[: step + 1]).backward()
            with context(optimizer):
                optimizer.step()
        return weights, optimizer.state_dict()

    (ours, saved), (plain, expected) = trained(groups_merged), trained(nullcontext)
    torch.testing.assert_close((ours, saved['state']), (plain, expected['state']))
    assert saved['param_groups'] == expected['param_groups']
