"""The two checkpoint files of a run: `model.pth`, and `iter_<N>.pth` to resume from.

Both hold only tensors and plain data, so they open with `torch.load(weights_only=True)`.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmnight import __version__
from mmnight.datasets.frames import classes_of
from mmnight.errors import UserError
from mmnight.models.building import own_domains
from mmnight.models.checkpoint_meta import require_sound_meta
from mmnight.models.weights import read_checkpoint
from mmnight.storage import atomic_file

FORMAT_VERSION = 1


def meta_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """`classes` are the source's, and `domains` gives those of each domain that has parts of its own or is scored."""
    scored = config['val_dataloader']['dataset']
    metainfo = scored['metainfo']
    names = [*own_domains(config['model']), *(domain['name'] for domain in scored['domains'])]
    return {
        'format_version': FORMAT_VERSION,
        'mmnight_version': __version__,
        'config': config,
        'domains': {name: list(classes_of(name, metainfo)) for name in names},
        'classes': list(metainfo['classes']),
        'dataset_meta': {'classes': list(metainfo['classes'])},  # where MMDetection looks
    }


def detector_checkpoint(
    detector: nn.Module, config: Mapping[str, Any], start_scores: Mapping[str, Any], looks: Mapping[str, Any]
) -> dict[str, Any]:
    """What `model.pth` holds. A resume checkpoint adds to it."""
    weights: dict[str, Tensor] = {name: tensor.cpu().contiguous() for name, tensor in detector.state_dict().items()}
    return {'meta': {**meta_of(config), 'start_scores': start_scores, 'looks': looks}, 'state_dict': weights}


def save_checkpoint(checkpoint: Mapping[str, Any], path: Path) -> None:
    with atomic_file(path) as file:
        torch.save(checkpoint, file)


def open_checkpoint(path: str | Path) -> dict[str, Any]:
    """One of ours, or a stock MMDetection one. It always has a sound `meta` and a finite `state_dict`."""
    checkpoint = read_checkpoint(path)
    meta = checkpoint['meta'] = {} if checkpoint.get('meta') is None else checkpoint['meta']
    if isinstance(meta, dict) and isinstance(version := meta.get('format_version'), int) and version > FORMAT_VERSION:
        writer = meta.get('mmnight_version', 'in a later release')
        raise UserError(f'{path} was written by mmnight {writer}. Upgrade to open it.')
    require_sound_meta(meta, path)
    return checkpoint


def resume_checkpoints(work_dir: str | Path) -> list[Path]:
    """A run's resume checkpoints, oldest first. They are found by name, so a moved run resumes."""
    found = [path for path in Path(work_dir).glob('iter_*.pth') if re.fullmatch(r'iter_\d+', path.stem)]
    return sorted(found, key=lambda path: int(path.stem.removeprefix('iter_')))
