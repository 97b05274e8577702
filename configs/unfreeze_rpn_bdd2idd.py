"""From the finished head, the RPN trains too (Table 3, row 2)."""

_base_ = '_base_/new_domain.py'

start_from = 'domain_head_bdd2idd'
train_on = 'targets'
stages = [dict(train=['head', 'rpn_head'])]
rates = dict(rpn_head=(1e-4, 6e-4))
train_cfg = dict(max_epochs=9, val_epochs=(5,))
