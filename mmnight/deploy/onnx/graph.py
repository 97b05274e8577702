"""A whole detector as one module that can be traced, from a frame's pixels to its boxes."""

from mmdet.models import FasterRCNN, FCOSHead, RetinaHead, RTMDetHead, YOLOFHead
from mmdet.models.roi_heads import SingleRoIExtractor, StandardRoIHead
from mmengine.config import ConfigDict
from torch import Tensor, nn

from mmnight.deploy.onnx.heads import dense_boxes, joined, proposals, roi_boxes, shape_of, suppress, without_slivers
from mmnight.deploy.onnx.preprocessing import Pipeline, network_input
from mmnight.deploy.trained import Trained, final_stage
from mmnight.errors import UserError
from mmnight.models.domain_heads import DomainHeadRoIHead

_DENSE_HEADS = (YOLOFHead, RetinaHead, FCOSHead, RTMDetHead)


class Graph(nn.Module):
    """Takes uint8 BGR of shape (H, W, 3). Gives boxes in those pixels, scores, labels, and the resized frame."""

    def __init__(self, trained: Trained, nms: bool) -> None:
        super().__init__()
        _require_exportable(trained)
        self.model, self.nms = trained.model, nms
        self.settings = final_stage(self.model.test_cfg)
        if isinstance(getattr(self.model, 'bbox_head', None), FCOSHead):  # its threshold comes before its centre-ness
            self.settings = ConfigDict(self.settings, score_thr=trained.min_score or 0)
        self.pipeline = Pipeline(trained.pipeline)
        self.roi_head = getattr(self.model, 'roi_head', None)
        if trained.domain in (others := getattr(self.roi_head, 'domain_heads', {})):
            self.roi_head = others[trained.domain]
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        padded = self.pipeline.pad(resized := self.pipeline.resize(image))
        original, fitted, size = (shape_of(pixels)[[1, 0]] for pixels in (image, resized, padded))
        features = self.model.extract_feat(network_input(self.model.data_preprocessor, padded))
        if self.roi_head is None:
            found = joined(dense_boxes(self.model.bbox_head, features, size))
        else:
            found = roi_boxes(self.roi_head, features, proposals(self.model.rpn_head, features, size), size)
        found = found._replace(boxes=found.boxes * (original.float() / fitted.float()).repeat(2))
        found = without_slivers(found, self.settings)
        return *(suppress(found, self.settings) if self.nms else found), resized


def _require_exportable(trained: Trained) -> None:
    model = trained.model
    two_stages = (
        isinstance(model, FasterRCNN)
        and type(model.roi_head) in (StandardRoIHead, DomainHeadRoIHead)
        and isinstance(model.roi_head.bbox_roi_extractor, SingleRoIExtractor)
    )
    if not (two_stages or isinstance(getattr(model, 'bbox_head', None), _DENSE_HEADS)):
        kind = type(model).__name__
        raise UserError(f'export takes YOLOF, RetinaNet, FCOS, RTMDet and the standard Faster R-CNN, not this {kind}.')
    if (kind := final_stage(model.test_cfg).nms.get('type', 'nms')) != 'nms':
        raise UserError(f'export takes plain NMS, since ONNX has no {kind}.')
