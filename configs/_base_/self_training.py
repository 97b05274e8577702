"""Our night recipe, for any detector: synthetic night, and the arguments of SelfTrainingHook."""

synthesis = dict(prob=0.2)
self_training = dict(
    frames=4,
    window=2100,
    warmup=2100,
    zooms=(1, 1.5, 2),
    sure=0.65,
    unsure=0.12,
    soft=True,
    share=0.5,
    threshold_images=500,
    memory=4200,
    mosaics=16,
    grid=(2, 2),
    scale=(0.8, 1.2),
    gamma=(0.7, 1.4),
)
