"""Our recipe with unsure labels left out of the loss."""

_base_ = '../night_bdd.py'

self_training = dict(soft=False)
