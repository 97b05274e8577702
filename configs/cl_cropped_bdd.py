"""Contrastive learning alone, on crops (Table 3, Cropped)."""

_base_ = 'cl_full_bdd.py'

contrastive = dict(crop_prob=1.0)
