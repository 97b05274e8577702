"""The control that forgets: a new head and all shared parts at once."""

_base_ = '_base_/new_domain.py'

stages = [dict(train=['head', 'rpn_head', 'neck', 'backbone'])]
rates = dict(backbone=(1e-3 / 9, 6e-3 / 9))
