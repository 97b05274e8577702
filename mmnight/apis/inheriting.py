"""What a recipe takes over from the weights that it starts from."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from mmnight.apis.start import Start
from mmnight.config.anchors import with_anchors
from mmnight.config.domains import chosen, domain, has_domain_heads
from mmnight.config.flags import Flags
from mmnight.config.merging import Dict
from mmnight.config.pixels import follow_checkpoint
from mmnight.config.recipe import Recipe
from mmnight.config.schema import check_recipe
from mmnight.datasets.domains import Domain
from mmnight.errors import UserError

log = logging.getLogger(__name__)


def inheriting(recipe: Recipe, start: Start | None, training: bool) -> Recipe:
    values = recipe.values
    trained_model = start.config['model'] if start and start.config else None
    if start and trained_model:
        values = _following(values, trained_model, start.scored)
    values = with_anchors(values, trained_model, from_scratch=start is None)
    if start and not recipe.is_resolved:
        values = _with_earlier_adapters(_with_earlier_source(values, start, recipe.flags), start, training)
    recipe = replace(recipe, values=values)
    return _with_earlier_domains(recipe, start) if has_domain_heads(values) and not recipe.is_resolved else recipe


def _following(values: Dict, trained_model: Dict, scored: Mapping[str, Dict]) -> Dict:
    """Keep the normalisation that the weights were trained with and, unless given another, a target's class map."""
    values = dict(values, model=follow_checkpoint(values['model'], trained_model))
    if 'targets' in values:
        maps = {name: dict(classes=fields['classes']) for name, fields in scored.items() if fields.get('classes')}
        values['targets'] = {name: maps.get(name, {}) | fields for name, fields in values['targets'].items()}
    return values


def _with_earlier_source(values: Dict, start: Start, flags: Flags) -> Dict:
    """An adapter that learns from a target's labels leaves the source's name and filters as the start had them."""
    if not values.get('adapters') or values['source']['name'] in chosen(values, 'train_on'):
        return values
    source = values['source'] | start.source
    moved = flags.source or not Domain.parse(source).exists()
    return dict(values, source=dict(source, path=values['source']['path']) if moved else source)


def _with_earlier_adapters(values: Dict, start: Start, training: bool) -> Dict:
    idle = [name for name in list(values['targets'])[:-1] if name not in start.adapters | start.added_heads]
    if training and values.get('adapters') and idle:
        raise UserError(
            f'Adapters learn one domain at a time, so {idle[0]} would not be trained on. '
            f'Train {idle[0]} first, and give its weights to --from.'
        )
    if not start.adapters:
        return values
    if training and not values.get('adapters'):
        raise UserError(
            f'{start.path} has adapters for {", ".join(start.adapters)}, which rest on its shared weights. Go on with '
            'a config that has adapters too, or start from the weights that they were added to.'
        )
    earlier = dict(source=values['source']['name'], domains=start.adapters, learning=None)
    return dict(values, model=dict(values['model'], adapters=earlier))


def _with_earlier_domains(recipe: Recipe, start: Start | None) -> Recipe:
    """Score the start's other domains too, wherever their data still is, and train the targets that are new."""
    values, known = dict(recipe.values), start.added_heads if start else {}
    new = [name for name in values['targets'] if name not in known]
    values['train_on'] = new if new and values['train_on'] == 'new' else chosen(values, 'train_on')
    scored_before = start.scored if start else {}
    earlier = {name: scored_before[name] for name in scored_before if name in known and name not in values['targets']}
    values['targets'] = earlier | values['targets']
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
