"""From the finished head, the RPN trains too, over a wider range of rates (Table 3, row 3)."""

_base_ = 'unfreeze_rpn_bdd2idd.py'

rates = dict(rpn_head=(1e-4, 6e-3))
train_cfg = dict(max_epochs=7, val_epochs=(1, 5, 6))
