"""Self-training on unlabelled night frames, with an averaged teacher."""

_base_ = 'day_longer_bdd.py'

self_training = dict(
    frames=8,
    window=1400,
    sure=0.4,
    unsure=0.01,
    share=0.5,
    threshold_images=2000,
    scale=(0.5, 1),
    gamma=(0.6, 1.6),
)
