"""A whole detector as one module that can be traced, from a frame's pixels to its boxes."""

from mmcv.transforms import Resize
from mmdet.models import FasterRCNN, YOLOFHead
from mmdet.models.roi_heads import SingleRoIExtractor, StandardRoIHead
from torch import Tensor, nn

from mmnight.deploy.onnx.heads import anchor_boxes, joined, proposals, roi_boxes, shape_of, suppress, without_slivers
from mmnight.deploy.onnx.resizing import resize_to_fit
from mmnight.deploy.trained import Trained, final_stage
from mmnight.errors import UserError
from mmnight.models.domain_heads import DomainHeadRoIHead


class Graph(nn.Module):
    """Takes uint8 BGR of shape (H, W, 3). Gives boxes in those pixels, scores, labels, and the resized frame."""

    def __init__(self, trained: Trained, nms: bool) -> None:
        super().__init__()
        _require_exportable(trained)
        self.model, self.nms = trained.model, nms
        self.settings = final_stage(self.model.test_cfg)
        self.short_side, self.long_side = sorted(trained.pipeline.transforms[0].scale)
        self.roi_head = getattr(self.model, 'roi_head', None)
        if trained.domain in (others := getattr(self.roi_head, 'domain_heads', {})):
            self.roi_head = others[trained.domain]
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        resized = resize_to_fit(image, self.long_side, self.short_side)
        size, original = shape_of(resized)[[1, 0]], shape_of(image)[[1, 0]]
        features = self.model.extract_feat(self._normalise_and_pad(resized))
        if self.roi_head is None:
            found = joined(anchor_boxes(self.model.bbox_head, features, size))
        else:
            found = roi_boxes(self.roi_head, features, proposals(self.model.rpn_head, features, size), size)
        found = found._replace(boxes=found.boxes * (original.float() / size.float()).repeat(2))
        found = without_slivers(found, self.settings)
        return *(suppress(found, self.settings) if self.nms else found), resized

    def _normalise_and_pad(self, image: Tensor) -> Tensor:
        steps, pixels = self.model.data_preprocessor, image.float().permute(2, 0, 1)[None]
        if steps._channel_conversion:
            pixels = pixels[:, [2, 1, 0]]
        if steps._enable_normalize:
            pixels = (pixels - steps.mean) / steps.std
        below, right = (-shape_of(pixels)[2:] % steps.pad_size_divisor).unbind()
        return nn.functional.pad(pixels, (0, right, 0, below), value=steps.pad_value)


def _require_exportable(trained: Trained) -> None:
    model, (resize, *later) = trained.model, trained.pipeline.transforms
    two_stages = (
        isinstance(model, FasterRCNN)
        and type(model.roi_head) in (StandardRoIHead, DomainHeadRoIHead)
        and isinstance(model.roi_head.bbox_roi_extractor, SingleRoIExtractor)
    )
    if not (two_stages or isinstance(getattr(model, 'bbox_head', None), YOLOFHead)):
        raise UserError(f'export takes YOLOF and the standard Faster R-CNN, not this {type(model).__name__}.')
    if not (isinstance(resize, Resize) and resize.keep_ratio and resize.scale and len(later) == 1):
        raise UserError('export takes a test pipeline whose only step is Resize(scale=..., keep_ratio=True).')
    if (kind := final_stage(model.test_cfg).nms.get('type', 'nms')) != 'nms':
        raise UserError(f'export takes plain NMS, since ONNX has no {kind}.')
