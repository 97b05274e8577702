"""Changing one method of one built object, whatever its class."""

from collections.abc import Callable
from functools import partial
from typing import Any


def wrap_method(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """From now on, `owner.name(...)` calls `wrapper(owner, original, ...)`. Wrapping again changes nothing.

    It is a `partial`, because `deepcopy` shares a closure: a teacher's copy would go on calling its student.
    """
    original = getattr(owner, name)
    if getattr(original, 'func', None) is not wrapper:
        setattr(owner, name, partial(wrapper, owner, original))
