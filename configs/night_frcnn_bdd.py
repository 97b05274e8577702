"""Our recipe, with Faster R-CNN. Its heads leave unsure labels out of the loss."""

_base_ = ['day_longer_frcnn_bdd.py', '_base_/self_training.py']

self_training = dict(soft=False, sure=0.5)
