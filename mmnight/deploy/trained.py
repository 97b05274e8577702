"""One domain's detector, rebuilt from `model.pth`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope

from mmnight.deploy.untrusted import SCOPE, require_registered
from mmnight.engine.checkpoints import open_checkpoint
from mmnight.errors import UserError, suggestion
from mmnight.models.pretrained import split_pretrained
from mmnight.models.weights import load_weights


@dataclass(frozen=True)
class Trained:
    model: Any  # an MMDetection detector, on the CPU and in eval mode
    pipeline: Compose  # the test pipeline, after decoding
    domain: str | None  # None where one head serves every domain
    classes: tuple[str, ...]
    batch_size: int  # as it was scored
    min_score: float | None  # if one was asked for

    @classmethod
    def open(cls, path: str | Path, domain: str | None = None, min_score: float | None = None) -> 'Trained':
        """`min_score` replaces the threshold that it was scored with."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise UserError(f'--min-score must be from 0 to 1, not {min_score}.')
        checkpoint = open_checkpoint(path)
        meta = checkpoint['meta']
        if 'format_version' not in meta:
            raise UserError(f'{path} was not written by mmnight, so it holds no config as data. Give a model.pth.')
        domain = _chosen_domain(meta, domain, path)
        loader = meta['config']['test_dataloader']
        settings, _ = split_pretrained(meta['config']['model'])
        steps = [step for step in loader['dataset']['pipeline'] if not str(step['type']).startswith('Load')]
        require_registered([settings, steps], str(path))

        config = ConfigDict(settings)
        if min_score is not None:
            final_stage(config.test_cfg).score_thr = min_score
        with DefaultScope.overwrite_default_scope(SCOPE):
            model, pipeline = revert_sync_batchnorm(MODELS.build(config)), Compose(steps)
        load_weights(model, checkpoint['state_dict'], str(path))
        classes = meta['domains'].get(domain, meta['classes'])
        return cls(model.eval(), pipeline, domain, tuple(classes), loader['batch_size'], min_score)


def final_stage(test_cfg: ConfigDict) -> ConfigDict:
    """The thresholds of the boxes that a detector returns, whether it has one stage or two."""
    return test_cfg.get('rcnn', test_cfg)


def _chosen_domain(meta: Mapping[str, Any], asked: str | None, path: str | Path) -> str | None:
    roi_head, known = meta['config']['model'].get('roi_head', {}), meta['domains']
    heads = [head['name'] for head in roi_head.get('domains', ())]
    domain = asked or roi_head.get('default_domain')
    if domain is None and len(heads) > 1:
        raise UserError(f'{path} has a head for each of {", ".join(heads)}. Choose one with --domain.')
    if domain is not None and domain not in known:
        raise UserError(f"{path} has no domain '{domain}', but {', '.join(known)}.{suggestion(domain, known)}")
    return domain
