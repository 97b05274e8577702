"""What `--preset smoke` does to every detector: each stage in seconds, with no download."""

scale = dict(
    burn_in=6 / 20_000,
    after_burn_in=4 / 14_000,
    epoch_iters=dict(burn_in=1, after_burn_in=1),
    rates=1e-3 / 0.025,
    cyclical_rates=dict(with_backbone=0.05, without=0.15),
    betas=5,
)
optimizer = dict(type='AdamW', weight_decay=0.05)
train_dataloader = dict(batch_size=2, num_workers=0)
val_dataloader = dict(batch_size=64, num_workers=0)
auto_scale_lr = dict(base_batch_size=2)
default_hooks = dict(logger=dict(interval=2), checkpoint=dict(interval=2))
pipeline = dict(size=(160, 96))
contrastive = dict(pairs=4, size=(96, 64), fisher_images=3, hidden=32, embedding=16)
self_training = dict(frames=1, mosaics=2, threshold_images=3)
model = dict(
    init_cfg=None,
    backbone=dict(depth=18, base_channels=8, frozen_stages=-1, norm_cfg=dict(requires_grad=True), init_cfg=None),
)
