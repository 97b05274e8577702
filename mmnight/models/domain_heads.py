"""One RoI head per domain, on a shared backbone, FPN and RPN."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from typing import Any

from mmdet.models.roi_heads import StandardRoIHead
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.model import ModuleDict
from mmengine.structures import InstanceData
from torch import Tensor

from mmnight.errors import UserError

_CLASS_LAYERS = ('bbox_head.fc_cls.', 'bbox_head.fc_reg.')


@MODELS.register_module()
class DomainHeadRoIHead(StandardRoIHead):
    """Sends each image to the head of the domain that its data sample names, as `domain`.

    The source's head is `bbox_head`, as in a plain Faster R-CNN, whose checkpoints therefore load. The others
    are `domain_heads.<name>`. One that a checkpoint lacks is new: it starts from the source's layers, except
    for the last two, if its classes are others.

    Args:
        domains: `dict(name=..., classes=[...])` for each domain, the source first.
        default_domain: For data samples that name no domain, as those of MMDetection's own data sets.
        kwargs: The arguments of `StandardRoIHead`, which every head shares but for `num_classes`.
    """

    def __init__(self, domains: Sequence[Mapping[str, Any]], default_domain: str | None = None, **kwargs: Any) -> None:
        def settings(domain: Mapping[str, Any]) -> dict[str, Any]:
            own = copy.deepcopy(kwargs)
            own['bbox_head']['num_classes'] = len(domain['classes'])
            return own

        names = [domain['name'] for domain in domains]
        if not names or len(set(names)) < len(names) or default_domain not in (None, *names):
            raise UserError(f'DomainHeadRoIHead needs distinct domains with default_domain among them, not {names}.')
        if kwargs.get('mask_head') is not None:
            raise UserError('DomainHeadRoIHead detects boxes only. Remove its mask_head.')
        super().__init__(**settings(domains[0]))
        self.domain_heads = ModuleDict({domain['name']: StandardRoIHead(**settings(domain)) for domain in domains[1:]})
        self.domains = names
        self._like_source = [d['name'] for d in domains if tuple(d['classes']) == tuple(domains[0]['classes'])]
        self.default_domain = default_domain or (names[0] if len(names) == 1 else None)

    def loss(
        self, x: Sequence[Tensor], rpn_results_list: list[InstanceData], batch_data_samples: list[DetDataSample]
    ) -> dict[str, Tensor]:
        """Each head's losses, weighted by its share of the batch. A head with no image gets no gradient."""
        losses: dict[str, Any] = defaultdict(int)
        for head, images, inputs in self._route(x, rpn_results_list, batch_data_samples):
            for name, value in StandardRoIHead.loss(head, *inputs).items():
                losses[name] = losses[name] + value * (len(images) / len(batch_data_samples))
        return dict(losses)

    def predict(
        self,
        x: Sequence[Tensor],
        rpn_results_list: list[InstanceData],
        batch_data_samples: list[DetDataSample],
        rescale: bool = False,
    ) -> list[InstanceData]:
        """Labels index the classes of each image's own domain."""
        results: dict[int, InstanceData] = {}
        for head, images, inputs in self._route(x, rpn_results_list, batch_data_samples):
            results.update(zip(images, StandardRoIHead.predict(head, *inputs, rescale=rescale), strict=True))
        return [results[image] for image in sorted(results)]

    def may_idle(self, trained: Sequence[str]) -> bool:
        """Whether a batch from these domains can leave a head that needs gradients without any."""
        heads = dict(self.domain_heads.items()) | {self.domains[0]: self.bbox_head}
        learning = [name for name, head in heads.items() if any(w.requires_grad for w in head.parameters())]
        return len({*learning, *trained}) > 1

    def start_new_heads(self, weights: MutableMapping[str, Tensor], prefix: str) -> list[str]:
        """Add to `weights` the starting weights of each head that they lack altogether. Returns those domains."""
        new = []
        for domain, head in self.domain_heads.items():
            own = f'{prefix}domain_heads.{domain}.'
            if not any(name.startswith(own) for name in weights):
                new.append(domain)
                for name, fresh in head.state_dict().items():
                    anew = name.startswith(_CLASS_LAYERS) and domain not in self._like_source
                    weights[own + name] = fresh if anew else weights.get(prefix + name, fresh)
        return new

    def _load_from_state_dict(self, state_dict: MutableMapping[str, Tensor], prefix: str, *args: Any) -> None:
        self.start_new_heads(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _route(
        self, x: Sequence[Tensor], proposals: list[InstanceData], samples: list[DetDataSample]
    ) -> Iterator[tuple[StandardRoIHead, list[int], tuple[Any, ...]]]:
        """Each head that has images in the batch, their places, and its share of the three inputs."""
        groups = defaultdict(list)
        for image, sample in enumerate(samples):
            groups[sample.get('domain', self.default_domain)].append(image)
        for domain, images in groups.items():
            if domain not in self.domains:
                raise UserError(
                    f'DomainHeadRoIHead has heads for {", ".join(self.domains)}, and was given a sample of domain '
                    f"{domain}. Set its default_domain, or put 'domain' in the sample's meta_keys."
                )
            head = self if domain == self.domains[0] else self.domain_heads[domain]
            features = x if len(groups) == 1 else tuple(level[images] for level in x)
            yield head, images, (features, [proposals[i] for i in images], [samples[i] for i in images])
