"""What if both images pass through the query, at a working rate (a tenth of the backbone's)?"""

_base_ = '../cl_ewc_2w_bdd.py'

contrastive = dict(symmetric=True, optimizer=dict(lr=8.35e-4))
