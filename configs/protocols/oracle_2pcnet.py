"""The oracle under 2PCNet's protocol. Not run at full scale."""

_base_ = 'day_longer_2pcnet.py'

train_on = 'all'
