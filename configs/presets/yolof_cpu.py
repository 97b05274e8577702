"""YOLOF, 128 wide, on the first three stages of an ImageNet ResNet-18."""

_base_ = 'cpu.py'

pipeline = dict(shift=16)
anchors = dict(scales=[0.75, 1.5, 3, 6, 12], long_side=640)
model = dict(
    backbone=dict(num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(2,)),
    neck=dict(in_channels=256, out_channels=128, block_mid_channels=32),
    bbox_head=dict(
        in_channels=128,
        anchor_generator=dict(strides=[16], scales=anchors['scales']),
        bbox_coder=dict(ctr_clamp=16),
    ),
    test_cfg=dict(nms=dict(iou_threshold=0.5)),
)
