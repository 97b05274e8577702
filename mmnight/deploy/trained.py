"""Each domain's detector, rebuilt from `model.pth`."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import ConfigDict
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope

from mmnight.deploy.untrusted import SCOPE, require_registered
from mmnight.engine.checkpoints import open_checkpoint
from mmnight.errors import UserError, suggestion
from mmnight.models.adapters import fold_adapter, with_residuals
from mmnight.models.building import build_model, own_domains
from mmnight.models.pretrained import split_pretrained
from mmnight.models.router import Router, Statistics, stored_statistics
from mmnight.models.weights import load_weights

_CORNER = 64  # pixels


@dataclass(frozen=True)
class Trained:
    model: Any  # an MMDetection detector, on the CPU and in eval mode, with any adapter folded in
    pipeline: Compose  # the test pipeline, after decoding
    domain: str | None  # None where one head serves every domain
    classes: tuple[str, ...]
    batch_size: int  # as it was scored
    min_score: float | None  # if one was asked for
    statistics: Mapping[str, Statistics]  # of every domain

    @classmethod
    def open(cls, path: str | Path, domain: str | None = None, min_score: float | None = None) -> list['Trained']:
        """That domain's detector or, with none, each one's. `min_score` replaces the threshold of its scoring."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise UserError(f'--min-score must be from 0 to 1, not {min_score}.')
        checkpoint = open_checkpoint(path)
        if 'format_version' not in checkpoint['meta']:
            raise UserError(f'{path} was not written by mmnight, so it holds no config as data. Give a model.pth.')
        return [
            cls._build(checkpoint, path, name, min_score) for name in _chosen_domains(checkpoint['meta'], domain, path)
        ]

    @classmethod
    def _build(
        cls, checkpoint: Mapping[str, Any], path: str | Path, domain: str | None, min_score: float | None
    ) -> 'Trained':
        meta = checkpoint['meta']
        loader = meta['config']['test_dataloader']
        settings, _ = split_pretrained(meta['config']['model'])
        steps = [step for step in loader['dataset']['pipeline'] if not str(step['type']).startswith('Load')]
        require_registered([settings, steps], str(path))

        config = ConfigDict(settings)
        with _building(path):
            if min_score is not None:
                final_stage(config.test_cfg).score_thr = min_score
            model, pipeline = revert_sync_batchnorm(build_model(config)), Compose(steps)
        load_weights(model, with_residuals(model, checkpoint['state_dict']), str(path))
        fold_adapter(model, domain)
        with _building(path):
            _try_settings(model.eval(), pipeline, domain)
        classes = meta['domains'].get(domain, meta['classes'])
        return cls(model, pipeline, domain, tuple(classes), loader['batch_size'], min_score, stored_statistics(meta))


@contextmanager
def _building(path: str | Path) -> Iterator[None]:
    try:
        with DefaultScope.overwrite_default_scope(SCOPE):
            yield
    except Exception as error:  # each part has its own errors for a bad argument
        cause = str(error) if isinstance(error, UserError) else f'{type(error).__name__}: {error}'
        raise UserError(f'{path} holds a config from which no detector can be built. {cause}') from None


@torch.no_grad()
def _try_settings(model: Any, pipeline: Compose, domain: str | None) -> None:
    """Predict on a corner of a blank frame, since some settings, such as `test_cfg`, are first read then."""
    shape = _CORNER, _CORNER
    sample = pipeline(dict(img=np.zeros((*shape, 3), np.uint8), img_shape=shape, ori_shape=shape))
    sample['data_samples'].set_metainfo({} if domain is None else dict(domain=domain))
    # A sound detector raises these too, if it needs a GPU, more pixels or compiled mmcv.
    with suppress(RuntimeError, ValueError, AssertionError, UserError), warnings.catch_warnings(action='ignore'):
        model.test_step(dict(inputs=[sample['inputs'][:, :_CORNER, :_CORNER]], data_samples=[sample['data_samples']]))


def final_stage(test_cfg: ConfigDict) -> ConfigDict:
    """The thresholds of the boxes that a detector returns, whether it has one stage or two."""
    return test_cfg.get('rcnn', test_cfg)


def router_for(detectors: Sequence[Trained], path: str | Path) -> Router:
    """The first detector must be on its device, and its layers not yet folded."""
    names = [str(trained.domain) for trained in detectors]
    if (router := Router.of(detectors[0].model, names, detectors[0].statistics)) is None:
        raise UserError(
            f'{path} has a detector for each of {", ".join(names)}, and not the statistics of all that routing needs. '
            'Choose one with --domain.'
        )
    return router


def _chosen_domains(meta: Mapping[str, Any], asked: str | None, path: str | Path) -> Sequence[str | None]:
    model, known = meta['config']['model'], meta['domains']
    domain = asked or model.get('roi_head', {}).get('default_domain')
    if domain is not None and domain not in known:
        raise UserError(f"{path} has no domain '{domain}', but {', '.join(known)}.{suggestion(domain, known)}")
    return own_domains(model) if domain is None and len(own_domains(model)) > 1 else [domain]
