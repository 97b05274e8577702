"""MMDetection's Faster R-CNN R50-FPN."""

# Importing mmnight lets a bare MMEngine find MMDetection. It reads this line before any other.
_base_ = __import__('mmnight') and 'mmdet::_base_/models/faster-rcnn_r50_fpn.py'

family = 'faster_rcnn'
# Ignore regions are not trained as background.
model = dict(train_cfg=dict(rpn=dict(assigner=dict(ignore_iof_thr=0.5)), rcnn=dict(assigner=dict(ignore_iof_thr=0.5))))
pipeline = dict(size=(1333, 800), flip=0.5, shift=0)
