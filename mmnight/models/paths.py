"""Naming a detector's parts by module path, such as `rpn_head` or `backbone.layer4`."""

from torch import nn

from mmnight.errors import UserError, suggestion


def within(name: str, path: str) -> bool:
    """By whole components: `neck.conv1.weight` is within `neck.conv1`, and `neck.conv10.weight` is not."""
    return name == path or name.startswith(f'{path}.')


def require_module(model: nn.Module, path: str, user: str) -> nn.Module:
    modules = {name: module for name, module in model.named_modules() if name}
    if path not in modules or next(modules[path].parameters(), None) is None:
        hint = (
            suggestion(path, modules.keys() - {path}) or f' Its parts are: {", ".join(dict(model.named_children()))}.'
        )
        raise UserError(f"{user} names '{path}', and the model has no weights there.{hint}")
    return modules[path]
