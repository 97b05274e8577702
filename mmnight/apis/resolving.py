"""From a recipe to the plain config for this data, these starting weights and this machine."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from torch import nn

import mmnight.plugin  # noqa: F401  (registers the parts that configs name)
from mmnight.apis.start import Heads, Start
from mmnight.config.anchors import with_anchors
from mmnight.config.domains import chosen, domain, has_domain_heads, learners, main_domain
from mmnight.config.merging import Dict
from mmnight.config.pixels import follow_checkpoint
from mmnight.config.recipe import Recipe
from mmnight.config.schema import check_recipe
from mmnight.datasets.domains import Domain
from mmnight.datasets.names import match_classes
from mmnight.engine.config_checks import build_detector
from mmnight.engine.machine import fit_to_machine
from mmnight.engine.trial import require_trainable
from mmnight.errors import UserError
from mmnight.models.building import learning_domains, with_new_parts
from mmnight.models.weights import require_fit

log = logging.getLogger(__name__)


def resolve(recipe: Recipe, start: Start | None, training: bool) -> tuple[Dict, nn.Module]:
    """The checked config, and its detector with random weights."""
    if start is None and recipe.flags.model:
        raise UserError('--model needs the weights that were trained with it. Give them with --from CHECKPOINT.')
    if start is not None and (order := recipe.values.get('class_order')):
        start = start.with_classes(order)
    if start is not None and start.config is not None:
        recipe = replace(recipe, values=_following(recipe.values, start.config['model'], start.scored))
    trained_model = start.config['model'] if start and start.config else None
    recipe = replace(recipe, values=with_anchors(recipe.values, trained_model, from_scratch=start is None))
    if start is not None and not recipe.is_resolved:
        recipe = _with_earlier_adapters(recipe, start)
    heads: Heads = {}
    if recipe.is_resolved:
        _require_same_classes(recipe, start)
    elif has_domain_heads(recipe.values):
        recipe = _with_earlier_domains(recipe, start)
        heads = _domain_heads(recipe.values, start, training)
    else:
        name = main_domain(recipe.values)
        own = start.classes if start else ()
        if start and own and recipe.flags.model and training:
            _require_labels_for(recipe.values, name, start)
        heads = {name: _head_classes(recipe.values, name, training, start, own, all_needed=not recipe.flags.model)}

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
        require_trainable(detector, recipe.flags.model)
    return config, detector


def _following(values: Dict, trained_model: Dict, scored: Mapping[str, Dict]) -> Dict:
    """Keep the normalisation that the weights were trained with and, unless given another, a target's class map."""
    values = dict(values, model=follow_checkpoint(values['model'], trained_model))
    if 'targets' in values:
        maps = {name: dict(classes=fields['classes']) for name, fields in scored.items() if fields.get('classes')}
        values['targets'] = {name: maps.get(name, {}) | fields for name, fields in values['targets'].items()}
    return values


def _with_earlier_adapters(recipe: Recipe, start: Start) -> Recipe:
    """The start's adapters come along. One that is added from a target's labels leaves the source as it was, too."""
    values = dict(recipe.values)
    if values.get('adapters') and values['source']['name'] not in chosen(values, 'train_on'):
        source = values['source'] | start.source
        moved = recipe.flags.source or not Domain.parse(source).exists()
        values['source'] = dict(source, path=values['source']['path']) if moved else source
    if start.adapters:
        earlier = dict(source=values['source']['name'], domains=start.adapters, learning=None)
        values['model'] = dict(values['model'], adapters=earlier)
    return replace(recipe, values=values)


