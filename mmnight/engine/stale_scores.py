"""A finished run's scores are given back only while scoring it again would mean the same."""

import json
from collections.abc import Sequence

from mmnight.config.merging import Dict, nested_dicts
from mmnight.engine.checkpoints import open_checkpoint
from mmnight.engine.inputs import Input
from mmnight.engine.run_folder import RunFolder
from mmnight.errors import UserError
from mmnight.evaluation.pictures import require_same_pictures


def require_current_scores(folder: RunFolder, config: Dict, scored: Sequence[Input]) -> None:
    """A domain that had no labels then has no scores that could be out of date."""
    changes, metrics = [], folder.metrics()
    for item in (item for item in scored if item.frames.release is not None and len(item.frames)):
        old = metrics.get(item.domain.name, {}).get('protocol', {})
        if old.get('release', '') is not None and old.get('labels') != item.frames.label_hash():
            changes.append(f'the validation labels of {item.domain.name} have changed')
    if _scoring_settings(open_checkpoint(folder.model)['meta']['config']) != _scoring_settings(config):
        changes.append('its test_cfg or its scoring pipeline has changed')
    if changes:
        raise UserError(
            f'{folder.path} is finished, and its scores are out of date: {changes[0]}. '
            f'Score {folder.model} again with `mmnight test`, with the same config and flags.'
        )
    for item in scored:
        require_same_pictures(folder.path, item.domain.name, item.frames)


def _scoring_settings(config: Dict) -> str:
    parts = [part['test_cfg'] for part in nested_dicts(config['model']) if part.get('test_cfg')]
    return json.dumps([parts, config['val_dataloader']['dataset']['pipeline']], sort_keys=True, default=repr)
