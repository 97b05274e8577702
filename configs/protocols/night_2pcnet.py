"""Our recipe under 2PCNet's protocol, where that method scores 46.4 AP50. Not run at full scale."""

_base_ = ['day_longer_2pcnet.py', '../_base_/self_training.py']

# Its spans of iterations are the same shares of this longer run.
self_training = dict(soft=False, sure=0.5, window=7500, warmup=7500, memory=15_000)
