"""The second paper's optimiser, and its baselines' schedule. "Choice" marks what it leaves open."""

start_from = None  # the config whose finished run this one starts from
parent = dict()  # options for that run

train_cfg = dict(type='TrainLoop', max_iters=None, max_epochs=5)  # choice: over the pooled cameras
train_dataloader = dict(batch_size=4, num_workers='auto')
schedule = dict(warmup=0, decay=False, half_cycle=2000, max_lr=6e-3)  # choice: the half-cycle
optim_wrapper = dict(
    type='PrecisionOptimWrapper',
    precision='auto',
    optimizer=dict(type='SGD', lr=1e-3, momentum=0.9, weight_decay=4e-5),
)
auto_scale_lr = dict(enable=False, base_batch_size=4)
