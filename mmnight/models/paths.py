"""Naming a detector's parts by module path, such as `rpn_head` or `backbone.layer4`."""

from collections.abc import Iterable

from torch import nn

from mmnight.errors import UserError, suggestion


def within(name: str, path: str) -> bool:
    """By whole components: `neck.conv1.weight` is within `neck.conv1`, and `neck.conv10.weight` is not."""
    return name == path or name.startswith(f'{path}.')


def longest_around(name: str, paths: Iterable[str]) -> str:
    """The longest of the paths that a name is within; empty if there is none."""
    return max((path for path in paths if within(name, path)), key=len, default='')


def require_module(model: nn.Module, path: str, user: str) -> nn.Module:
    modules = {name: module for name, module in model.named_modules() if name}
    if path not in modules or next(modules[path].parameters(), None) is None:
        hint = (
            suggestion(path, modules.keys() - {path}) or f' Its parts are: {", ".join(dict(model.named_children()))}.'
        )
        raise UserError(f"{user} names '{path}', and the model has no weights there.{hint}")
    return modules[path]
