"""From the finished head, the RPN and the FPN train too (Table 3, row 4)."""

_base_ = 'unfreeze_rpn_bdd2idd.py'

stages = [dict(train=['head', 'rpn_head', 'neck'])]
rates = dict(rpn_head=(4e-4, 6e-3), neck=(2e-4, 6e-3))
train_cfg = dict(max_epochs=10, val_epochs=(1, 5))
