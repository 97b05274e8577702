"""The full method with EWC's weight at 0.95 instead of 0.9."""

_base_ = '../cl_ewc_2w_bdd.py'

contrastive = dict(ewc_lambda=0.95)
