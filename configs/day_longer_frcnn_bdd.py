"""The baseline to beat, with Faster R-CNN."""

_base_ = 'day_only_frcnn_bdd.py'

start_from = 'day_only_frcnn_bdd'
train_cfg = dict(max_iters=14_000)
schedule = dict(decay=True)
