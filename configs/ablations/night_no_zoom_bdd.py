"""Our recipe with a teacher that looks once, at the detector's own size."""

_base_ = '../night_bdd.py'

self_training = dict(zooms=(1,))
