"""Fine-tuning on Fourier-styled images (Tables 2 and 3)."""

_base_ = '_base_/after_burn_in.py'

fourier = dict(prob=1.0)
