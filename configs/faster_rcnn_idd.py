"""A detector for the target alone, trained like the source's."""

_base_ = 'faster_rcnn_bdd.py'

train_on = 'targets'
score_on = 'targets'
