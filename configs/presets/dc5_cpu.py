"""Faster R-CNN with no FPN, on an ImageNet ResNet-18."""

_base_ = 'cpu.py'

scale = dict(burn_in=4000 / 50_000, after_burn_in=1000 / 50_000, rates=2e-4 / 0.02)
model = dict(
    rpn_head=dict(in_channels=512, feat_channels=128, anchor_generator=dict(scales=[1, 2, 4, 8, 16])),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(output_size=5, sampling_ratio=2), out_channels=512),
        bbox_head=dict(in_channels=512, fc_out_channels=256, roi_feat_size=5),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=1000, max_per_img=300), rcnn=dict(sampler=dict(num=96))),
    test_cfg=dict(rpn=dict(nms_pre=1000, max_per_img=300)),
)
