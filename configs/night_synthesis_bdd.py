"""With no night image at all: half of the day images are turned into night."""

_base_ = 'day_longer_bdd.py'

synthesis = dict(prob=0.5)
