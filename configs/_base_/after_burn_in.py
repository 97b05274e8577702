"""14,000 more iterations from YOLOF's burn-in, with the warm-up restarted."""

_base_ = '../day_only_bdd.py'

start_from = 'day_only_bdd'
train_cfg = dict(max_iters=14_000)
