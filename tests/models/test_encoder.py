import pytest
import torch
from mmdet.models import CSPNeXt, MobileNetV2, ResNet, ResNetV1d
from torch import nn

from mmnight.models.encoder import can_share_early_layers, take_out_early_layers


def detector_with(backbone):
    return nn.ModuleDict(dict(backbone=backbone)).eval()


@pytest.mark.parametrize(
    'backbone',
    [
        lambda: ResNet(18, base_channels=8),
        lambda: ResNetV1d(depth=50, base_channels=8),
        lambda: CSPNeXt(widen_factor=0.125),
    ],
)
def test_a_backbone_gives_the_same_from_its_early_layers_output(backbone):
    detector, images = detector_with(backbone()), torch.randn(2, 3, 64, 96)
    assert can_share_early_layers(detector)
    whole = detector.backbone(images)
    features = take_out_early_layers(detector)(images)
    assert features.shape[2:] == (16, 24)
    assert all(map(torch.equal, detector.backbone(features), whole))


def test_other_backbones_do_not_share():
    assert not can_share_early_layers(detector_with(MobileNetV2()))
    assert not can_share_early_layers(detector_with(CSPNeXt(widen_factor=0.125, out_indices=(0, 4))))
