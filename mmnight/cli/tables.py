"""Results as tables for the terminal."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from mmnight.quoting import printable
from mmnight.visualization.report.summary import NO_BOXES

_SUMMARY = ('AP', 'AP50', 'AP75', 'APs', 'APm', 'APl')


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Names from users' files are printed as they are, never as markup. Only a heading may break its line."""
    columns = (
        Column(printable(name, keep='\n'), justify='right' if place else 'left', overflow='fold')
        for place, name in enumerate(header)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(cell, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def cell(value: object) -> str:
    if value is None:
        return '-'
    return f'{value:z.1f}' if isinstance(value, float) else printable(str(value))


def print_scores(domains: Mapping[str, Mapping[str, Any]]) -> None:
    """A dash is a class or a size with no boxes to score."""
    from mmnight.evaluation.stored_runs import lacks_boxes  # it needs numpy, and `--help` does not

    scored = {name: scores['per_class'] for name, scores in domains.items() if scores['AP'] is not None}
    for classes, group in itertools.groupby(scored, key=lambda name: list(scored[name])):
        columns = list(itertools.product(group, ('AP', 'AP50', 'boxes')))
        print_table(
            ['class', *(f'{printable(name)}\n{key}' for name, key in columns)],
            [[label, *(scored[name][label][key] for name, key in columns)] for label in classes],
        )
    keys = ('images', *_SUMMARY)
    print_table(['domain', *keys], [[name, *(scores[key] for key in keys)] for name, scores in domains.items()])
    for name in (name for name, scores in domains.items() if lacks_boxes(scores)):
        print(f'{name}: {NO_BOXES}')
    if routed := {name: scores['routed'] for name, scores in domains.items() if 'routed' in scores}:
        routes = list(dict.fromkeys([*routed, *(route for own in routed.values() for route in own['to'])]))
        print_table(
            ['routed', *(f'to {route}' for route in routes), 'AP', 'AP50'],
            [
                [name, *(own['to'].get(route, 0) for route in routes), own['AP'], own['AP50']]
                for name, own in routed.items()
            ],
        )
