"""The classes of each head: the starting weights' own where they have them, and else the data's."""

from collections.abc import Sequence

from mmnight.apis.start import Heads, Start
from mmnight.config.domains import chosen, domain, has_domain_heads, learners, main_domain
from mmnight.config.merging import Dict
from mmnight.config.recipe import Recipe
from mmnight.datasets.domains import Domain
from mmnight.datasets.names import match_classes
from mmnight.errors import UserError


def heads_of(recipe: Recipe, start: Start | None, training: bool) -> Heads:
    """It is empty for a resolved config, which names its classes itself."""
    values = recipe.values
    if recipe.is_resolved:
        _require_same_classes(recipe, start)
        return {}
    name = values['source']['name'] if has_domain_heads(values) else main_domain(values)
    own = start.classes if start else ()
    trained = training and (name in chosen(values, 'train_on') or not has_domain_heads(values))
    if has_domain_heads(values) and own and not trained:
        first = own  # so that adaptation needs no source data
    else:
        first = _head_classes(values, name, trained, start, own, all_needed=not recipe.flags.model)
    return _with_added_heads({name: first}, values, start, training) if has_domain_heads(values) else {name: first}


def _with_added_heads(heads: Heads, values: Dict, start: Start | None, training: bool) -> Heads:
    source, known = values['source']['name'], start.added_heads if start else {}
    trained = chosen(values, 'train_on') if training else []
    heads = heads | known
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
