"""A tiny Faster R-CNN with no FPN, which keeps detections of any score."""

_base_ = 'smoke.py'

scale = dict(burn_in=6 / 50_000, after_burn_in=4 / 50_000)
model = dict(
    rpn_head=dict(in_channels=64, feat_channels=8, anchor_generator=dict(scales=[1, 2, 4])),
    roi_head=dict(
        bbox_roi_extractor=dict(roi_layer=dict(output_size=3, sampling_ratio=1), out_channels=64),
        bbox_head=dict(in_channels=64, fc_out_channels=16, roi_feat_size=3),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=50, max_per_img=20), rcnn=dict(sampler=dict(num=16))),
    test_cfg=dict(rpn=dict(nms_pre=50, max_per_img=20), rcnn=dict(score_thr=0, max_per_img=20)),
)
