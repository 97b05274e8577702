"""No more training: the burn-in, scored on night images that any enhancer brightened (Table 5)."""

_base_ = '_base_/after_burn_in.py'

train_cfg = dict(max_iters=0)
enhanced = 'data/bdd100k_enhanced'
