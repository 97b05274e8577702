"""Finding pretrained weights, and downloading them at most once."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
from mmengine.runner.checkpoint import get_external_models, get_torchvision_models
from torch import nn

from mmnight.errors import UserError
from mmnight.models.encoder import normalised
from mmnight.models.weights import load_weights, read_checkpoint
from mmnight.storage import cache_dir, digest

_HUB_NAME = re.compile(r'[\w-]+/[\w.-]+')
_FILE_SUFFIXES = ('.pth', '.pt', '.bin', '.safetensors')
_MOST_VARIANCE_RATIO = 100
_ZOOS = {'open-mmlab': get_external_models, 'torchvision': get_torchvision_models}


def split_pretrained(model: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """A model's config without its `Pretrained` entries, and the backbone's entry or else the whole detector's.

    Left in, they make MMEngine download the weights even when a checkpoint is about to replace them.
    """
    detector, pretrained = {**model, 'backbone': dict(model['backbone'])}, None
    for module, part in (('', detector), ('backbone', detector['backbone'])):
        init_cfg = part.pop('init_cfg', None)
        if isinstance(init_cfg, Mapping) and 'checkpoint' in init_cfg:
            pretrained = dict(init_cfg, module=module)
        elif init_cfg is not None:
            part['init_cfg'] = init_cfg
    return detector, pretrained


def load_pretrained(detector: nn.Module, pretrained: Mapping[str, Any]) -> None:
    """Load every tensor of the module, except in the layers that the entry lists as `new`.

    The file may hold more, such as a classifier or an unused stage.
    """
    name, prefix = pretrained['checkpoint'], pretrained.get('prefix') or ''
    module = detector.get_submodule(pretrained['module'])
    weights = read_checkpoint(fetch(name))['state_dict']
    weights = {key.removeprefix(prefix).lstrip('.'): value for key, value in weights.items() if key.startswith(prefix)}
    for layer in pretrained.get('new', ()):
        weights |= module.get_submodule(layer).state_dict(prefix=f'{layer}.')
    load_weights(module, weights, name, spare=True)
    if Path(name).expanduser().is_file():  # the conventions of a zoo's weights follow from their name
        _require_known_scale(detector, name)


@torch.no_grad()
def _require_known_scale(detector: Any, name: str) -> None:
    """A ResNet's first norm remembers the variance of its input. Caffe's pixels and torchvision's differ 3,300-fold."""
    conv, norm = (getattr(detector.backbone, layer, None) for layer in ('conv1', 'bn1'))
    if conv is None or not isinstance(norm, nn.BatchNorm2d) or norm.running_var is None or norm.running_var.std() == 0:
        return
    blocks = torch.randint(256, (1, 3, 16, 16), generator=torch.Generator().manual_seed(0))
    pixels = nn.functional.interpolate(blocks.float(), scale_factor=8)
    seen = conv(normalised(detector.data_preprocessor, pixels)).var(dim=(0, 2, 3))
    if not 1 / _MOST_VARIANCE_RATIO < seen.mean() / norm.running_var.mean() < _MOST_VARIANCE_RATIO:
        raise UserError(
            f"{name} was trained on pixels of another scale than this config's. Set model.backbone.style, and the "
            "mean, std and bgr_to_rgb of model.data_preprocessor, as they were. Or give torchvision's weights by "
            'name, such as timm/resnet50.tv_in1k.'
        )


def fetch(name: str) -> Path:
    """The local file for a path, a Hugging Face name such as `timm/resnet18.tv_in1k`, a zoo name or a URL."""
    local = Path(name).expanduser()
    on_hub = _HUB_NAME.fullmatch(name) and not name.endswith(_FILE_SUFFIXES)
    if local.is_file() or not (on_hub or '://' in name):
        return local
    try:
        return _from_hub(name) if on_hub else _from_url(name)
    except Exception as error:  # each client has its own errors for a host that is out of reach
        raise UserError(
            f"The weights '{name}' could not be downloaded ({type(error).__name__}). Name a backbone from "
            'Hugging Face or a local file, with for example\n'
            '  --cfg-options model.backbone.init_cfg.checkpoint=timm/resnet50.tv_in1k'
        ) from None


def _from_hub(name: str) -> Path:
    cache = cache_dir('weights')
    found = huggingface_hub.try_to_load_from_cache(name, 'model.safetensors', cache_dir=cache)
    if not isinstance(found, str):
        found = huggingface_hub.hf_hub_download(name, 'model.safetensors', cache_dir=cache)
    return Path(found)


def _from_url(name: str) -> Path:
    scheme, _, model = name.partition('://')
    url = _ZOOS[scheme]()[model] if scheme in _ZOOS else name
    path = cache_dir('weights') / f'{digest(url)}-{url.rpartition("/")[2]}'
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(path))
    return path
