"""Merging and walking plain config dicts, by MMEngine's rules."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from mmnight.errors import UserError

Dict = dict[str, Any]


def merged(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> Dict:
    """Dicts merge unless the overlay's says `_delete_=True`; anything else is replaced. Neither is changed."""
    result = {} if overlay.get('_delete_') else copy.deepcopy(dict(base))
    for key, value in overlay.items():
        if isinstance(value, Mapping):
            result[key] = merged(result[key] if isinstance(result.get(key), Mapping) else {}, value)
        elif key != '_delete_':
            result[key] = copy.deepcopy(value)
    return result


def with_options(config: Mapping[str, Any], options: Mapping[str, Any]) -> Dict:
    """Apply `--cfg-options`, whose dotted keys may index lists: `custom_hooks.0.pairs`."""
    result = copy.deepcopy(dict(config))
    for key, value in options.items():
        *path, last = (int(part) if part.isdigit() else part for part in key.split('.'))
        node: Any = result
        try:
            for part in path:
                if isinstance(part, str) and node.get(part) is None:
                    node[part] = {}
                node = node[part]
            both_dicts = isinstance(value, Mapping) and isinstance(node, dict) and isinstance(node.get(last), dict)
            node[last] = merged(node[last], value) if both_dicts else value
        except (AttributeError, IndexError, KeyError, TypeError):
            raise UserError(f"The config has no place for the option '{key}'.") from None
    return result


def nested_dicts(node: Any) -> Iterator[Dict]:
    """Every dict in a config or a part of one, outermost first. The caller may edit each."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            yield from nested_dicts(child)


def keys_in(node: Any) -> set[str]:
    return {key for part in nested_dicts(node) for key in part if isinstance(key, str)}
