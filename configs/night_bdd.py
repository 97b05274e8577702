"""Our recommended recipe: synthetic night, and self-training on unlabelled night frames."""

_base_ = ['day_longer_bdd.py', '_base_/self_training.py']
