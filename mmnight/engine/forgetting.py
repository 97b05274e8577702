"""Refusing to unlearn a class unasked. Where labels have no boxes of a class, its objects train as background."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from mmnight.config.merging import Dict
from mmnight.datasets.names import class_key, class_tuple, match_classes
from mmnight.engine.history import History, classes_without_boxes, head_of
from mmnight.engine.inputs import Input
from mmnight.errors import UserError
from mmnight.quoting import config_option

log = logging.getLogger(__name__)


def require_nothing_forgotten(
    config: Dict,
    training: Sequence[Input],
    weights: Path,
    heads: Mapping[str, Sequence[str]],
    history: History,
    doubtful: Sequence[str],
) -> None:
    """The config's `forget` lists the classes that may go.

    Args:
        heads: The classes of each head of the starting `weights`.
        doubtful: Classes that those may never have learnt. If the labels list one and never use it, it is only named.
    """
    allowed = set(map(class_key, class_tuple(config.get('forget') or ())))
    for head, lacking in classes_without_boxes(config, training).items():
        own = next(item for item in training if head_of(config, item.domain.name) == head)
        at_risk = [
            name for name in lacking if name in heads.get(head, ()) and name not in history.untaught.get(head, ())
        ]
        unused = match_classes([name for name in at_risk if name in doubtful], own.domain.records().classes)
        if lost := [name for name in at_risk if class_key(name) not in allowed and name not in unused]:
            raise UserError(_describe(weights, lost, at_risk, own))
        if at_risk:
            log.warning('The labels have no %s, so what %s knows of those is unlearnt.', ', '.join(at_risk), weights)


def _describe(weights: Path, lost: Sequence[str], at_risk: Sequence[str], item: Input) -> str:
    found = item.domain.as_read()[0].box_counts()
    matches = match_classes(item.frames.classes, found)
    lines = [
        f'{weights} detects {", ".join(lost[:6])}, which training would make it forget: the {item.domain.name} labels '
        'have no such boxes. To give that up, add',
        '  ' + config_option('forget', at_risk),
    ]
    if spare := [name for name in found if name not in matches.values()]:
        lines.append(f'The labels also have {", ".join(spare[:12])}. To use other names, give a class map such as')
        lines.append('  ' + config_option('source.classes', matches | {lost[0]: 'ITS NAME IN THE LABELS'}))
    return '\n'.join(lines)
