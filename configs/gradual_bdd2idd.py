"""The head, then the RPN, then the FPN, in one run. A stage ends early if its loss stops falling (section 5.3)."""

_base_ = '_base_/new_domain.py'

stages = [
    dict(train=['head'], end_epoch=5, plateau=dict(min_gain=0.01, patience=2)),
    dict(train=['rpn_head'], end_epoch=8, plateau=dict(min_gain=0.01, patience=2)),
    dict(train=['neck']),
]
rates = dict(rpn_head=(4e-4, 6e-3), neck=(2e-4, 6e-3))
train_cfg = dict(max_epochs=12)
