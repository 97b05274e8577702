"""What `train` or `test` left in a folder, read without torch and without running anything in it."""

import ast
import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmnight.config.merging import nested_dicts
from mmnight.datasets.domains import Domain
from mmnight.datasets.readers.base import read_json
from mmnight.datasets.records import Records
from mmnight.errors import UserError
from mmnight.evaluation.detections import Detections
from mmnight.evaluation.predictions import read_predictions

_CONFIG_KEYS = ('val_dataloader', 'load_from', 'work_dir')
_TRAINING_KEYS = ('train_dataloader', 'custom_hooks')


@dataclass(frozen=True)
class StoredRun:
    path: Path
    metrics: dict[str, dict[str, Any]]
    config: dict[str, Any]  # only `_CONFIG_KEYS`, and any `_TRAINING_KEYS`
    identity: dict[str, Any] | None  # None for scores that no training led to

    @classmethod
    def open(cls, path: Path) -> 'StoredRun':
        if not holds_scores(path):
            raise UserError(
                f'{path} is not a finished run: that is a folder with metrics.json and config.py. '
                'Give the work dir of `mmnight train` or `mmnight test`. If it was stopped, finish it with --resume.'
            )
        record = read_json(path / 'run.json', dict, "a run's identity") if (path / 'run.json').is_file() else {}
        return cls(path, read_metrics(path), _read_config(path / 'config.py'), record.get('identity'))

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def seed(self) -> int | None:
        return None if self.identity is None else self.identity['randomness']['seed']

    @property
    def domains(self) -> dict[str, Domain]:
        """As they were scored, the source first."""
        return {spec['name']: Domain.parse(spec) for spec in self.config['val_dataloader']['dataset']['domains']}

    @property
    def trained_on(self) -> list[str]:
        """The domains whose images it trained on, with labels or without."""
        parts = nested_dicts([self.config.get(key) for key in _TRAINING_KEYS] if self.identity else [])
        return [part['name'] for part in parts if part.get('split') == 'train' and 'name' in part]

    def scored(self, domain: str) -> bool:
        """False for a domain that the run does not know, or that had no labels."""
        return self.metrics.get(domain, {}).get('AP') is not None

    def boxless(self, domain: str) -> bool:
        """Whether its images there have labels, with no box to score among them."""
        return domain in self.metrics and lacks_boxes(self.metrics[domain])

    def saw(self, domain: str) -> bool:
        """Whether it has predictions there of frames that had no labels."""
        return self.predictions(domain).with_suffix('.frames.json').is_file()

    def detections(self, domain: str, frames: Records) -> Detections:
        """Of a domain with no labels, `frames` may be only some of those that it saw."""
        others = self.held_out(domain).keys() - set(frames.names.tolist()) if self.saw(domain) else set()
        return read_predictions(self.predictions(domain), frames, sorted(others))

    def held_out(self, domain: str) -> dict[str, tuple[int, int]]:
        """The width and height of each frame that it saw, in a domain with no labels."""
        return read_json(
            self.predictions(domain).with_suffix('.frames.json'), dict[str, tuple[int, int]], 'the sizes of frames'
        )

    def predictions(self, domain: str) -> Path:
        return self.path / 'predictions' / f'{domain}.json'

    def scalars(self) -> dict[str, dict[int, float]]:
        """Each logged value, by iteration. Where a resumed run went over iterations again, the last time counts."""
        series: dict[str, dict[int, float]] = defaultdict(dict)
        for log in sorted(self.path.glob('*/vis_data/scalars.json')):
            *lines, _unfinished = log.read_text().split('\n')
            for values in map(json.loads, lines):
                for key, value in values.items():
                    series[key][values['step']] = value
        return {key: dict(sorted(values.items())) for key, values in series.items()}


def lacks_boxes(scores: Mapping[str, Any]) -> bool:
    return scores['AP'] is None and scores['images'] > 0 and scores['protocol']['release'] is not None


def holds_scores(path: Path) -> bool:
    return (path / 'metrics.json').is_file() and (path / 'config.py').is_file()


def read_metrics(folder: Path) -> dict[str, dict[str, Any]]:
    return read_json(folder / 'metrics.json', dict[str, dict[str, Any]], "a run's scores")


def _read_config(path: Path) -> dict[str, Any]:
    """MMEngine saves a config as assignments of literals and `dict(...)` calls."""
    try:
        statements = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.Assign)]
        values = {ast.unparse(node.targets[0]): node.value for node in statements}
        config = {key: ast.literal_eval(_DictLiterals().visit(values[key])) for key in _CONFIG_KEYS}
        for key in values.keys() & _TRAINING_KEYS:
            with suppress(ValueError):  # a user's hook may hold anything
                config[key] = ast.literal_eval(_DictLiterals().visit(values[key]))
        return config
    except (SyntaxError, ValueError, KeyError):
        raise UserError(
            f'{path} is not a config as mmnight saves it, with plain values for {", ".join(_CONFIG_KEYS)}. '
            'Restore it, or score the weights again with `mmnight test`.'
        ) from None


class _DictLiterals(ast.NodeTransformer):
    """Rewrites `dict(a=1)` and `dict({'a': 1})` as `{'a': 1}`."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if ast.unparse(node.func) != 'dict':
            return node
        if node.args:
            return node.args[0]
        return ast.Dict([ast.Constant(item.arg) for item in node.keywords], [item.value for item in node.keywords])
