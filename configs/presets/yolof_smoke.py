"""A tiny YOLOF, from scratch."""

_base_ = 'smoke.py'

pipeline = dict(shift=4)
anchors = dict(scales=[0.5, 1.5, 4], long_side=160)
model = dict(
    data_preprocessor=dict(std=[58.0, 58.0, 58.0]),
    backbone=dict(num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(2,)),
    neck=dict(in_channels=32, out_channels=16, block_mid_channels=8, num_residual_blocks=1, block_dilations=[2]),
    bbox_head=dict(
        in_channels=16,
        num_cls_convs=1,
        num_reg_convs=1,
        anchor_generator=dict(strides=[16], scales=anchors['scales']),
        bbox_coder=dict(ctr_clamp=16),
    ),
    test_cfg=dict(score_thr=0, nms_pre=100),
)
