"""The paper's other reading: the detection step runs at stage 2's rate too."""

_base_ = '../cl_ewc_2w_bdd.py'

schedule = dict(warmup=0)
optim_wrapper = dict(optimizer=dict(lr=5.5666945e-6), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=1))))
