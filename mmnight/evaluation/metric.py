"""The MMEngine metric that scores each domain of a `DomainDataset` apart."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS

from mmnight.datasets.domains import Domain
from mmnight.datasets.frames import load_frames
from mmnight.datasets.records import Records
from mmnight.evaluation.detections import Detections, rows_of
from mmnight.evaluation.forgetting import describe_changes
from mmnight.evaluation.permutation import describe_order, likely_order
from mmnight.evaluation.scores import score
from mmnight.storage import write_json


@METRICS.register_module()
class DomainMetric(BaseMetric):
    """Logs `<domain>/AP` and `<domain>/AP50`, and their changes since `start`. `save` writes the last ones."""

    def __init__(self, domains: Sequence[Mapping[str, Any]]) -> None:
        super().__init__(prefix='')
        self.domains = [Domain.parse(domain) for domain in domains]
        self.metrics: dict[str, dict[str, Any]] = {}
        self.start: dict[str, dict[str, Any]] = {}
        self.detections: dict[str, tuple[Records, Detections]] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        for sample in data_samples:
            rows = rows_of(sample['img_id'], sample['pred_instances'])
            self.results.append((sample['domain'], sample['img_id'], rows))

    def compute_metrics(self, results: list[tuple[str, int, np.ndarray]]) -> dict[str, float]:
        for domain in self.domains:
            truth, _ = load_frames(domain, self.dataset_meta)
            found = {image: rows for name, image, rows in results if name == domain.name}
            ran = np.isin(np.arange(len(truth)), list(found))
            rows = np.vstack([np.zeros((0, 7)), *found.values()])
            rows[:, 0] = (np.cumsum(ran) - 1)[rows[:, 0].astype(int)]
            self.detections[domain.name] = truth.keep_images(ran), Detections.from_rows(rows)
            self.metrics[domain.name] = score(*self.detections[domain.name], domain.split)
        for line in describe_changes(self.start, self.metrics):
            print_log(line, 'current')
        return {
            f'{name}/{key}': metrics[key]
            for name, metrics in self.metrics.items()
            for key in ('AP', 'AP50')
            if metrics[key] is not None
        }

    def doubt_class_order(self) -> str | None:
        """A message, if the last detections on the first domain show that the class names are permuted."""
        for truth, found in itertools.islice(self.detections.values(), 1):
            if truth.classes == tuple(self.dataset_meta['classes']) and (likely := likely_order(truth, found)):
                return describe_order(truth.classes, likely)
        return None

    def save(self, folder: Path) -> None:
        """Write `predictions/<domain>.json`, and last of all `metrics.json`, which marks a finished run."""
        for name, (truth, detections) in self.detections.items():
            detections.save(folder / 'predictions' / f'{name}.json', truth)
        write_json(folder / 'metrics.json', self.metrics)
