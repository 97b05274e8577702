"""Adapters under activation checkpointing. The oracle is the same detector without it."""

import copy

import pytest
import torch
from mmengine.runner.activation_checkpointing import turn_on_activation_checkpointing
from torch.utils.checkpoint import checkpoint

from mmnight.engine.placing import placed
from mmnight.models.fast.folding import fold_norms
from tests.cluster import jobs
from tests.models import zoo
from tests.support import weights

pytestmark = pytest.mark.filterwarnings('ignore:.*(use_reentrant|meshgrid)')

LABELS = [([[18, 30, 75, 93]], [])] * 2


def adapted(**backbone):
    model, ranks = zoo.settings('retinanet'), dict(backbone=2, neck=2, bbox_head=None)
    model['backbone'].update(backbone)
    detector = zoo.build(dict(model, adapters=dict(source='day', domains=dict(night=ranks), learning='night')))
    detector.train().requires_grad_(False)
    for update in detector.adapters.requires_grad_().parameters():
        update.data.normal_(std=0.02)
    fold_norms(detector)
    return placed(detector)


def gradients(detector, steps=1):
    sum(zoo.total_loss(detector, *LABELS) for _ in range(steps)).backward()
    assert all(detector.get_parameter(name) is weight for name, weight in detector.named_parameters())
    return {name: update.grad for name, update in detector.adapters.named_parameters()}


def test_with_cp_leaves_every_gradient_as_it_was():
    expected = gradients(adapted())
    assert all(gradient.any() for name, gradient in expected.items() if 'backbone' in name)
    torch.testing.assert_close(gradients(adapted(with_cp=True)), expected)


@pytest.mark.parametrize('modules', [['backbone'], ['backbone.layer2', 'neck', 'bbox_head']])
def test_so_does_mmengines_key_even_in_a_copy_and_over_two_forward_passes(modules):
    detector = adapted()
    turn_on_activation_checkpointing(detector, modules)
    torch.testing.assert_close(gradients(copy.deepcopy(detector), steps=2), gradients(adapted(), steps=2))


def test_so_does_a_users_own_checkpoint_and_a_failed_backward_pass_leaves_no_update_behind():
    detector, calls = adapted(), []

    def neck(features):
        calls.append(None)
        if len(calls) == 2:
            raise MemoryError
        return type(detector.neck).forward(detector.neck, features)

    detector.neck.forward = lambda features: checkpoint(neck, features, use_reentrant=False)
    with pytest.raises(MemoryError):
        gradients(detector)
    torch.testing.assert_close(gradients(detector.zero_grad() or detector), gradients(adapted()))


@pytest.mark.long
def test_two_ranks_train_the_same_adapter_with_checkpointing_as_without(scenes, smoke, tmp_path):
    start = smoke('day_only_frcnn_bdd').work_dir / 'model.pth'
    command = ['train', 'night_adapters_frcnn_bdd', '--source', scenes, '--from', start, '--preset', 'smoke']
    command += ['--precision', 'fp32', '--cfg-options', 'find_unused_parameters=True', jobs.COMPARED]
    runs = dict(plain=[], with_cp=['model.backbone.with_cp=True'], key=["activation_checkpointing=['backbone']"])
    for name, options in runs.items():
        ranks = jobs.start([*command, *options, '--work-dir', tmp_path / name], tmp_path / 'log', ranks=2)
        assert jobs.statuses(ranks) == [0, 0], (tmp_path / 'log').read_text()
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / 'plain'), rtol=0, atol=0)
