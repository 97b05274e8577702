"""The detector of `mmnight demo`: a small YOLOF that learns the drawn scenes from scratch in a minute."""

scale = dict(burn_in=600 / 20_000, after_burn_in=200 / 14_000, rates=3e-3 / 0.025, betas=3)
optimizer = dict(type='AdamW', weight_decay=0.05)
train_dataloader = dict(batch_size=8, num_workers=0)
val_dataloader = dict(batch_size=16, num_workers=0)
default_hooks = dict(logger=dict(interval=100))
pipeline = dict(size=(224, 128), shift=8)
contrastive = dict(pairs=8, size=(112, 64), fisher_images=64, hidden=128, embedding=32)
anchors = dict(scales=[1.5, 3, 6], long_side=224)
model = dict(
    data_preprocessor=dict(std=[58.0, 58.0, 58.0], pad_size_divisor=8),
    backbone=dict(
        depth=18,
        base_channels=16,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
        frozen_stages=-1,
        norm_cfg=dict(requires_grad=True),
        norm_eval=False,
        init_cfg=None,
    ),
    neck=dict(in_channels=32, out_channels=48, block_mid_channels=16, num_residual_blocks=2, block_dilations=[2, 4]),
    bbox_head=dict(
        in_channels=48,
        num_cls_convs=1,
        num_reg_convs=1,
        anchor_generator=dict(strides=[8], scales=anchors['scales']),
        bbox_coder=dict(ctr_clamp=8),
    ),
    test_cfg=dict(nms=dict(iou_threshold=0.5)),
)
