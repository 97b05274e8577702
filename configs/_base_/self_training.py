"""Our night recipe, for any detector: synthetic night, and the arguments of SelfTrainingHook."""

synthesis = dict(prob=0.5)
self_training = dict(
    frames=4,
    window=1400,
    warmup=1400,
    zooms=(1, 1.5, 2),
    sure=0.6,
    unsure=0.1,
    soft=True,
    share=0.8,
    threshold_images=1000,
    memory=4200,
    mosaics=16,
    grid=(2, 2),
    scale=(0.7, 1.1),
    gamma=(0.7, 1.4),
)
