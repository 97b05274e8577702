"""The paper's stage 1, whose batch and optimiser the later stages keep."""

start_from = None  # the config whose finished run this one starts from
parent = dict()  # options for that run

train_cfg = dict(type='TrainLoop', max_iters=20_000, val_interval=None)
train_dataloader = dict(batch_size=16, num_workers='auto')
schedule = dict(warmup=1500, decay=False, half_cycle=None, max_lr=None)
optim_wrapper = dict(
    type='PrecisionOptimWrapper',
    precision='auto',
    optimizer=dict(type='SGD', lr=0.025, momentum=0.9, weight_decay=1e-4),
    paramwise_cfg=dict(norm_decay_mult=0, custom_keys=dict(backbone=dict(lr_mult=0.334))),
)
auto_scale_lr = dict(enable=False, base_batch_size=16)
