"""Ours: a new head, and small corrections to the rest that belong to the new domain alone. Nothing is forgotten."""

_base_ = '_base_/new_domain.py'

adapters = dict(backbone=28, neck=None, rpn_head=None)  # each part's rank; None is full rank
rates = {'adapter': (1e-3, 6e-3), 'adapter.backbone': (1e-3 / 9, 6e-3 / 9)}
