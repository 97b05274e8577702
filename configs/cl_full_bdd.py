"""Contrastive learning alone, on whole images and crops (Tables 3 and 4, Full)."""

_base_ = ['_base_/after_burn_in.py', '_base_/contrastive.py']

contrastive = dict(update='average', ewc_lambda=0)
