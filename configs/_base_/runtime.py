"""Logging, saving and scoring."""

custom_imports = dict(imports=['mmnight.plugin'])
default_scope = 'mmdet'
runner_type = 'DomainRunner'
randomness = dict(seed=0)
env_cfg = dict(cudnn_benchmark=False, mp_cfg=dict(opencv_num_threads=0))

val_cfg = dict(type='ScoringLoop')
val_dataloader = dict(batch_size=4, num_workers='auto')

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50, interval_exp_name=100_000, log_metric_by_epoch=False),
    checkpoint=dict(type='ResumeCheckpointHook', interval=500, minutes=10, max_keep_ckpts=2),
)
log_level = 'INFO'
# What is logged as a running mean. A score never is, even of a domain called 'nighttime'.
log_processor = dict(window_size=50, by_epoch=False, mean_pattern='^(?!.*/AP(50)?$).*(loss|time|grad_norm|pseudo_)')
visualizer = dict(type='DetLocalVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')])

load_from = None
resume = False
