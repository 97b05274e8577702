"""YOLOF's anchors, which shrink with its input. A box under 15% of the smallest one's area is never a positive."""

from collections.abc import Mapping
from typing import Any

from mmnight.config.merging import Dict, with_options

_SCALES = 'model.bbox_head.anchor_generator.scales'


def with_anchors(recipe: Dict, trained_model: Mapping[str, Any] | None, from_scratch: bool) -> Dict:
    """Fit the scales, unless the model has others than `anchors` lists. Trained weights keep those that they know."""
    if not recipe.get('anchors') or _scales_of(recipe['model']) != recipe['anchors']['scales']:
        return recipe
    scales = _scales_of(trained_model or {}) or recipe['anchors']['scales']
    if from_scratch and (shrink := max(recipe['pipeline']['size']) / recipe['anchors']['long_side']) < 1:
        scales = [round(scale * shrink, 3) for scale in scales]
    return with_options(recipe, {_SCALES: scales})


def _scales_of(model: Mapping[str, Any]) -> Any:
    return model.get('bbox_head', {}).get('anchor_generator', {}).get('scales')
