"""From a recipe to the plain config for this data, these starting weights and this machine."""

from dataclasses import replace

from torch import nn

import mmnight.plugin  # noqa: F401  (registers the parts that configs name)
from mmnight.apis.head_classes import heads_of
from mmnight.apis.inheriting import inheriting
from mmnight.apis.start import Start
from mmnight.config.length import with_iters
from mmnight.config.merging import Dict, nested_dicts
from mmnight.config.recipe import Recipe
from mmnight.engine.config_checks import build_detector
from mmnight.engine.inputs import training_inputs
from mmnight.engine.machine import fit_to_machine
from mmnight.engine.trial import require_trainable
from mmnight.errors import UserError
from mmnight.models.building import learning_domains, with_new_parts
from mmnight.models.weights import require_fit


def resolve(recipe: Recipe, start: Start | None, training: bool) -> tuple[Dict, nn.Module]:
    """The checked config, and its detector with random weights."""
    if start is None and recipe.flags.model:
        raise UserError('--model needs the weights that were trained with it. Give them with --from CHECKPOINT.')
    if start is not None and recipe.flags.model:
        start = start.with_outputs(
            next(part['num_classes'] for part in nested_dicts(recipe.values['model']) if 'num_classes' in part)
        )
    if start is not None and (order := recipe.values.get('class_order')):
        start = start.with_classes(order)
    recipe = inheriting(recipe, start, training)
    heads = heads_of(recipe, start, training)
    if recipe.flags.iters:
        recipe = replace(recipe, values=with_iters(recipe.values, recipe.flags.iters, recipe.flags.options))
    config = fit_to_machine(recipe.resolve(heads))
    detector = build_detector(config)
    if start is not None:
        config['load_from'] = str(start.path)
        if start.config is None and not recipe.values.get('class_order'):
            config['train_cfg']['check_classes'] = True
        weights, new = with_new_parts(detector, start.weights)
        trained = learning_domains(config) if training else []
        if untrained := [name for name in new if name not in trained]:
            others = f' It has: {", ".join(known)}.' if (known := start.added_heads | start.adapters) else ''
            part = 'adapter' if recipe.values.get('adapters') else 'head'
            raise UserError(f"{start.path} has no {part} for the domain '{untrained[0]}'.{others}")
        require_fit(detector, weights, str(start.path))
        if recipe.flags.model and training:
            require_trainable(detector, recipe.flags.model, weights, _has_ignore_regions(config))
    return config, detector


def _has_ignore_regions(config: Dict) -> bool:
    """Any hook that reads unlabelled frames may make some."""
    return any(item.frames.ignored.any() or item.purpose == 'unlabelled' for item in training_inputs(config))
