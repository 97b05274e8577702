"""Our night recipe in an adapter: one file holds the day detector, untouched, and a night detector."""

_base_ = 'night_bdd.py'

adapters = dict(backbone=28, neck=64, bbox_head=64)
