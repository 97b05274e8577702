"""The paper's stage 2: the arguments of ContrastiveEWCHook. "Choice" marks what the paper leaves open."""

contrastive = dict(
    update='two_way',
    ewc_lambda=0.9,
    fisher_images=2000,  # choice
    pairs=32,
    size=(640, 360),  # choice
    crop_prob=0.25,
    crop_scale=(0.3, 0.7),  # choice
    hidden=512,
    embedding=128,
    encoder_batch_stats=False,  # choice
    key_momentum=0.99,
    encoder_momentum=0.85,
    query_momentum=0.99,
    optimizer=dict(type='SGD', lr=5.5666945e-6, momentum=0.9, weight_decay=1e-6),
)
