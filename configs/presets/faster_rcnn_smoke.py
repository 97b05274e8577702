"""A tiny Faster R-CNN, from scratch."""

_base_ = 'smoke.py'

model = dict(
    backbone=dict(out_indices=(1, 2, 3)),
    neck=dict(in_channels=[16, 32, 64], out_channels=8, num_outs=3),
    rpn_head=dict(in_channels=8, feat_channels=8, anchor_generator=dict(scales=[2], strides=[8, 16, 32])),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(output_size=3), out_channels=8, featmap_strides=[8, 16]),
        bbox_head=dict(in_channels=8, fc_out_channels=16, roi_feat_size=3),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=50, max_per_img=30), rcnn=dict(sampler=dict(num=16))),
    test_cfg=dict(rpn=dict(nms_pre=20, max_per_img=10), rcnn=dict(score_thr=0)),
)
