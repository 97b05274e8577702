"""From a recipe to the plain config for this data, these starting weights and this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

import mmnight.plugin  # noqa: F401  (registers the parts that configs name)
from mmnight.config.expand import domain
from mmnight.config.merging import Dict
from mmnight.config.pixels import follow_checkpoint
from mmnight.config.recipe import Recipe
from mmnight.datasets.domains import Domain
from mmnight.datasets.readers.scalabel import class_name
from mmnight.engine.checkpoints import open_checkpoint
from mmnight.engine.config_checks import build_detector
from mmnight.engine.machine import fit_to_machine
from mmnight.errors import UserError
from mmnight.models.weights import require_fit


def resolve(recipe: Recipe, split: str, checkpoint: str | Path | None) -> tuple[Dict, nn.Module]:
    """The checked config, and its detector with random weights. The classes come from the source's `split`."""
    classes = _classes(recipe, split)
    if checkpoint is None:
        config = fit_to_machine(recipe.resolve(classes))
        return config, build_detector(config)

    saved = open_checkpoint(checkpoint)
    if 'format_version' in saved['meta']:
        model = follow_checkpoint(recipe.values['model'], saved['meta']['config']['model'])
        recipe = replace(recipe, values=dict(recipe.values, model=model))
    own_order = _checkpoint_classes(saved['meta'], classes, checkpoint)
    if recipe.is_resolved and own_order != classes:
        raise UserError(f'{checkpoint} detects {", ".join(own_order)}, and {recipe.path} {", ".join(classes)}.')
    config = fit_to_machine(dict(recipe.resolve(own_order), load_from=str(Path(checkpoint).expanduser())))
    detector = build_detector(config)
    require_fit(detector, saved['state_dict'], str(checkpoint))
    return config, detector


def _classes(recipe: Recipe, split: str) -> tuple[str, ...]:
    if recipe.is_resolved:
        return tuple(recipe.values['val_dataloader']['dataset']['metainfo']['classes'])
    source = Domain.parse(domain(recipe.values, recipe.values['source']['name'], split))
    if not Path(source.path).expanduser().exists():
        raise UserError(f'There is no data set at {source.path}. Give --source PATH, or try `mmnight demo`.')
    return source.classes()


def _checkpoint_classes(meta: Mapping[str, Any], needed: Sequence[str], origin: str | Path) -> tuple[str, ...]:
    """A checkpoint that names its classes keeps them and their order, so long as it has all that are needed."""
    named = {key.lower(): value for key, value in meta.get('dataset_meta', {}).items()}.get('classes')
    classes = tuple(class_name(name) for name in named or meta.get('CLASSES') or needed)
    if lacking := [name for name in needed if name not in classes]:
        raise UserError(
            f'{origin} does not detect {", ".join(lacking)}. Use weights that do, or list fewer classes in '
            'source.bdd.classes.'
        )
    return classes
