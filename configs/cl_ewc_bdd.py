"""Contrastive learning with EWC; the detection step trains the decoder alone (Table 4, CL EWC)."""

_base_ = ['_base_/after_burn_in.py', '_base_/contrastive.py']

contrastive = dict(update='decoder')
