"""Our night recipe in an adapter and a head of its own, with Faster R-CNN."""

_base_ = ['day_longer_frcnn_bdd.py', '_base_/self_training.py']

model = dict(roi_head=dict(type='DomainHeadRoIHead'))
adapters = dict(backbone=28, neck=None, rpn_head=None)
