"""The paper's full method: contrastive learning, EWC and the 2-way update (Tables 4 and 5)."""

_base_ = ['_base_/after_burn_in.py', '_base_/contrastive.py']

contrastive = dict(update='two_way')
