"""A checkpoint's config is data from anywhere, and several upstream parts would treat it as code."""

from typing import Any

import mmdet.datasets.transforms  # noqa: F401  (registers MMDetection's transforms)
from mmdet.registry import MODELS, TASK_UTILS, TRANSFORMS, WEIGHT_INITIALIZERS

import mmnight.plugin  # noqa: F401  (registers our parts, and MMDetection's models)
from mmnight.config.merging import nested_dicts
from mmnight.errors import UserError

SCOPE = 'mmdet'
_OPS = ('nms', 'soft_nms', 'RoIAlign')  # in no registry: mmcv finds these by name, and NMS with `eval`
# As soon as they are built, these evaluate, execute, unpickle or download what their arguments name.
_UNSAFE = (
    *('CameraMotionCompensation', 'KnowledgeDistillationSingleStageDetector', 'LAD', 'AppearanceFreeLink'),
    *('ATSSVLFusionHead', 'BertModel', 'RandomSamplingNegPos'),
)


def require_registered(config: Any, origin: str) -> None:
    """Refuse a config that could run code: MMEngine imports any `type` or `_scope_` that it does not know."""
    registries = (MODELS, TASK_UTILS, TRANSFORMS, WEIGHT_INITIALIZERS)
    known = {*_OPS, *(name for registry in registries for name in (*registry.module_dict, *registry.root.module_dict))}
    for part in nested_dicts(config):
        if part.get('_scope_') not in (None, SCOPE):
            raise UserError(f"{origin} names the scope '{part['_scope_']}', and a checkpoint may not import packages.")
        if part.get('type') in _UNSAFE:
            raise UserError(f"{origin} names the part '{part['type']}', which could run code or load other files.")
        if 'type' in part and str(part['type']) not in known:
            raise UserError(
                f"{origin} names the part '{part['type']}', which is not registered, and a checkpoint may not import "
                'code. If the part is your own, import its module and then call mmnight.apis from Python.'
            )
