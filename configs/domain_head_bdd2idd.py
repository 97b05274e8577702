"""A new head alone, which cannot forget (Table 3, row 1)."""

_base_ = '_base_/new_domain.py'

stages = [dict(train=['head'])]
