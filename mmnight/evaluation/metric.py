"""The MMEngine metric that scores each domain of a `DomainDataset` apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS

from mmnight.datasets.domains import Domain
from mmnight.datasets.frames import classes_of, load_frames
from mmnight.datasets.names import match_classes
from mmnight.datasets.records import Records
from mmnight.datasets.summary import read_sizes
from mmnight.errors import UserError
from mmnight.evaluation.detections import Detections, rows_of
from mmnight.evaluation.forgetting import describe_changes
from mmnight.evaluation.permutation import describe_order, likely_order
from mmnight.evaluation.pictures import save_pictures
from mmnight.evaluation.scores import score
from mmnight.storage import write_json


@dataclass(frozen=True)
class _Result:
    domain: str
    image: int
    rows: np.ndarray
    route: str | None  # the domain that routing chose
    routed_rows: np.ndarray  # what was found there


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
            rows = routed = rows_of(sample['img_id'], sample['pred_instances'])
            if not np.isfinite(rows).all():
                raise UserError(
                    f'The detector gives a box or a score that is not finite for {sample.get("img_path", "a frame")}. '
                    'Its weights may have diverged, or need --precision fp32.'
                )
            if 'routed_instances' in sample:
                routed = self._renamed(
                    rows_of(sample['img_id'], sample['routed_instances']), sample['route'], sample['domain']
                )
            self.results.append(_Result(sample['domain'], sample['img_id'], rows, sample.get('route'), routed))

    def compute_metrics(self, results: list[_Result]) -> dict[str, float]:
        for domain in self.domains:
            truth, _ = load_frames(domain, self.dataset_meta)
            own = {result.image: result for result in results if result.domain == domain.name}.values()
            ran = np.isin(np.arange(len(truth)), [result.image for result in own])
            truth = truth.keep_images(ran)
            self.detections[domain.name] = truth, _joined([result.rows for result in own], ran)
            self.metrics[domain.name] = score(*self.detections[domain.name], domain.split)
            if routes := Counter(result.route for result in own if result.route):
                scores = score(truth, _joined([result.routed_rows for result in own], ran), domain.split)
                self.metrics[domain.name]['routed'] = dict(AP=scores['AP'], AP50=scores['AP50'], to=dict(routes))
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
        truth, found = self.detections[self.domains[0].name]
        if truth.classes != tuple(self.dataset_meta['classes']):  # the source is not scored
            return None
        in_file = list(match_classes(self.domains[0].records().classes, truth.classes).values())
        likely = likely_order(truth, found, in_file)
        return describe_order(truth.classes, likely) if likely else None

    def save(self, folder: Path) -> None:
        """Write `predictions/<domain>.json`, and last of all `metrics.json`, which marks a finished run."""
        for name, (truth, detections) in self.detections.items():
            detections.save(folder / 'predictions' / f'{name}.json', truth)
            save_pictures(folder, name, truth)
            if len(truth) and truth.release is None:  # more videos may change which frames are held out
                sizes = dict(zip(truth.names.tolist(), read_sizes(truth).astype(int).tolist(), strict=True))
                write_json(folder / 'predictions' / f'{name}.frames.json', sizes)
        write_json(folder / 'metrics.json', self.metrics)

    def _renamed(self, rows: np.ndarray, route: str, domain: str) -> np.ndarray:
        """Under the classes of the image's own domain, by name. Those that it lacks are dropped."""
        theirs, own = (classes_of(name, self.dataset_meta) for name in (route, domain))
        matches = match_classes(theirs, own)
        rows[:, 1] = np.take([own.index(matches[c]) if c in matches else -1 for c in theirs], rows[:, 1].astype(int))
        return rows[rows[:, 1] >= 0]


def _joined(tables: Sequence[np.ndarray], ran: np.ndarray) -> Detections:
    """With the images numbered among those that ran."""
    rows = np.vstack([np.zeros((0, 7)), *tables])
    rows[:, 0] = (np.cumsum(ran) - 1)[rows[:, 0].astype(int)]
    return Detections.from_rows(rows)
