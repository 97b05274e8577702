"""What does the 2-way rule give with the contrastive term off?"""

_base_ = '../cl_ewc_2w_bdd.py'

contrastive = dict(contrast=False)
