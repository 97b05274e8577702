"""The MMDetection data set over one or more domains."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from mmdet.registry import DATASETS
from mmengine.dataset import Compose
from torch.utils.data import Dataset

from mmnight.datasets.domains import Domain
from mmnight.datasets.frames import load_frames
from mmnight.datasets.images import DamageAllowance
from mmnight.datasets.records import Records
from mmnight.datasets.sampler import Draw, seeded
from mmnight.errors import UserError


@DATASETS.register_module()
class DomainDataset(Dataset[dict[str, Any]]):
    """The frames of each domain in turn. A sample's `domain` names its domain, and `img_id` its place there.

    Args:
        domains: The fields of a `Domain`, for each.
        metainfo: Holds `classes`, and `domain_classes` for domains with their own. They match the labels by name.
        test_mode: Makes a damaged image an error. In training it is skipped.
        lazy_init: Leaves the labels unread until they are needed.
    """

    def __init__(
        self,
        domains: Sequence[Mapping[str, Any]],
        metainfo: Mapping[str, Any],
        pipeline: Sequence[Any],
        test_mode: bool = False,
        lazy_init: bool = False,
    ) -> None:
        self.domains = [Domain.parse(domain) for domain in domains]
        self.metainfo = dict(metainfo)
        self.pipeline = Compose(pipeline)
        self.test_mode = test_mode
        if not lazy_init:
            self.full_init()

    def full_init(self) -> None:
        self._damage = DamageAllowance(len(self))

    @cached_property
    def _frames(self) -> list[tuple[Records, np.ndarray]]:
        return [load_frames(domain, self.metainfo) for domain in self.domains]

    @property
    def domain_sizes(self) -> list[int]:
        return [len(records) for records, _ in self._frames]

    def __len__(self) -> int:
        return sum(self.domain_sizes)

    def get_data_info(self, index: int) -> dict[str, Any]:
        for domain, (records, files) in zip(self.domains, self._frames, strict=True):
            if index < len(records):
                rows = records.rows(index)
                columns = (records.boxes[rows].tolist(), records.labels[rows].tolist(), records.ignored[rows].tolist())
                instances = [dict(bbox=b, bbox_label=c, ignore_flag=i) for b, c, i in zip(*columns, strict=True)]
                info = dict(img_id=index, domain=domain.name, img_path=str(files[index]), instances=instances)
                return info if domain.stand_ins is None else dict(info, labelled_path=str(records.paths[index]))
            index -= len(records)
        raise IndexError(index)

    def __getitem__(self, index: int | Draw) -> dict[str, Any]:
        if isinstance(index, Draw):
            with seeded(index.seed):
                return self[index.sample]
        if self.test_mode or index >= len(self):
            return self._load(index)
        return self._damage.first_readable(index, self._load)

    def _load(self, index: int) -> dict[str, Any]:
        info = self.get_data_info(index)
        place = {key: info[key] for key in ('domain', 'img_id')}
        sample = self.pipeline(info)
        if sample is None:
            raise UserError(f'A transform rejected {info["img_path"]}. Use transforms that keep every sample.')
        sample['data_samples'].set_metainfo(place)  # whichever keys the pipeline packs
        return sample
