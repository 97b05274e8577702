"""What each domain has gained or lost since a run's starting weights."""

from collections.abc import Iterator, Mapping
from typing import Any


def describe_changes(start: Mapping[str, Mapping[str, Any]], now: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """A line for each domain that was scored both times, on the same labels."""
    for name, scores in now.items():
        if name in start and scores['AP'] is not None and scores['protocol'] == start[name]['protocol']:
            changes = (f'{key} {scores[key]:.1f} ({scores[key] - start[name][key]:+z.1f})' for key in ('AP50', 'AP'))
            yield f'{name}: {", ".join(changes)} against the starting weights'