def _with_earlier_domains(recipe: Recipe, start: Start | None) -> Recipe:
    """Score the start's other domains too, wherever their data still is, and train the targets that are new."""
    values, known = dict(recipe.values), start.added_heads if start else {}
    new = [name for name in values['targets'] if name not in known]
    values['train_on'] = (values['train_on'] == 'new' and new) or chosen(values, 'train_on')
    earlier = {name: fields for name, fields in (start.scored if start else {}).items() if name in known}
    values['targets'] = {name: own for name, own in earlier.items() if name not in values['targets']} | values[
        'targets'
    ]
    check_recipe(values)  # names from a checkpoint become file names too

    needed = {*chosen(values, 'train_on'), *(recipe.values['targets'] if recipe.flags.targets else ())}
    needed |= {values['source']['name']} if recipe.flags.source else set()
    scored = []
    for name in chosen(values, 'score_on'):
        if name in needed or Domain.parse(domain(values, name, 'val')).exists():
            scored.append(name)
        else:
            log.info('%s is not scored: there is no data at %s.', name, domain(values, name, 'val')['path'])
    if not scored:
        raise UserError('There is nothing to score. Give --source PATH or --target NAME=PATH.')
    return replace(recipe, values=dict(values, score_on=scored))


def _domain_heads(values: Dict, start: Start | None, training: bool) -> Heads:
    """The source's classes are the starting weights' own, so that adaptation needs no source data."""
    source, known = values['source']['name'], start.added_heads if start else {}
    trained = chosen(values, 'train_on') if training else []
    heads = {source: (start and start.classes) or _data_classes(values, source, source in trained), **known}
    for name in dict.fromkeys(trained + chosen(values, 'score_on') + (learners(values) if training else [])):
        if values.get('adapters') and name in learners(values) and name not in chosen(values, 'train_on'):
            heads.setdefault(name, heads[source])  # it learns from the source's labels
        elif name != source and (name in trained or name not in known or _has_labels(values, name)):
            heads[name] = _head_classes(values, name, name in trained, start, known.get(name, ()))
    return heads


def _head_classes(
    values: Dict, name: str, training: bool, start: Start | None, own: Sequence[str], all_needed: bool = True
) -> tuple[str, ...]:
    """The data's classes, unless the head names its `own`. It must have some, and to train `all_needed`."""
    needed = _data_classes(values, name, training)
    matches = match_classes(needed, own or needed)
    if start is not None and len(matches) < (len(needed) if training and all_needed else 1):
        lacking = [label for label in needed if label not in matches]
        raise UserError(
            f'{start.path} does not detect {", ".join(lacking[:6])} in the domain {name}, but {", ".join(own[:12])}. '
            'Give a class map onto those, or give the domain a head of its own with domain_head_bdd2idd.'
        )
    return tuple(own or needed)


def _require_labels_for(values: Dict, name: str, start: Start) -> None:
    """A class that the labels lack would be unlearnt, and no score would show it. A class map is taken as consent."""
    labelled = _data_classes(values, name, training=True)
    lacking = [label for label in start.classes if label not in match_classes(start.classes, labelled)]
    if lacking and not domain(values, name, 'train').get('classes'):
        raise UserError(
            f'{start.path} detects {", ".join(lacking[:6])}, which training would make it forget: the {name} labels '
            f'have only {", ".join(labelled[:12])}. Name the classes to keep with a class map, such as\n'
            f'  --cfg-options {shlex.quote("source.classes=" + repr({start.classes[0]: [labelled[0]]}))}'
        )


def _data_classes(values: Dict, name: str, training: bool) -> tuple[str, ...]:
    data = Domain.parse(domain(values, name, 'train' if training else 'val'))
    if not data.exists():
        flag = '--source PATH, or try `mmnight demo`' if name == values['source']['name'] else '--target NAME=PATH'
        raise UserError(f'There is no data set at {data.path}. Give {flag}.')
    return data.class_names()


def _has_labels(values: Dict, name: str) -> bool:
    data = Domain.parse(domain(values, name, 'val'))
    return data.exists() and data.as_read()[0].release is not None


def _require_same_classes(recipe: Recipe, start: Start | None) -> None:
    classes = tuple(recipe.values['val_dataloader']['dataset']['metainfo']['classes'])
    if start and start.classes and start.classes != classes:
        raise UserError(f'{start.path} detects {", ".join(start.classes)}, and {recipe.path} {", ".join(classes)}.')
