"""Merging, renaming and dropping classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from mmnight.datasets.names import class_key, class_tuple
from mmnight.datasets.readers.base import read_yaml
from mmnight.errors import UserError, suggestion

# The classes to keep; or each class with the name or names in the labels that it is made of.
_Listed = tuple[str, ...] | dict[str, tuple[str, ...] | str | None]
ClassMap = _Listed | str  # in a config, `('uav')` is a string


def read_class_map(path: str | Path) -> ClassMap:
    path = Path(path).expanduser()
    if not path.is_file():
        raise UserError(f'There is no class map at {path}.')
    try:
        return msgspec.convert(read_yaml(path), _Listed)
    except msgspec.ValidationError:
        raise UserError(f"{path} must hold lines such as 'car: [car, suv, taxi]', or a list of class names.") from None


def members(class_map: ClassMap) -> dict[str, tuple[str, ...]]:
    """Each class, and the names that it is made of. One that lists none is made of its own name."""
    given = class_map if isinstance(class_map, Mapping) else dict.fromkeys(class_tuple(class_map))
    made_of = {new: class_tuple(old or new) for new, old in given.items()}
    owner: dict[str, str] = {}
    for new, names in made_of.items():
        for old in names:
            if owner.setdefault(class_key(old), new) != new:
                raise UserError(f"The class map puts '{old}' in both '{owner[class_key(old)]}' and '{new}'.")
    if not made_of or len(set(map(class_key, made_of))) < len(made_of):
        raise UserError('A class map must name at least one class, and each only once.')
    return made_of


def require_known(class_map: ClassMap, found: Sequence[str], origin: str) -> None:
    """A misspelt name would otherwise drop its class in silence."""
    known = set(map(class_key, found))
    for name in (old for names in members(class_map).values() for old in names):
        if class_key(name) not in known:
            hint = suggestion(name, found) or f' Its classes are: {", ".join(found)}.'
            raise UserError(f"{origin} has no class '{name}'.{hint}")
