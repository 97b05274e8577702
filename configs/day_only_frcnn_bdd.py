"""The burn-in, with Faster R-CNN."""

_base_ = ['_base_/faster_rcnn.py', '_base_/bdd_day_night.py', '_base_/burn_in.py', '_base_/runtime.py']
