"""The weights that a run starts from, and what their checkpoint says of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmdet.datasets import CocoDataset
from torch import Tensor

from mmnight.config.merging import Dict
from mmnight.datasets.names import class_tuple
from mmnight.engine.checkpoints import open_checkpoint
from mmnight.errors import UserError
from mmnight.models.building import own_domains

Heads = dict[str, tuple[str, ...]]  # each head's classes, by domain; the source's or the only one first


@dataclass(frozen=True)
class Start:
    """The weights that a run loads. A parent that is not trained yet gives random ones, of the right shapes."""

    path: Path
    meta: Mapping[str, Any]
    weights: Mapping[str, Tensor]

    @classmethod
    def open(cls, path: str | Path) -> 'Start':
        checkpoint = open_checkpoint(path)
        return cls(Path(path).expanduser(), checkpoint['meta'], checkpoint['state_dict'])

    @property
    def config(self) -> Dict | None:
        """A stock checkpoint's config is Python text, and is never read."""
        return self.meta['config'] if 'format_version' in self.meta else None

    @property
    def classes(self) -> tuple[str, ...]:
        stock = self.meta.get('dataset_meta') or {}
        named = stock.get('classes') or stock.get('CLASSES') or self.meta.get('CLASSES')
        named = named or (self.meta['classes'] if self.config else None)
        return class_tuple(named or ())

    @property
    def scored(self) -> dict[str, Dict]:
        """The domains that its run was scored on."""
        domains = self.config['val_dataloader']['dataset']['domains'] if self.config else ()
        return {fields['name']: fields for fields in domains}

    @property
    def added_heads(self) -> Heads:
        domains = self.config['model'].get('roi_head', {}).get('domains', ()) if self.config else ()
        return {head['name']: tuple(head['classes']) for head in domains[1:]}

    @property
    def adapters(self) -> dict[str, Any]:
        """The ranks of each domain's."""
        return (self.config['model'].get('adapters') or {}).get('domains', {}) if self.config else {}

    @property
    def source(self) -> Dict:
        """The name of its first domain, and the fields with which that was scored, if it was."""
        if self.config is None:
            return {}
        name = (own_domains(self.config['model']) or list(self.scored))[0]
        return {key: value for key, value in self.scored.get(name, dict(name=name)).items() if key != 'split'}

    def with_outputs(self, count: int) -> 'Start':
        """MMDetection saves COCO's 80 names with any head whose data set named none. Those name nothing."""
        if self.config is None and count < len(self.classes) and self.classes == CocoDataset.METAINFO['classes']:
            return replace(self, meta={})
        return self

    def with_classes(self, order: Sequence[str]) -> 'Start':
        if len(set(order)) < len(order) or len(order) != len(self.classes or order):
            raise UserError(f'class_order must name each output of {self.path} once: {", ".join(self.classes)}.')
        return replace(self, meta={**self.meta, 'dataset_meta': dict(classes=order)})
