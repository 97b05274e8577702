"""Building a detector whose domains may have parts of their own, and starting those that a checkpoint lacks."""

from collections.abc import Mapping
from typing import Any

from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.model import ModuleDict
from torch import Tensor, nn

from mmnight.errors import UserError
from mmnight.models.adapters import attach_adapters, with_residuals
from mmnight.models.domain_heads import DomainHeadRoIHead
from mmnight.models.pretrained import split_pretrained
from mmnight.upstream.checkpointing import repair_mmengine_checkpointing
from mmnight.upstream.heads import repair_heads


def build_model(model: Mapping[str, Any]) -> nn.Module:
    """With random weights. Beyond MMDetection's keys, `adapters` holds the `source`'s name and `attach_adapters`'."""
    for name in own_domains(model)[1:]:
        if name == 'learning' or hasattr(ModuleDict(), name):
            raise UserError(f"'{name}' cannot name a domain, since PyTorch's modules use that name. Choose another.")
    repair_mmengine_checkpointing()
    settings, _ = split_pretrained(model)
    adapters = settings.pop('adapters', None)
    detector = MODELS.build(ConfigDict(settings))
    repair_heads(detector)
    if adapters:
        attach_adapters(detector, adapters['domains'], adapters['learning'])
    return detector


def own_domains(model: Mapping[str, Any]) -> list[str]:
    """The source, then each domain that has a head or an adapter. It is empty for a plain detector."""
    heads, adapters = model.get('roi_head', {}).get('domains', ()), model.get('adapters')
    names = [head['name'] for head in heads] + ([adapters['source'], *adapters['domains']] if adapters else [])
    return list(dict.fromkeys(names))


def learning_adapter(model: Mapping[str, Any]) -> str | None:
    return (model.get('adapters') or {}).get('learning')


def learning_domains(config: Mapping[str, Any]) -> list[str]:
    """The domains that a plain config's training images count as."""
    if learning := learning_adapter(config['model']):
        return [learning]
    return [domain['name'] for domain in config['train_dataloader']['dataset']['domains']]


def with_new_parts(detector: nn.Module, weights: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], list[str]]:
    """A checkpoint's weights with those that new heads and adapters start from, and the domains of those."""
    completed, head = dict(weights), getattr(detector, 'roi_head', None)
    new = head.start_new_heads(completed, 'roi_head.') if isinstance(head, DomainHeadRoIHead) else []
    for domain, adapter in getattr(detector, 'adapters', {}).items():
        if not any(name.startswith(f'adapters.{domain}.') for name in weights):
            completed |= adapter.state_dict(prefix=f'adapters.{domain}.')
            new.append(domain)
    return with_residuals(detector, completed), new
