"""MMDetection's YOLOF R50-C5."""

# Importing mmnight lets a bare MMEngine find MMDetection. It reads this line before any other.
_base_ = __import__('mmnight') and 'mmdet::yolof/yolof_r50-c5_8xb8-1x_coco.py'

# Inherit the model alone, without COCO's data and schedule.
for __key in set(_base_) - {'model'}:
    del _base_[__key]

family = 'yolof'
model = dict(bbox_head=dict(type='StableYOLOFHead'))
anchors = dict(scales=[1, 2, 4, 8, 16], long_side=1333)  # the model's, and the input that they suit
pipeline = dict(size=(1333, 800), flip=0.5, shift=32)
