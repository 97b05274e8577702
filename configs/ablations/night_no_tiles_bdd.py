"""Our recipe with whole frames in place of mosaics."""

_base_ = '../night_bdd.py'

self_training = dict(grid=(1, 1))
