"""Contrastive learning with EWC, and no detection step (Table 4, EWC)."""

_base_ = ['_base_/after_burn_in.py', '_base_/contrastive.py']

contrastive = dict(update='average')
