"""MMDetection's Faster R-CNN R50, with a dilated res5 and no FPN."""

# Importing mmnight lets a bare MMEngine find MMDetection. It reads this line before any other.
_base_ = __import__('mmnight') and 'mmdet::_base_/models/faster-rcnn_r50-caffe-dc5.py'

family = 'dc5'
# Ignore regions are not trained as background.
model = dict(train_cfg=dict(rpn=dict(assigner=dict(ignore_iof_thr=0.5)), rcnn=dict(assigner=dict(ignore_iof_thr=0.5))))
pipeline = dict(size=(1333, 600), flip=0.5, shift=0)
