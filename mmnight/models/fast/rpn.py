"""An RPN whose backward pass covers only the anchors that its loss samples: 256 of about 250,000 in an image."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.dense_heads import RPNHead
from mmdet.models.utils import unpack_gt_instances
from mmengine.config import ConfigDict
from torch import Tensor
from torch.nn import functional


class SampledRPNHead(RPNHead):
    """It gives `RPNHead`'s losses, gradients and proposals, for a head with one 3x3 convolution."""

    def loss_and_predict(
        self, x: Sequence[Tensor], batch_data_samples: Any, proposal_cfg: ConfigDict | None = None
    ) -> tuple[dict[str, Tensor], Any]:
        truths, ignored, metas = unpack_gt_instances(batch_data_samples)
        anchors, flags = self.get_anchors([level.shape[-2:] for level in x], metas, device=x[0].device)
        priors = anchors[0]
        *targets, count = self.get_targets(anchors, flags, truths, metas, ignored)

        patches, kinds, chosen = [], [], []
        for features, own_priors, *own_targets in zip(x, priors, *targets, strict=True):
            image, anchor = own_targets[1].nonzero(as_tuple=True)  # where the label has a weight
            patches.append(_patches(features, image, anchor // self.num_base_priors))
            kinds.append(anchor % self.num_base_priors)
            chosen.append([own_priors[anchor], *(target[image, anchor] for target in own_targets)])
        outputs = self._outputs_at(torch.cat(patches), torch.cat(kinds))
        loss_cls, loss_bbox = self.loss_by_feat_single(*outputs, *map(torch.cat, zip(*chosen, strict=True)), count)

        with torch.no_grad():
            proposals = self.predict_by_feat(*self(x), batch_img_metas=metas, cfg=proposal_cfg)
        return dict(loss_rpn_cls=loss_cls, loss_rpn_bbox=loss_bbox), proposals

    def _outputs_at(self, patches: Tensor, kinds: Tensor) -> list[Tensor]:
        """The score and the deltas of one anchor on each patch, as (K, channels, 1, 1)."""

        def convolve(layer: Any, rows: Tensor) -> Tensor:
            return functional.linear(rows, layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias)

        hidden = convolve(self.rpn_conv, patches).relu()
        every = (
            convolve(layer, hidden).unflatten(1, (self.num_base_priors, -1)) for layer in (self.rpn_cls, self.rpn_reg)
        )
        return [rows.float().take_along_dim(kinds[:, None, None], dim=1).mT[..., None] for rows in every]

    def _bbox_post_process(self, results: Any, cfg: ConfigDict, *args: Any, **kwargs: Any) -> Any:
        """On a CPU, suppress each level apart. All at once, NMS would compare the boxes of every two levels."""
        if not results.scores.is_cuda:
            cfg = ConfigDict(cfg, nms=dict(cfg.nms, split_thr=0))
        return super()._bbox_post_process(results, cfg, *args, **kwargs)


def _patches(features: Tensor, image: Tensor, pixel: Tensor) -> Tensor:
    """The zero-padded 3x3 neighbourhood of each of K pixels: (K, 9 C)."""
    _, channels, height, width = features.shape
    offsets = torch.arange(-1, 2, device=features.device)
    y, x = (pixel // width)[:, None, None] + offsets[:, None], (pixel % width)[:, None, None] + offsets
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    places = ((image[:, None, None] * height + y) * width + x) * inside
    rows = features.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, places.flatten())
    return (rows * inside.view(-1, 1)).view(-1, 9 * channels)
