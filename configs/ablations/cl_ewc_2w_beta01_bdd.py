"""The full method with beta always 0.01."""

_base_ = '../cl_ewc_2w_bdd.py'

fourier = dict(betas=(0.01,))
