"""Our recipe with no synthetic night."""

_base_ = '../night_bdd.py'

synthesis = dict(prob=0)
