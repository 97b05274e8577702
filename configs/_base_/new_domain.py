"""Adaptation: BDD100K's detector gets a head for each new domain, and reads no BDD100K training data."""

_base_ = '../faster_rcnn_bdd.py'

start_from = 'faster_rcnn_bdd'
model = dict(roi_head=dict(type='DomainHeadRoIHead'))
train_on = 'new'  # the targets that have no head yet, or else the last
score_on = 'all'
train_dataloader = dict(batch_size=16)
auto_scale_lr = dict(base_batch_size=16)

# Each component's lowest and highest rate, by module path. 'head' is the RoI head of each domain that trains.
rates = dict(head=(1e-3, 6e-3))
