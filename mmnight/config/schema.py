"""The shape of a recipe's own keys, so that a misspelt or mistyped one is an error."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from mmnight.config.merging import Dict, keys_in
from mmnight.errors import UserError, key_suggestion

_Count = Annotated[int, Meta(ge=0)]
_Size = Annotated[int, Meta(gt=0)]
_Share = Annotated[float, Meta(ge=0, le=1)]
_Name = Annotated[str, Meta(pattern=r'^[\w-]+$')]  # it also names a file and a module


class _Closed(Struct, forbid_unknown_fields=True):
    pass


class _Step(Struct):
    type: str


class _Pipeline(_Closed):
    size: tuple[_Size, _Size]
    flip: _Share
    shift: _Count
    pad: dict[str, Any] | None = None
    transforms: tuple[_Step, ...] = ()


class _Schedule(_Closed):
    warmup: _Count
    decay: bool
    half_cycle: _Size | None
    max_lr: float | None


class _Fourier(_Closed):
    betas: _Share | tuple[_Share, ...]
    prob: _Share


class _Source(Struct):
    name: _Name
    path: str


class _Stage(Struct):
    train: tuple[str, ...]


class _Anchors(_Closed):
    scales: tuple[float, ...]
    long_side: _Size


class _Length(Struct):
    max_iters: _Count | None
    max_epochs: _Count = 0
    accumulate: _Size = 1


class _Recipe(Struct):
    family: str
    start_from: str | None
    parent: dict[str, Any]
    source: _Source
    targets: dict[_Name, dict[str, Any]]
    train_on: str | tuple[str, ...]
    score_on: str | tuple[str, ...]
    pipeline: _Pipeline
    schedule: _Schedule
    anchors: _Anchors | None = None
    rate_share: Annotated[float, Meta(gt=0)] | None = None
    class_order: tuple[str, ...] | None = None
    fourier: _Fourier | None = None
    synthesis: dict[str, Any] | None = None
    contrastive: dict[str, Any] = {}
    self_training: dict[str, Any] = {}
    translated: str | None = None
    enhanced: str | None = None
    adapters: dict[str, _Size | None] | None = None
    rates: dict[str, tuple[float, float]] = {}
    stages: tuple[_Stage, ...] | None = None


class _Config(_Recipe, kw_only=True):
    train_cfg: _Length
    forget: tuple[str, ...] | str = ()


RECIPE_KEYS = _Recipe.__struct_fields__


def check_recipe(values: Dict) -> None:
    try:
        msgspec.convert(values, _Config)
    except msgspec.ValidationError as error:
        hint = key_suggestion(error, keys_in(values))
        raise UserError(f'The config is not valid: {str(error).replace("$.", "")}.{hint}') from None
