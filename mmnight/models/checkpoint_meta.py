"""What a checkpoint's `meta` must hold. It is checked once, on opening, so that no reader meets a bare KeyError.

Only the keys that are read are declared, and any others pass.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from torch import Tensor

from mmnight.errors import UserError

_Names = Annotated[list[str], Meta(min_length=1)]


class _Part(Struct):
    type: str


class _Domain(Struct):
    name: str


class _Head(_Domain):
    classes: _Names


class _RoIHead(Struct):
    domains: list[_Head] = []
    default_domain: str | None = None


class _Adapters(Struct):
    source: str
    domains: dict[str, dict[str, int | None]]
    learning: str | None


class _Backbone(_Part):
    init_cfg: dict[str, Any] | list[Any] | None = None


class _Model(_Part):
    backbone: _Backbone
    data_preprocessor: dict[str, Any]
    roi_head: _RoIHead = msgspec.field(default_factory=_RoIHead)
    adapters: _Adapters | None = None


class _MetaInfo(Struct):
    classes: _Names


class _ValDataset(Struct):
    domains: Annotated[list[_Domain], Meta(min_length=1)]
    metainfo: _MetaInfo


class _ValLoader(Struct):
    dataset: _ValDataset


class _TestDataset(Struct):
    pipeline: Annotated[list[_Part], Meta(min_length=1)]


class _TestLoader(Struct):
    dataset: _TestDataset
    batch_size: Annotated[int, Meta(ge=1)]


class _Config(Struct):
    model: _Model
    train_cfg: dict[str, Any]
    val_dataloader: _ValLoader
    test_dataloader: _TestLoader


class _Statistics(Struct):
    layers: str
    looks: Any = None
    weights: Any = None
    mean: Any = None
    covariance: Any = None
    bias: float | None = None

    def __post_init__(self) -> None:
        given = (self.mean, self.covariance) if self.mean is not None else (self.looks,)
        if (self.weights is None) != (self.bias is None) or not math.isfinite(self.bias or 0):
            raise ValueError('Expected `weights` with a finite `bias`, or neither')
        for tensor in given if self.weights is None else (*given, self.weights):
            if not isinstance(tensor, Tensor) or not tensor.isfinite().all():
                raise ValueError('Expected routing statistics that are finite tensors')


class _DatasetMeta(Struct):
    classes: list[str] | str | None = None
    CLASSES: list[str] | str | None = None


class _StockMeta(Struct):
    """Its config is Python text, and is never read."""

    dataset_meta: _DatasetMeta | None = None
    CLASSES: list[str] | str | None = None  # before MMDetection 3


class _OwnMeta(_StockMeta, kw_only=True):
    format_version: int
    config: _Config
    classes: _Names
    domains: dict[str, _Names]
    start_scores: dict[str, dict[str, Any]] = {}
    looks: dict[str, _Statistics] = {}
    routing: dict[str, _Statistics] = {}  # its key in 0.4.0
    iter: Annotated[int, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        """Too few or too many names would put the wrong one on a box."""
        if len(self.classes) != (count := len(self.config.val_dataloader.dataset.metainfo.classes)):
            raise ValueError(f'Expected {count} `classes`, as in its config, got {len(self.classes)}')
        for head in self.config.model.roi_head.domains:
            if len(self.domains.get(head.name, ())) != len(head.classes):
                raise ValueError(f'Expected {len(head.classes)} classes for {head.name!r} in `domains`')


def require_sound_meta(meta: object, origin: object) -> None:
    """Ours has a `format_version`. A stock checkpoint's may be empty."""
    ours = isinstance(meta, Mapping) and 'format_version' in meta
    try:
        msgspec.convert(meta, _OwnMeta if ours else _StockMeta)
    except msgspec.ValidationError as error:
        cause = str(error).replace('`$.', '`meta.')
        raise UserError(f'{origin} has a damaged `meta`. {cause}. Use the file as training wrote it.') from None
