"""The source detector: Faster R-CNN from COCO weights, with frozen BN, on all of BDD100K."""

_base_ = ['_base_/faster_rcnn.py', '_base_/bdd_idd.py', '_base_/cyclical.py', '_base_/runtime.py']

model = dict(
    backbone=dict(norm_cfg=dict(requires_grad=False), init_cfg=None),
    init_cfg=dict(
        type='Pretrained',
        checkpoint='https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/'
        'faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth',
        new=('roi_head.bbox_head.fc_cls', 'roi_head.bbox_head.fc_reg'),
    ),
)
