"""The ResNet style and input normalisation that a set of weights expects.

Weights load without complaint under the wrong ones, and then score next to nothing.
"""

from collections.abc import Mapping
from typing import Any

from mmnight.config.merging import Dict, merged

_NORMALISATION = ('mean', 'std', 'bgr_to_rgb')
_TORCHVISION = dict(
    backbone=dict(style='pytorch'),
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True),
)


def follow_backbone_weights(model: Dict) -> Dict:
    """Switch a Caffe-style ResNet to torchvision's conventions if it is given timm's or torchvision's weights."""
    name = str((model['backbone'].get('init_cfg') or {}).get('checkpoint'))
    from_torchvision = name.startswith(('timm/', 'torchvision://')) or name.endswith('.safetensors')
    return merged(model, _TORCHVISION) if from_torchvision and model['backbone'].get('style') == 'caffe' else model


def follow_checkpoint(model: Dict, trained: Mapping[str, Any]) -> Dict:
    """Take the conventions from the model config stored in a checkpoint."""
    kept = dict(backbone=('style',), data_preprocessor=_NORMALISATION)
    return merged(
        model, {part: {key: trained[part][key] for key in kept[part] if key in trained[part]} for part in kept}
    )
