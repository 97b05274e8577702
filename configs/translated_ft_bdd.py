"""Fine-tuning on day images that any translator turned into night (Tables 2 and 5)."""

_base_ = '_base_/after_burn_in.py'

translated = 'data/bdd100k_translated'
