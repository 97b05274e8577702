"""Your own day labels, and a folder of night frames. Copy this file anywhere and set the two paths."""

_base_ = '../night_bdd.py'

source = dict(path='data/my_day_set')  # BDD100K, IDD, VOC, COCO or YOLO
targets = dict(night=dict(path='data/my_night_frames'))  # needs no labels
