"""What `--preset cpu` does to every detector: a meaningful score on two cores."""

scale = dict(
    burn_in=4000 / 20_000,
    after_burn_in=1000 / 14_000,
    epoch_iters=dict(burn_in=300, after_burn_in=120),  # for configs that count in epochs
    rates=6e-4 / 0.025,
    cyclical_rates=dict(with_backbone=0.05, without=0.15),  # AdamW at 0.15 wrecks a pretrained backbone
    betas=2,  # beta counts cycles against the short side, so the same look at half the size needs twice the beta
)
optimizer = dict(type='AdamW', weight_decay=0.05)
train_dataloader = dict(batch_size=4)
auto_scale_lr = dict(base_batch_size=4)
pipeline = dict(size=(640, 360))
contrastive = dict(pairs=8, size=(320, 180), fisher_images=200)
self_training = dict(frames=1, mosaics=4, threshold_images=120)
model = dict(
    data_preprocessor=dict(pad_size_divisor=16),
    backbone=dict(depth=18, init_cfg=dict(type='Pretrained', checkpoint='timm/resnet18.tv_in1k')),
)
