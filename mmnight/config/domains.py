"""A recipe's domains: one source, and any number of targets."""

from mmnight.config.merging import Dict, merged
from mmnight.errors import UserError


def domain_names(recipe: Dict) -> list[str]:
    """The source's, then each target's."""
    names = [recipe['source']['name'], *recipe['targets']]
    if len({name.lower() for name in names}) < len(names):
        raise UserError(f'Each domain needs its own name, and these are {", ".join(names)}.')
    return names


def chosen(recipe: Dict, key: str) -> list[str]:
    """The domains that `train_on` or `score_on` stands for. Until starting weights say more, 'new' is the last."""
    names, asked = domain_names(recipe), recipe[key]
    groups = {'source': names[:1], 'targets': names[1:], 'all': names, 'new': names[1:][-1:]}
    picked = groups.get(asked, [asked]) if isinstance(asked, str) else list(asked)
    if not picked or not set(picked) <= set(names):
        raise UserError(f'{key} is {asked!r}. It must be {", ".join(groups)}, or a list from: {", ".join(names)}.')
    return picked


def main_domain(recipe: Dict) -> str:
    """The domain whose classes a detector with one head has: the source, unless the recipe makes no use of it."""
    used = chosen(recipe, 'train_on') + chosen(recipe, 'score_on')
    return min(used, key=domain_names(recipe).index)


def domain(recipe: Dict, name: str, split: str) -> Dict:
    """The fields of a `Domain`. A target with no path of its own lies in the source's data set."""
    source = recipe['source']
    if name == source['name']:
        return dict(source, split=split)
    fields: Dict = dict(recipe['targets'][name], name=name, split=split)
    if not fields.get('path'):
        timeofday = fields.get('bdd', {}).get('timeofday')
        fields = merged(source, dict(fields, path=source['path'], within_source=True, bdd=dict(timeofday=timeofday)))
    return dict(fields, stand_ins=recipe['enhanced']) if split == 'val' and recipe.get('enhanced') else fields


def has_domain_heads(recipe: Dict) -> bool:
    return (recipe['model'] or {}).get('roi_head', {}).get('type') == 'DomainHeadRoIHead'


def learners(recipe: Dict) -> list[str]:
    """The domains whose own parts train. An adapter is the last target's, whichever labels it learns from."""
    if not recipe.get('adapters'):
        return chosen(recipe, 'train_on')
    if not recipe['targets']:
        raise UserError('An adapter belongs to a target, and this config has none. Give --target NAME=PATH.')
    *_, last = recipe['targets']
    if others := set(chosen(recipe, 'train_on')) - {last, recipe['source']['name']}:
        raise UserError(
            f'Adapters learn one domain at a time. Train {min(others)} first, and give its weights to --from.'
        )
    return [last]
