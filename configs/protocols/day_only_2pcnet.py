"""The burn-in under 2PCNet's protocol. Not run at full scale."""

_base_ = ['../_base_/dc5.py', '../_base_/bdd_day_night.py', '../_base_/burn_in.py', '../_base_/runtime.py']

targets = dict(night=dict(bdd=dict(timeofday='night_dusk')))
train_cfg = dict(max_iters=50_000)
optim_wrapper = dict(optimizer=dict(lr=0.02), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=1))))
