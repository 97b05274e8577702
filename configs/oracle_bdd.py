"""The fair ceiling: as day_longer_bdd, but half of each batch is labelled night."""

_base_ = 'day_longer_bdd.py'

train_on = 'all'
