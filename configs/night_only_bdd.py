"""An oracle: the burn-in on night labels (Table 1, Night2Night)."""

_base_ = 'day_only_bdd.py'

train_on = 'targets'
