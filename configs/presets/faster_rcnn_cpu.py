"""Faster R-CNN on an ImageNet ResNet-18, with a 64-wide FPN from stride 8."""

_base_ = 'cpu.py'

model = dict(
    data_preprocessor=dict(pad_size_divisor=32),
    backbone=dict(out_indices=(1, 2, 3)),
    neck=dict(in_channels=[128, 256, 512], out_channels=64, num_outs=4),
    rpn_head=dict(in_channels=64, feat_channels=64, anchor_generator=dict(scales=[2], strides=[8, 16, 32, 64])),
    roi_head=dict(
        bbox_roi_extractor=dict(
            roi_layer=dict(output_size=5, sampling_ratio=2), out_channels=64, featmap_strides=[8, 16, 32]
        ),
        bbox_head=dict(in_channels=64, fc_out_channels=256, roi_feat_size=5),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=500, max_per_img=300), rcnn=dict(sampler=dict(num=96))),
    test_cfg=dict(rpn=dict(nms_pre=500, max_per_img=300)),
)
